//! Clients of a build before the server's, and of one after it.

use std::sync::mpsc;

use serde::{Deserialize, Serialize};
use tickwright::{DirtyMask, Event, Receiver, Side};
use tickwright_net::Direction::{Both, ToClients};
use tickwright_net::{
    CallError, Each, Ending, Endpoint, Ghost, Quantised, RemoteCall, Rpc, Schema,
};

use crate::game::Heard::*;
use crate::game::*;
use crate::rig::*;

#[derive(Ghost, Clone, Debug, Default, PartialEq)]
#[ghost(name = "hero")]
struct EarlierHero {
    bag: Vec<Item>,
    #[ghost(with = Each(Quantised::new(-4096.0, 4096.0, 1.0 / 64.0)))]
    position: [f32; 3],
}

#[derive(Ghost, Clone, Debug, Default, PartialEq)]
#[ghost(name = "dragon")]
struct Dragon(u8);

#[derive(Event, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[event(name = "trade", codec)]
struct Trade {
    offers: Vec<Offer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Offer {
    price: u32,
}

#[derive(Event, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[event(name = "trade", codec)]
struct LaterTrade {
    #[serde(default)]
    note: String,
    offers: Vec<LaterOffer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct LaterOffer {
    #[serde(default)]
    taxes: Option<[i16; 3]>,
    price: u32,
}

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "trade", codec)]
struct TradeWithoutDefault {
    offers: Vec<Offer>,
    note: u8,
}

fn hero(x: f32, items: usize) -> Hero {
    Hero {
        position: [x, 0.0, 1.0],
        bag: vec![Item::default(); items],
        health: 5,
        ..Hero::default()
    }
}

#[test]
fn an_earlier_client_gets_what_it_knows_and_the_server_defaults_the_rest() {
    let mut rig = Rig::new(1);
    let earlier = Schema::new()
        .ghost::<EarlierHero>(Both)
        .rpc::<Sure>(Rpc::guaranteed(Both));
    rig.join(Endpoint::builder(earlier));
    let heroes = [(); 8].map(|()| rig.server.add(Thing::new(State::Hero(hero(0.0, 300)))));
    let unit = rig.server.add(Thing::unit());
    for tick in 1..=30 {
        for object in heroes {
            let edited = rig.server.edit(object, DirtyMask::ALL).as_hero();
            *edited = hero(tick as f32, 300 + tick / 10);
            edited.purse.gold = tick as i64;
        }
        rig.run(1);
    }
    rig.server
        .send(Receiver::Everyone, InOrder(1, None, vec![]));
    rig.server.send(Receiver::Everyone, Sure(2, None, vec![]));
    rig.server.send(B, RemoteCall(Halve(4)));
    rig.clients[1].send(Receiver::Server, Sure(3, None, vec![]));
    rig.run(5);
    let Hero { position, bag, .. } = hero(30.0, 303);
    let seen = Vec::from_iter(rig.clients[1].endpoint.ghosts::<EarlierHero>(Side::Server));
    assert!(
        seen.len() == 8
            && seen
                .iter()
                .all(|(_, it)| it.position == position && it.bag == bag)
    );
    assert_eq!(rig.clients[1].heard(), [Established(B), Note("sure", 2, 0)]);
    assert_eq!(rig.clients[0].hero(heroes[0]).unwrap().purse.gold, 30);
    assert!(rig.clients[0].unit(unit).is_some());
    assert_eq!(
        rig.server.heard(),
        [
            Established(B),
            Ended(4, Err(CallError::Unsent)),
            Note("sure", 3, 0)
        ]
    );
    assert_eq!(
        (rig.stats(B).rpcs_dropped, rig.stats(B).ghosts_sent),
        (2, 8)
    );
}

#[test]
fn a_later_client_sends_an_earlier_server_what_that_knows() {
    let mut rig = Rig::seeded(
        Endpoint::builder(Schema::new().ghost::<EarlierHero>(Both)),
        1,
    );
    rig.join(Endpoint::builder(schema().ghost::<Dragon>(ToClients)));
    let object = rig.clients[0].add(Thing::new(State::Hero(hero(1.0, 2))));
    rig.clients[0].add(Thing::new(State::Flag(Flag(1))));
    for tick in 2..=20 {
        *rig.clients[0].edit(object, DirtyMask::ALL).as_hero() = hero(tick as f32, tick);
        rig.run(1);
    }
    rig.run(2);
    let Hero { position, bag, .. } = hero(20.0, 20);
    assert_eq!(
        rig.server.endpoint.ghost(A, object),
        Some(&EarlierHero { bag, position })
    );
    assert_eq!(rig.stats(A).ghosts_received, 1);
}

#[test]
fn an_rpcs_added_fields_are_left_out_one_way_and_default_the_other() {
    let earlier = Schema::new().rpc::<Trade>(Rpc::ordered(Both));
    let later = Schema::new().rpc::<LaterTrade>(Rpc::ordered(Both));
    let mut rig = Rig::seeded(Endpoint::builder(earlier), 1);
    rig.join(Endpoint::builder(later));
    let ((tell, told), (tell_later, told_later)) = (mpsc::channel(), mpsc::channel());
    (rig.server.kernel).on(move |_, trade: &Trade| tell.send(trade.clone()).unwrap());
    (rig.clients[0].kernel).on(move |_, it: &LaterTrade| tell_later.send(it.clone()).unwrap());
    rig.run(6);
    let trade = Trade {
        offers: vec![Offer { price: 300 }; 2],
    };
    let later_trade = |note: &str, taxes| LaterTrade {
        note: note.to_owned(),
        offers: vec![LaterOffer { taxes, price: 300 }; 2],
    };
    rig.server.send(A, trade.clone());
    rig.clients[0].send(Receiver::Server, later_trade("cheap", Some([-200, 0, 9])));
    rig.run(3);
    assert_eq!(
        (told.try_recv(), told_later.try_recv()),
        (Ok(trade), Ok(later_trade("", None)))
    );
}

#[test]
fn a_field_without_a_default_is_refused_whichever_side_has_it() {
    let earlier = Schema::new().rpc::<Trade>(Rpc::ordered(Both));
    let later = Schema::new().rpc::<TradeWithoutDefault>(Rpc::ordered(Both));
    for [servers, clients] in [[earlier.clone(), later.clone()], [later, earlier]] {
        let mut rig = Rig::seeded(Endpoint::builder(servers), 1);
        rig.join(Endpoint::builder(clients));
        rig.run(6);
        for ending in [rig.server.ending(), rig.clients[0].ending()] {
            assert!(
                matches!(&ending, Some(Ending::Mismatch(words)) if words.contains("rpc trade is")),
                "{ending:?}"
            );
        }
    }
}
