//! The ghosts and RPCs of the simulated game, and what its listeners hear of them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickwright::{Context, DirtyMask, Event, Kernel, ObjectId, Origin, Side, Tick};
use tickwright_net::Direction::{Both, ToClients};
use tickwright_net::*;

use super::player::{Pellet, Runner};
use super::seal::Seal;
use crate::game::CALL_TIMEOUT;

/// The parts of a ghost. The first is initial, and the last is the owner's.
pub const BIRTH: usize = 0;
pub const SPOT: usize = 1;
pub const HEALTH: usize = 2;
pub const SECRET: usize = 3;
pub const MASKS: [DirtyMask; 4] = [DirtyMask(1), DirtyMask(2), DirtyMask(4), DirtyMask(8)];

/// The range of a height is no multiple of its step.
const HEIGHTS: [f32; 5] = [-1.0, -0.37, 0.0, 0.9995, 1.0];
pub const HEIGHT_STEP: f32 = 0.003;

/// All but the seals follows from those.
#[derive(Ghost, Clone, Debug, Default, PartialEq)]
#[ghost(name = "body")]
pub struct Body {
    #[ghost(mask = MASKS[BIRTH], initial)]
    birth: Seal,
    #[ghost(mask = MASKS[SPOT])]
    spot: Seal,
    #[ghost(mask = MASKS[SPOT], with = Quantised::new(-1.0, 1.0, HEIGHT_STEP as f64))]
    pub height: f32,
    /// They go as deltas, so any drift would part them from the seal.
    #[ghost(mask = MASKS[SPOT], with = Each(Ranged::new(0, (1 << 14) - 1)))]
    steps: [u16; 2],
    #[ghost(mask = MASKS[HEALTH])]
    health: Seal,
    #[ghost(mask = MASKS[HEALTH])]
    bag: Vec<u32>,
    #[ghost(mask = MASKS[HEALTH])]
    pub story: String,
    #[ghost(mask = MASKS[HEALTH])]
    pub friend: ObjectId,
    #[ghost(mask = MASKS[SECRET], owner)]
    secret: Seal,
    #[ghost(mask = MASKS[SECRET], owner, with = Each(Interned))]
    pub title: Option<Arc<str>>,
    #[ghost(mask = MASKS[SECRET], owner)]
    hoard: Vec<u32>,
}

impl Body {
    pub fn of([birth, spot, health, secret]: [Seal; 4]) -> Self {
        let story_bytes = match health.number() % 32 {
            0 => 700,
            few => few % 4,
        };
        let has_title = secret != Seal::default() && secret.number().is_multiple_of(3);
        Self {
            birth,
            spot,
            height: HEIGHTS[spot.number() % HEIGHTS.len()],
            steps: [spot.number(), spot.number().wrapping_neg() / 3]
                .map(|it| (it % (1 << 14)) as u16),
            health,
            bag: items_of(health),
            story: "z".repeat(story_bytes),
            friend: ObjectId::from_bits(1 << 32 | (health.number() as u64 % 32)),
            secret,
            hoard: items_of(secret),
            title: has_title.then(|| ["king", "knave"][secret.number() % 2].into()),
        }
    }
}

/// For a while all new lists are short, then a record long, then a parcel. One mostly differs from the last in a few items.
fn items_of(seal: Seal) -> Vec<u32> {
    let number = seal.number() as u32;
    let len = [0, 2, 40, 0, 40, 260][number as usize / 97 % 6] + number % 2;
    let salt = if number.is_multiple_of(5) { number } else { 0 };
    Vec::from_iter((0..len).map(|nth| {
        if nth == number % len {
            number
        } else {
            nth * 1001 + salt
        }
    }))
}

/// It has only one part that changes.
#[derive(Ghost, Clone, Debug, Default, PartialEq)]
#[ghost(name = "flag")]
pub struct Flag {
    #[ghost(mask = MASKS[BIRTH], initial)]
    pub birth: Seal,
    #[ghost(mask = MASKS[HEALTH])]
    pub health: Seal,
}

