//! The workload of `step` with the default, ordered delivery: as it is, and as a server's input.

use seq_macro::seq;
use serde::{Deserialize, Serialize};
use tickwright::{ClientId, Context, Event, Lane, ObjectId, Outbox, Received, Tracked};

use super::dirty::{VALUE, create_objects};
use super::dispatch::{NAMES, Planned};
use super::step::{Game, Stack, best_parts, change, contender, open_lanes};
use super::timers::{Batched, Clock, Map, Plain, Rules, World};
use crate::contest::{Contender, Scale};

const CLIENTS: u64 = 64;

#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = NAMES[TYPE], audiences(all), codec)]
struct Change<const TYPE: usize>(#[event(target)] ObjectId, u64);

#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "bench.answer", codec)]
struct Answer(u64);

pub fn contenders(scale: Scale) -> Vec<Contender> {
    let mut contenders = vec![contender::<Unanswered>("tickwright", scale)];
    contenders.extend(best_parts(true, scale));
    contenders
}

/// Each event comes from a client, the listeners are in a scope, and a tenth are answered.
pub fn networked(scale: Scale) -> Vec<Contender> {
    vec![
        contender::<Networked>("tickwright", scale),
        contender::<Answered>("plain", scale),
    ]
}

/// The values are in a tracked column, and no listener marks anything.
pub fn tracked(scale: Scale) -> Vec<Contender> {
    vec![
        contender::<InAColumn>("tickwright", scale),
        contender::<Unanswered>("untracked", scale),
    ]
}

#[inline(always)]
fn apply<const TYPE: usize, A: 'static>(
    cx: &mut Context<'_, World<Vec<u64>, Batched<Plain>>, A>,
    object: ObjectId,
    amount: u64,
) {
    change::<TYPE>(&mut cx.world.rest[object.index()], amount);
    cx.mark_dirty(object, VALUE);
}

#[inline(always)]
fn wants_an_answer(amount: u64) -> bool {
    amount.is_multiple_of(10)
}

fn client_of(amount: u64) -> ClientId {
    ClientId((amount >> 32) % CLIENTS)
}

/// The world has one more value than objects, for the sum of the answers.
fn start(objects: usize, timers: Rules) -> (Game, Vec<ObjectId>, Vec<Lane>) {
    let mut game = <Game as Clock>::start(timers);
    game.set_values(objects + 1);
    let (handles, lanes) = (
        create_objects(&mut game.kernel, objects),
        open_lanes(&game.kernel),
    );
    (game, handles, lanes)
}

fn push_plain(lane: &mut Lane, (kind, body): Planned<ObjectId>) {
    seq!(TYPE in 0..64 { match kind {
        #(TYPE => assert!(lane.push(Change::<TYPE>(body.key, body.amount)).is_ok()),)*
        _ => unreachable!(),
    } });
}

struct Unanswered(Game);

impl Stack for Unanswered {
    type Handle = ObjectId;
    type Worker = Lane;

    fn start(objects: usize, timers: Rules) -> (Self, Vec<ObjectId>, Vec<Lane>) {
        let (mut game, handles, lanes) = start(objects, timers);
        seq!(TYPE in 0..64 {
            game.kernel.on(|cx, &Change(object, amount): &Change<TYPE>| apply::<TYPE, _>(cx, object, amount));
        });
        (Self(game), handles, lanes)
    }

    fn push(lane: &mut Lane, event: Planned<ObjectId>) {
        push_plain(lane, event);
    }

    fn step(&mut self) -> u64 {
        Stack::step(&mut self.0)
    }
}

type TrackedGame = super::timers::Ours<Tracked<u64>, Batched<Plain>>;

pub struct InAColumn(pub TrackedGame);

impl Stack for InAColumn {
    type Handle = ObjectId;
    type Worker = Lane;

