//! Once warm, nothing between a mark and a client's listener allocates.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwright::{DirtyMask, Event, Kernel, ObjectId, Receiver};
use tickwright_net::{
    Direction, Endpoint, Focus, Ghost, GhostUpdated, Interned, MemoryTransport, Rpc, Schema,
    Transport,
};

#[derive(Ghost, Clone, Default)]
#[ghost(name = "mover")]
struct Mover {
    position: [f32; 2],
    leader: ObjectId,
    #[ghost(with = Interned)]
    team: std::sync::Arc<str>,
}

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "bump", codec)]
struct Bump(#[event(target)] ObjectId);

#[test]
fn moving_spawning_scoping_rpcs_and_loss_allocate_nothing_once_warm() {
    let schema = Schema::new()
        .ghost::<Mover>(Direction::ToClients)
        .rpc::<Bump>(Rpc::ordered(Direction::ToClients));
    let (mut server, mut client) = (
        Kernel::<Vec<Mover>>::builder().build().unwrap(),
        Kernel::<u32>::builder().build().unwrap(),
    );
    let mut server_end =
        (Endpoint::builder(schema.clone()).server(&mut server, |movers, object, description| {
            let mover = &movers[object.index()];
            description.ghost(mover).at(mover.position);
        }))
        .unwrap();
    let mut client_end = Endpoint::builder(schema).client(&mut client).unwrap();
    client.on(|cx, _: &GhostUpdated<Mover>| *cx.world += 1);
    let (mut listener, mut link) = (MemoryTransport::new(), MemoryTransport::new());
    link.connect(&listener.address());
    let mut objects = [(); 200].map(|()| server.create_object().unwrap());
    let mut movers = vec![
        Mover {
            team: "red".into(),
            ..Mover::default()
        };
        200
    ];
    let (mut updates, mut tick, mut lost) = (0, 0, Vec::with_capacity(2048));
    let mut run = |ticks: usize| {
        for _ in 0..ticks {
            tick += 1;
            server.destroy_object(&movers, objects[tick % 200]);
            objects[tick % 200] = server.create_object().unwrap();
            for (index, mover) in movers.iter_mut().enumerate() {
                (mover.position, mover.leader) = (
                    [((tick + index * 7) % 200) as f32, 0.0],
                    objects[(index + 1) % 200],
                );
                server.mark_dirty(objects[index], DirtyMask::ALL);
            }
            assert!(
                server
                    .send(
                        Receiver::Everyone,
                        Focus::at([(tick % 100) as f32, 0.0], [32.0; 2])
                    )
                    .is_ok()
            );
            assert!(
                server
                    .send(Receiver::Everyone, Bump(objects[tick * 3 % 200]))
                    .is_ok()
            );
            server.step(&mut movers, server.period());
            let now = Duration::from_millis(16 * tick as u64);
            server_end.update(&mut listener, now).unwrap();
            (tick % 10 == 0).then(|| link.receive(&mut lost));
            client_end.update(&mut link, now).unwrap();
            client.step(&mut updates, client.period());
        }
    };
    run(4000);
    assert_eq!(allocation_counter::measure(|| run(600)).count_total, 0);
    assert!(
        updates > 100_000
            && server_end
                .stats(tickwright::ClientId(0))
                .unwrap()
                .packets_lost
                > 400
    );
}

#[test]
fn prediction_and_its_companions_allocate_nothing_once_warm() {
    use crate::prediction::{Runner, step};
    use tickwright::{ObjectId, Tick, Ticks};
    use tickwright_net::{Authority, History, Move, Predictor, ServerClock, Track};

    let (mut truth, mut authority, mut predictor) = (
        Runner::default(),
        Authority::new(Ticks(30)),
        Predictor::new(),
    );
    let period = std::time::Duration::from_millis(10);
    let (mut clock, mut track, mut history) = (
        ServerClock::new(period),
        Track::new(Ticks(4)),
        History::new(Ticks(30)),
    );
    let mut run = |ticks: std::ops::Range<u32>| {
        for (now, tick) in ticks.map(|tick| (period * tick, Tick(tick.into()))) {
            clock.observe(tick, now);
            let view = clock.advance(now);
            predictor.apply(true, view, step);
            predictor
                .moves()
                .for_each(|moves| authority.receive(&moves));
            assert_eq!(authority.run(&mut truth, step), None);
            // Some pile up, and are replayed.
            if tick.0 % 40 == 0 {
                step(&mut truth, &Move::new(true, authority.ran(), view));
                predictor.confirm(&authority.confirmation(tick, &truth), step);
            }
            track.push(tick, 0.0_f32);
            history.record(
                tick,
                track.advance(view).map(|state| (ObjectId::NULL, state)),
            );
        }
    };
    run(0..300);
    assert_eq!(allocation_counter::measure(|| run(300..600)).count_total, 0);
    assert_eq!(predictor.corrections(), 14);
}