/// A ghost as one event told it.
#[derive(Clone, Debug)]
pub struct Sight {
    pub object: ObjectId,
    pub tick: Tick,
    pub is_owned: bool,
    /// The default for each part that it lacks.
    pub seals: [Seal; 4],
    pub body: Option<Body>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum News {
    Created,
    Updated,
    Removed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Manner {
    Loose,
    Sure,
    InOrder,
    Bulk,
    /// It counts as heard when its caller hears that it has ended.
    Call,
}

#[derive(Clone, Debug)]
pub enum Heard {
    Established,
    Resumed,
    Closed(Ending),
    Ghost(News, Sight),
    Rpc(Seal),
}

macro_rules! notes {
    ($($type:ident $name:literal)*) => {$(
        /// A seal, perhaps a ghost, and padding.
        #[derive(Event, Clone, Serialize, Deserialize)]
        #[event(name = $name, codec)]
        pub struct $type(pub Seal, #[event(target)] pub Option<ObjectId>, pub Vec<u8>);
    )*};
}

notes!(Loose "loose" Sure "sure" InOrder "in_order" Bulk "bulk");

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "ask", codec, reply = u8)]
pub struct Ask(pub Seal);

/// Sends an RPC through a kernel or a context, and returns whether that took it.
macro_rules! send_rpc {
    ($sender:expr, $to:expr, $manner:expr, $seal:expr, $target:expr, $padding_bytes:expr) => {{
        use $crate::simulation::messages::{Ask, Bulk, InOrder, Loose, Manner, Sure};
        let padding = vec![0; $padding_bytes];
        match $manner {
            Manner::Loose => $sender.send($to, Loose($seal, $target, padding)).is_ok(),
            Manner::Sure => $sender.send($to, Sure($seal, $target, padding)).is_ok(),
            Manner::InOrder => $sender.send($to, InOrder($seal, $target, padding)).is_ok(),
            Manner::Bulk => $sender.send($to, Bulk($seal, $target, padding)).is_ok(),
            Manner::Call => ($sender.send($to, tickwright_net::RemoteCall(Ask($seal)))).is_ok(),
        }
    }};
}
pub(super) use send_rpc;

pub fn schema() -> Schema {
    Schema::new()
        .ghost::<Body>(ToClients)
        .ghost::<Flag>(Both)
        .ghost::<Pellet>(ToClients)
        .rpc::<Loose>(Rpc::unguaranteed(Both))
        .rpc::<Sure>(Rpc::guaranteed(Both))
        .rpc::<InOrder>(Rpc::ordered(Both))
        .rpc::<Bulk>(Rpc::bulk(Both, 2000))
        .call::<Ask>(Rpc::ordered(Both), CALL_TIMEOUT)
        .controlled::<Runner>()
}

pub fn sender<W: 'static>(cx: &Context<'_, W>) -> Option<Side> {
    match cx.origin() {
        Origin::Network(side) => Some(side),
        _ => None,
    }
}

/// Tells `hear` all that comes from a peer, and answers calls.
pub fn listen<W: 'static>(kernel: &mut Kernel<W>, hear: fn(&mut W, Side, Heard)) {
    macro_rules! on {
        ($type:ty, |$event:pat_param| $heard:expr) => {
            kernel.on(move |cx, $event: &$type| {
                if let Some(peer) = sender(cx) {
                    hear(cx.world, peer, $heard);
                }
            });
        };
    }
    macro_rules! on_ghosts {
        ($($event:ident $news:ident)*) => {$(
            on!($event<Body>, |ghost| {
                let Body { birth, spot, health, secret, .. } = ghost.state;
                let (seals, body) = ([birth, spot, health, secret], Some(ghost.state.clone()));
                Heard::Ghost(News::$news, Sight { object: ghost.object, tick: ghost.tick, is_owned: ghost.is_owned, seals, body })
            });
            on!($event<Flag>, |ghost| {
                let seals = [ghost.state.birth, Seal::default(), ghost.state.health, Seal::default()];
                Heard::Ghost(News::$news, Sight { object: ghost.object, tick: ghost.tick, is_owned: ghost.is_owned, seals, body: None })
            });
        )*};
    }
    on_ghosts!(GhostCreated Created GhostUpdated Updated GhostRemoved Removed);
    on!(Established, |_| Heard::Established);
    on!(Resumed, |_| Heard::Resumed);
    on!(Closed, |closed| Heard::Closed(closed.reason.clone()));
    on!(Loose, |note| Heard::Rpc(note.0));
    on!(Sure, |note| Heard::Rpc(note.0));
    on!(InOrder, |note| Heard::Rpc(note.0));
    on!(Bulk, |note| Heard::Rpc(note.0));
    on!(CallEnded<Ask>, |ended| Heard::Rpc(ended.request.0));
    kernel.on(|cx, call: &IncomingCall<Ask>| cx.publish(call.answer(0)).unwrap());
}