    fn start(objects: usize, timers: Rules) -> (Self, Vec<ObjectId>, Vec<Lane>) {
        let mut game = <TrackedGame as Clock>::start(timers);
        (game
            .kernel
            .add_tracked("values", |world| &world.rest, |world| &mut world.rest))
        .expect("the first section");
        let (handles, lanes) = (
            create_objects(&mut game.kernel, objects),
            open_lanes(&game.kernel),
        );
        game.world.rest = handles.iter().map(|&object| (object, 0)).collect();
        seq!(TYPE in 0..64 {
            game.kernel.on(|cx, &Change(object, amount): &Change<TYPE>| change::<TYPE>(&mut cx.world.rest[object], amount));
        });
        (Self(game), handles, lanes)
    }

    fn push(lane: &mut Lane, event: Planned<ObjectId>) {
        push_plain(lane, event);
    }

    fn step(&mut self) -> u64 {
        Clock::step(&mut self.0);
        let changed =
            (self.0.kernel.changes().iter()).map(|change| self.0.world.rest[change.object]);
        changed.fold(self.0.rules().checksum, u64::wrapping_add)
    }
}

/// No origin and no scope, and the answers are published to a listener here.
struct Answered(Game);

impl Stack for Answered {
    type Handle = ObjectId;
    type Worker = Lane;

    fn start(objects: usize, timers: Rules) -> (Self, Vec<ObjectId>, Vec<Lane>) {
        let (mut game, handles, lanes) = start(objects, timers);
        seq!(TYPE in 0..64 {
            game.kernel.on(|cx, &Change(object, amount): &Change<TYPE>| {
                apply::<TYPE, _>(cx, object, amount);
                if wants_an_answer(amount) {
                    assert!(cx.publish(Answer(amount)).is_ok());
                }
            });
        });
        game.kernel.on(move |cx, &Answer(amount): &Answer| {
            cx.world.rest[objects] = cx.world.rest[objects].wrapping_add(amount);
        });
        (Self(game), handles, lanes)
    }

    fn push(lane: &mut Lane, event: Planned<ObjectId>) {
        push_plain(lane, event);
    }

    fn step(&mut self) -> u64 {
        Stack::step(&mut self.0)
    }

    fn take_answers(&mut self) -> u64 {
        self.0.world.rest.last_mut().map_or(0, std::mem::take)
    }
}

struct Networked(Game, Outbox);

impl Stack for Networked {
    type Handle = ObjectId;
    type Worker = Lane;

    fn start(objects: usize, timers: Rules) -> (Self, Vec<ObjectId>, Vec<Lane>) {
        let (mut game, handles, lanes) = start(objects, timers);
        let outbox = game
            .kernel
            .open_outbox("clients")
            .expect("the first outbox");
        let map = game
            .kernel
            .open_scope::<Map>("map")
            .expect("the first scope");
        let mut map = game.kernel.within(map).expect("it is open");
        seq!(TYPE in 0..64 {
            map.on(|cx, &Change(object, amount): &Change<TYPE>| {
                apply::<TYPE, _>(cx, object, amount);
                if wants_an_answer(amount) {
                    assert!(cx.send(client_of(amount), Answer(amount)).is_ok());
                }
            });
        });
        (Self(game, outbox), handles, lanes)
    }

    fn push(lane: &mut Lane, (kind, body): Planned<ObjectId>) {
        let client = client_of(body.amount);
        seq!(TYPE in 0..64 { match kind {
            #(TYPE => assert!(lane.push(Received::from(client, Change::<TYPE>(body.key, body.amount))).is_ok()),)*
            _ => unreachable!(),
        } });
    }

    fn step(&mut self) -> u64 {
        Stack::step(&mut self.0)
    }

    fn take_answers(&mut self) -> u64 {
        let mut sum = 0_u64;
        self.1.drain(|_, event| {
            sum = sum.wrapping_add(event.get::<Answer>().expect("only answers are sent").0);
        });
        sum
    }
}
