//! Ghosts and RPCs that are larger than a packet, and lists that go by the item.

use std::time::Duration;

use tickwright::{DirtyMask, ObjectId, Receiver, Rng, Side};
use tickwright_net::{Ending, Ghost, MAX_LARGE_BYTES, NetError, SendRate};

use crate::game::Heard::*;
use crate::game::*;
use crate::rig::*;

/// Each takes 49 bits.
fn items(count: u32, seed: u64) -> Vec<Item> {
    let mut rng = Rng::new(seed);
    Vec::from_iter((0..count).map(|_| Item {
        sort: rng.next_u64() as u32,
        count: 1,
        maker: None,
    }))
}

fn carrying(bag: Vec<Item>) -> Thing {
    Thing::new(State::Hero(Hero {
        bag,
        health: 1,
        ..Hero::default()
    }))
}

const MEGABYTE_OF_ITEMS: u32 = 172_000;

#[test]
fn one_change_among_500_items_costs_under_30_bytes_with_the_packets_header() {
    let (mut rig, mut thing) = (Rig::new(1), carrying(items(500, 1)));
    thing.as_hero().spells = (0..500).map(|key| (key * 7, (1, Duration::ZERO))).collect();
    thing.as_hero().bag[3].maker = Some("smith".into());
    thing.owner = Some(A);
    let object = rig.server.add(thing);
    rig.run(30);
    type Edit = fn(&mut Hero);
    let edits: [(Edit, u64); 7] = [
        (|hero| hero.bag[250].count = 77, 30),
        (|hero| hero.bag[499].count = 2, 30),
        (|hero| hero.spells.get_mut(&700).unwrap().0 = 9, 30),
        (|hero| _ = hero.bag.remove(17), 36),
        (|hero| hero.bag.insert(300, Item::default()), 42),
        (|hero| _ = hero.spells.insert(8, (3, Duration::ZERO)), 46),
        (|hero| hero.bag.swap(10, 400), 46),
    ];
    for (nth, (edit, limit_bytes)) in edits.into_iter().enumerate() {
        let before = rig.stats(A).bytes_sent;
        let hero = rig.server.edit(object, DirtyMask::ALL).as_hero();
        edit(hero);
        let expected = hero.clone();
        rig.run(1);
        let bytes = rig.stats(A).bytes_sent - before;
        assert!(bytes < limit_bytes, "edit {nth} takes {bytes} bytes");
        assert!(rig.clients[0].hero(object) == Some(&expected));
        rig.run(4);
    }
}

/// Whether the mover's change of this tick, and an ordered RPC, have arrived within it.
fn others_get_through(rig: &mut Rig, mover: ObjectId, tick: u32) -> bool {
    rig.server
        .edit(mover, Hero::POSITION_MASK)
        .as_hero()
        .position[0] = tick as f32;
    rig.server.send(A, InOrder(tick, None, vec![]));
    rig.run(2);
    let client = &mut rig.clients[0];
    client.hero(mover).unwrap().position[0] == tick as f32
        && client.heard().contains(&Note("in_order", tick, 0))
}

#[test]
fn a_megabyte_arrives_as_a_ghost_a_change_or_an_rpc_and_holds_up_nothing_else() {
    let mut rig = Rig::new(1);
    let mover = rig.server.add(carrying(items(100, 1)));
    rig.run(5);
    let hoarder = rig.server.add(carrying(items(MEGABYTE_OF_ITEMS, 2)));
    rig.server.edit(mover, Hero::BAG_MASK).as_hero().bag = items(MEGABYTE_OF_ITEMS, 3);
    rig.server.send(A, Sure(1, None, vec![5; 1 << 20]));
    let (tell, told) = std::sync::mpsc::channel();
    rig.clients[0]
        .kernel
        .on(move |_, sure: &Sure| tell.send(sure.2.clone()).unwrap());
    for tick in 1..100 {
        assert!(others_get_through(&mut rig, mover, tick), "tick {tick}");
    }
    let newcomer = rig.server.add(carrying(items(300, 4)));
    rig.run(5);
    assert!(rig.clients[0].hero(newcomer).is_some() && rig.clients[0].hero(hoarder).is_none());
    rig.run(620);
    for (object, seed) in [(hoarder, 2), (mover, 3)] {
        assert!(rig.clients[0].hero(object).unwrap().bag == items(MEGABYTE_OF_ITEMS, seed));
    }
    assert!(told.try_iter().eq([vec![5; 1 << 20]]));
}

