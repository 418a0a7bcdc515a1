//! What was sent reliably arrives, and all about one object in the server's order.

use std::sync::mpsc;

use tickwright::{Context, DirtyMask, Event, ObjectId, Receiver, Side};
use tickwright_net::{Ending, Established, Focus, GhostRemoved, NetError, SendRate};

use crate::game::Heard::*;
use crate::game::*;
use crate::rig::*;

#[derive(Event)]
#[event(name = "cue")]
struct Cue;

/// Runs it once, as a listener in the server's next step.
fn in_next_step(rig: &mut Rig, act: impl FnOnce(&mut Context<'_, World>) + Send + 'static) {
    let mut act = Some(act);
    (rig.server.kernel).on(move |cx, _: &Cue| act.take().into_iter().for_each(|act| act(cx)));
    assert!(rig.server.kernel.publish(Cue).is_ok());
}

fn spawn(cx: &mut Context<'_, World>, thing: Thing) -> ObjectId {
    let object = cx.create_object().unwrap();
    cx.world.things.insert(object, thing);
    object
}

fn set_health(rig: &mut Rig, unit: ObjectId, health: u8) {
    rig.server.edit(unit, Unit::HEALTH_MASK).as_unit().health = health;
}

/// The serial of each RPC on a unit, with the health that its listener finds.
fn watch_rpcs(client: &mut Host) -> mpsc::Receiver<(u32, u8)> {
    let (tell, told) = mpsc::channel();
    let note = move |world: &World, serial, target: Option<ObjectId>| {
        if let Some((State::Unit(unit), _)) = target.map(|it| &world.ghosts[&(Side::Server, it)]) {
            tell.send((serial, unit.health)).unwrap();
        }
    };
    let [loose, sure, in_order] = [(); 3].map(|()| note.clone());
    (client.kernel).on(move |cx, rpc: &Loose| loose(cx.world, rpc.0, rpc.1));
    (client.kernel).on(move |cx, rpc: &Sure| sure(cx.world, rpc.0, rpc.1));
    (client.kernel).on(move |cx, rpc: &InOrder| in_order(cx.world, rpc.0, rpc.1));
    told
}

fn watch_removals(client: &mut Host) -> mpsc::Receiver<u8> {
    let (tell, told) = mpsc::channel();
    (client.kernel).on(move |_, gone: &GhostRemoved<Unit>| tell.send(gone.state.health).unwrap());
    told
}

#[test]
fn an_avatar_that_is_made_in_a_pause_arrives_with_its_rpc_and_its_changes() {
    let mut rig = Rig::new(0);
    rig.server.kernel.pause();
    rig.server.kernel.on(|cx, joined: &Established| {
        let avatar = spawn(cx, Thing::at([0.0; 2]));
        cx.send(joined.client, InOrder(1, Some(avatar), vec![]))
            .unwrap();
        cx.send(joined.client, Focus::on(avatar, [10.0; 2]))
            .unwrap();
    });
    rig.join(builder());
    let told = watch_rpcs(&mut rig.clients[0]);
    rig.run(10);
    let avatar = *rig.server.world.things.keys().next().unwrap();
    set_health(&mut rig, avatar, 7);
    rig.server.send(A, InOrder(2, Some(avatar), vec![]));
    rig.run(10);
    assert_eq!(Vec::from_iter(told.try_iter()), [(1, 0), (2, 7)]);

    rig.clients[0].heard();
    rig.server.kernel.resume();
    rig.run(10);
    assert_eq!(rig.clients[0].heard(), []);
}

#[test]
fn an_object_that_is_made_and_destroyed_in_one_step_delivers_its_rpcs_to_those_who_see_it() {
    for stalled_steps in [0, 10] {
        let mut rig = Rig::new(2);
        for _ in 0..stalled_steps {
            rig.server.send(A, SendRate::default());
            rig.server.step();
        }
        in_next_step(&mut rig, |cx| {
            // All three have one slot, and the second has no RPC.
            for serial in 0..3 {
                let thing = Thing {
                    owner: Some(A),
                    is_private: true,
                    ..Thing::unit()
                };
                let spark = spawn(cx, thing);
                if serial != 1 {
                    cx.send(Receiver::Everyone, InOrder(serial, Some(spark), vec![]))
                        .unwrap();
                    cx.send(Receiver::Everyone, Loose(serial, Some(spark), vec![]))
                        .unwrap();
                }
                cx.destroy_object(spark);
                cx.world.things.remove(&spark);
            }
        });
        rig.run(10);
        let heard = rig.clients[0].heard();
        let [Created(first), _, _, Created(second), ..] = heard[..] else {
            panic!("{heard:?}");
        };
        let life = |spark, serial| {
            [
                Created(spark),
                Note("in_order", serial, 0),
                Note("loose", serial, 0),
            ]
        };
        assert_eq!(heard[..6], [life(first, 0), life(second, 2)].concat());
        assert_eq!(heard[6..], [Removed(first), Removed(second)]);
        assert_eq!(
            (rig.clients[1].heard(), rig.stats(A).ghosts_sent),
            (vec![], 0)
        );
    }
}

#[test]
fn the_host_may_make_and_destroy_an_object_between_two_steps_and_send_an_rpc_on_it() {
    let mut rig = Rig::new(1);
    let spark = rig.server.add(Thing::unit());
    rig.server.send(A, Sure(1, Some(spark), vec![]));
    rig.server.kernel.destroy_object(&rig.server.world, spark);
    rig.run(1);
    assert_eq!(
        rig.clients[0].heard(),
        [Created(spark), Note("sure", 1, 0), Removed(spark)]
    );
}

#[test]
fn a_removal_has_the_last_state_however_the_object_ends() {
    type End = fn(&mut Rig, ObjectId);
    let endings: [End; 4] = [
        |rig, unit| _ = rig.server.kernel.destroy_object(&rig.server.world, unit),
        |rig, unit| {
            in_next_step(rig, move |cx| {
                cx.destroy_object(unit);
                cx.world.things.remove(&unit);
                assert_eq!(spawn(cx, Thing::unit()).index(), unit.index());
            })
        },
        |rig, unit| {
            in_next_step(rig, move |cx| {
                let (world, mut kernel) = cx.split();
                kernel.destroy_object(world, unit);
                world.things.remove(&unit);
                spawn(cx, Thing::unit());
            })
        },
        |rig, unit| {
            rig.run_losing();
            rig.server.destroy(unit);
        },
    ];
    for end in endings {
        let mut rig = Rig::new(1);
        let (told, unit) = (
            watch_removals(&mut rig.clients[0]),
            rig.server.add(Thing::unit()),
        );
        set_health(&mut rig, unit, 40);
        rig.run(10);
        set_health(&mut rig, unit, 0);
        end(&mut rig, unit);
        rig.run(20);
        assert_eq!(Vec::from_iter(told.try_iter()), [0]);
    }
}

#[test]
fn an_rpc_finds_the_state_of_its_own_step_among_a_thousand_moving_ghosts_on_any_link() {
    for conditions in [latency(0), latency(60).loss(0.2)] {
        let mut rig = Rig::with(builder().send_rate(SendRate::new(30, 40_000)), 1);
        let told = watch_rpcs(&mut rig.clients[0]);
        let units = Vec::from_iter((0..1000).map(|_| rig.server.add(Thing::unit())));
        rig.run(60);
        rig.set_links(conditions);
        for serial in 1..=120 {
            for &unit in &units {
                rig.server.edit(unit, Unit::X_MASK).as_unit().x += 1.0;
            }
            set_health(&mut rig, units[0], serial as u8);
            match serial % 12 {
                0 => rig.server.send(A, Loose(serial, Some(units[0]), vec![])),
                4 => rig.server.send(A, Sure(serial, Some(units[0]), vec![])),
                8 => rig.server.send(A, InOrder(serial, Some(units[0]), vec![])),
                _ => {}
            }
            rig.run(1);
        }
        set_health(&mut rig, units[0], 200);
        rig.run(200);
        let told = Vec::from_iter(told.try_iter());
        assert!(
            told.is_sorted()
                && told
                    .iter()
                    .all(|&(serial, health)| serial == u32::from(health)),
            "{told:?}"
        );
        assert_eq!(
            told.iter().filter(|(serial, _)| serial % 12 != 0).count(),
            20
        );
        assert_eq!(rig.clients[0].unit(units[0]).unwrap().health, 200);
    }
}

#[test]
fn a_change_after_an_rpc_does_not_wait_for_its_verdict_and_does_not_overtake_it() {
    for is_lost in [false, true] {
        let mut rig = Rig::new(1);
        let (told, unit) = (
            watch_rpcs(&mut rig.clients[0]),
            rig.server.add(Thing::unit()),
        );
        rig.run(10);
        rig.clients[0].wire.inner.set_conditions(latency(100));
        rig.server.send(A, Sure(1, Some(unit), vec![]));
        match is_lost {
            true => rig.run_losing(),
            false => rig.run(1),
        }
        set_health(&mut rig, unit, 9);
        rig.run(if is_lost { 60 } else { 1 });
        assert_eq!(Vec::from_iter(told.try_iter()), [(1, 0)]);
        assert_eq!(rig.clients[0].unit(unit).unwrap().health, 9);
    }
}

#[test]
fn reliable_rpcs_that_are_larger_than_a_packet_arrive_in_order_each_way() {
    let mut rig = Rig::new(1);
    rig.set_links(latency(30).loss(0.2));
    let (sizes, speaker) = ([0, 897, 0, 1796, 60_000, 1], "é".repeat(700));
    for (host, receiver) in [
        (&mut rig.server, Receiver::from(A)),
        (&mut rig.clients[0], Receiver::Server),
    ] {
        for size in sizes {
            host.send(receiver.clone(), InOrder(1, None, vec![7; size]));
        }
        host.send(receiver.clone(), Sure(2, None, vec![7; 5000]));
        host.send(
            receiver,
            crate::game::Chat {
                speaker: speaker.clone(),
                volume: 3,
            },
        );
    }
    rig.run(300);
    let mut expected = Vec::from(sizes.map(|size| Note("in_order", 1, size)));
    expected.extend([Heard::Chat(speaker), Note("sure", 2, 5000)]);
    for mut heard in [rig.clients[0].heard(), rig.server.heard()] {
        heard.sort_by_key(|heard| matches!(heard, Note("sure", ..)));
        assert_eq!(heard, expected);
    }
}

#[test]
fn a_reliable_rpc_that_cannot_be_carried_ends_its_receivers_connections_rather_than_leave_a_gap() {
    fn check<E: tickwright::Wire>(
        name: &'static str,
        limit_bytes: usize,
        rpc: fn(u32, Option<ObjectId>, Vec<u8>) -> E,
    ) {
        let mut rig = Rig::new(2);
        for (serial, size) in (0..).zip([0, limit_bytes, 0]) {
            rig.server.send(A, rpc(serial, None, vec![0; size]));
        }
        rig.run(20);
        let heard = rig.clients[0].heard();
        let [first, Closed(Ending::ByPeer(words))] = &heard[..] else {
            panic!("{heard:?}");
        };
        assert_eq!(first, &Note(name, 0, 0));
        assert!(
            words.ends_with(&format!("the limit is {limit_bytes}")),
            "{words}"
        );
        assert!(matches!(
            rig.server.world.errors[..],
            [NetError::TooLarge { .. }]
        ));
        assert_eq!(rig.clients[1].heard(), []);
    }
    check("in_order", tickwright_net::MAX_LARGE_BYTES, InOrder);
    check("bulk", MAX_BULK_BYTES, Bulk);
}

#[test]
fn a_change_in_the_last_listener_of_a_shutdown_comes_before_its_rpc() {
    let mut rig = Rig::new(1);
    let (told, unit) = (
        watch_rpcs(&mut rig.clients[0]),
        rig.server.add(Thing::unit()),
    );
    rig.run(10);
    in_next_step(&mut rig, move |cx| {
        cx.world.things.get_mut(&unit).unwrap().as_unit().health = 5;
        cx.mark_dirty(unit, DirtyMask::ALL);
        cx.send(A, InOrder(1, Some(unit), vec![])).unwrap();
    });
    let spare = tickwright::Kernel::builder().build().unwrap();
    std::mem::replace(&mut rig.server.kernel, spare).shutdown(&mut rig.server.world);
    rig.run(5);
    assert_eq!(Vec::from_iter(told.try_iter()), [(1, 5)]);
}