#[test]
fn an_object_beyond_the_limit_comes_with_its_next_mark_once_it_fits() {
    let (mut rig, mut thing) = (Rig::new(1), Thing::unit());
    thing.as_unit().story = "s".repeat(MAX_LARGE_BYTES);
    thing.as_unit().health = 9;
    let object = rig.server.add(thing);
    rig.run(3);
    assert!(rig.clients[0].unit(object).is_none());
    assert!(matches!(
        rig.server.world.errors[..],
        [NetError::TooLarge { .. }]
    ));
    (rig.server.edit(object, Unit::STORY_MASK).as_unit().story).truncate(5000);
    rig.run(5);
    let seen = rig.clients[0].unit(object).unwrap();
    assert_eq!((seen.story.len(), seen.health), (5000, 9));
}

#[test]
fn an_rpc_finds_a_large_part_as_it_was_and_one_that_never_rests_is_still_shown() {
    let mut rig = Rig::with(builder().send_rate(SendRate::new(60, 60_000)), 1);
    rig.set_links(latency(40).loss(0.1));
    let (object, (tell, told)) = (
        rig.server.add(carrying(Vec::new())),
        std::sync::mpsc::channel(),
    );
    rig.clients[0].kernel.on(move |cx, rpc: &Sure| {
        let (State::Hero(hero), _) = &cx.world.ghosts[&(Side::Server, object)] else {
            panic!("it is no hero");
        };
        tell.send(hero.bag == items(1000, rpc.0.into())).unwrap();
    });
    for tick in 0..200 {
        rig.server.edit(object, Hero::BAG_MASK).as_hero().bag = items(1000, tick.into());
        if tick >= 100 && tick % 25 == 0 {
            rig.server.send(A, Sure(tick, Some(object), vec![]));
        }
        rig.run(1);
        if tick == 99 {
            let bag = &rig.clients[0].hero(object).unwrap().bag;
            assert!((50..100).any(|seed| *bag == items(1000, seed)));
        }
    }
    rig.run(100);
    assert_eq!(Vec::from_iter(told.try_iter()), [true; 4]);
    assert!(rig.clients[0].hero(object).unwrap().bag == items(1000, 199));
}

#[test]
fn a_large_ghost_that_leaves_before_it_has_arrived_costs_no_more() {
    let mut rig = Rig::new(1);
    let object = rig.server.add(carrying(items(MEGABYTE_OF_ITEMS, 1)));
    rig.run(5);
    rig.server.destroy(object);
    let heir = rig.server.add(carrying(items(400, 2)));
    rig.run(100);
    assert!(rig.stats(A).bytes_sent < 100_000 && rig.stats(A).ghosts_sent == 1);
    assert_eq!(rig.clients[0].heard(), [Created(heir)]);
}

#[test]
fn a_client_may_send_a_megabyte_but_not_make_the_server_hold_more_than_sixteen() {
    let mut rig = Rig::new(0);
    rig.join(builder().send_rate(SendRate::UNLIMITED));
    rig.run(4);
    rig.clients[0].send(Receiver::Server, InOrder(1, None, vec![1; 1_000_000]));
    rig.run(20);
    assert_eq!(
        rig.server.heard().last(),
        Some(&Note("in_order", 1, 1_000_000))
    );
    for held in 1..=4 {
        let mut thing = carrying(Vec::new());
        thing.as_hero().bag = items(150_000, held);
        rig.clients[0].add(thing);
        rig.run(30);
        assert_eq!(rig.server.world.ghosts.len() as u64, held % 4);
    }
    assert!(
        matches!(rig.server.ending(), Some(Ending::Violation(words)) if words.contains("16 MiB"))
    );
}

#[test]
fn a_client_cannot_have_a_large_ghost_cloned_for_a_few_bits_each() {
    let mut rig = Rig::new(1);
    let object = rig.clients[0].add(carrying(items(100_000, 1)));
    rig.run(200);
    assert_eq!(rig.server.world.ghosts.len(), 1);
    for tick in 0..100 {
        rig.clients[0]
            .edit(object, Hero::POSITION_MASK)
            .as_hero()
            .position[0] = tick as f32;
        rig.run(1);
    }
    assert!(
        matches!(rig.server.ending(), Some(Ending::Violation(words)) if words.contains("more messages"))
    );
}

#[test]
fn a_ghost_of_two_parts_that_are_each_near_the_limit_is_stored_whole() {
    #[derive(Ghost, Clone, Default, PartialEq)]
    #[ghost(name = "tome")]
    struct Tome(String, String);

    let tome = Tome(
        "a".repeat(MAX_LARGE_BYTES - 9),
        "b".repeat(MAX_LARGE_BYTES - 9),
    );
    assert!(tome.as_received(false) == Ok(tome));
}

#[test]
fn an_update_with_an_interned_text_goes_though_it_is_more_than_the_budget_saves_up() {
    let mut rig = Rig::with(builder().send_rate(SendRate::new(60, 500)), 1);
    let object = rig.server.add(carrying(Vec::new()));
    rig.run(30);
    let item = Item {
        maker: Some("m".repeat(50).into()),
        ..Item::default()
    };
    let hero = rig.server.edit(object, DirtyMask::ALL).as_hero();
    hero.bag = vec![item.clone()];
    hero.purse.gold = 1;
    rig.run(60);
    assert_eq!(rig.clients[0].hero(object).unwrap().bag, [item]);
}

#[test]
fn a_large_ordered_rpc_holds_up_later_ordered_ones_and_no_ghost() {
    let mut rig = Rig::new(1);
    let (hero, doomed) = (
        rig.server.add(carrying(items(500, 1))),
        rig.server.add(Thing::unit()),
    );
    rig.run(10);
    for (serial, len_bytes) in (0..).zip([1 << 20, 0, 5000, 0]) {
        rig.server
            .send(A, InOrder(serial, None, vec![0; len_bytes]));
    }
    rig.run(10);
    rig.clients[0].heard();
    let edited = rig.server.edit(hero, DirtyMask::ALL).as_hero();
    edited.position[0] = 8.0;
    edited.bag[7].count = 3;
    rig.server.send(A, Sure(9, Some(hero), vec![]));
    rig.server.destroy(doomed);
    let newcomer = rig.server.add(carrying(items(50, 2)));
    rig.run(3);
    let (heard, client) = (rig.clients[0].heard(), &rig.clients[0]);
    let seen = client.hero(hero).unwrap();
    assert_eq!((seen.position[0], seen.bag[7].count), (8.0, 3));
    assert!(client.hero(newcomer).is_some() && client.unit(doomed).is_none());
    assert!(
        heard
            .iter()
            .filter(|it| matches!(it, Note(..)))
            .eq([&Note("sure", 9, 0)])
    );

    rig.server.send(A, InOrder(4, Some(hero), vec![]));
    rig.run(300);
    let sizes = (0..).zip([1 << 20, 0, 5000, 0, 0]);
    assert!(
        rig.clients[0]
            .heard()
            .into_iter()
            .eq(sizes.map(|(serial, size)| Note("in_order", serial, size)))
    );
}
