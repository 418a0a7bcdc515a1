//! The bodies as earlier saves and journals hold them: a list by slot, in which a free slot has a kind of its own.

use serde::{Deserialize, Serialize};
use tickwright::{Error, Kernel, ObjectId, Tick, TimerId};
use tickwright_net::{Moment, MoveNumber};

use super::World;
use super::body::{Body, Heading, Kind, Life, Motion};
use super::rules::{Gun, Loot};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
enum FormerKind {
    #[default]
    Free,
    Player,
    Bot,
    Projectile,
    Loot,
    Prop,
}

#[derive(Default, Serialize, Deserialize)]
struct FormerBody {
    id: ObjectId,
    life: Life,
    kind: FormerKind,
    is_present: bool,
    gun: Gun,
    loot: Loot,
    moved_to: Tick,
    motion: Motion,
    facing: Heading,
    health: u16,
    shield: u16,
    shooter: ObjectId,
    timer: TimerId,
    cause: MoveNumber,
    seen: Moment,
    reload_moves: u32,
}

/// The one form of a body from the other, with this kind.
macro_rules! convert {
    ($from:ident, $to:ident, $kind:ident) => {
        $to {
            id: $from.id,
            life: $from.life,
            kind: $kind,
            is_present: $from.is_present,
            gun: $from.gun,
            loot: $from.loot,
            moved_to: $from.moved_to,
            motion: $from.motion,
            facing: $from.facing,
            health: $from.health,
            shield: $from.shield,
            shooter: $from.shooter,
            timer: $from.timer,
            cause: $from.cause,
            seen: $from.seen,
            reload_moves: $from.reload_moves,
        }
    };
}

pub fn add_migration(kernel: &mut Kernel<World>) -> Result<(), Error> {
    kernel.add_list_migration("bodies", from_item, to_item)
}

fn from_item(former: FormerBody) -> Option<(ObjectId, Body)> {
    let kind = match former.kind {
        FormerKind::Free => return None,
        FormerKind::Player => Kind::Player,
        FormerKind::Bot => Kind::Bot,
        FormerKind::Projectile => Kind::Projectile,
        FormerKind::Loot => Kind::Loot,
        FormerKind::Prop => Kind::Prop,
    };
    Some((former.id, convert!(former, Body, kind)))
}

fn to_item(slot: Option<(ObjectId, &Body)>) -> FormerBody {
    let Some((_, body)) = slot else {
        return FormerBody::default();
    };
    let kind = match body.kind {
        Kind::Player => FormerKind::Player,
        Kind::Bot => FormerKind::Bot,
        Kind::Projectile => FormerKind::Projectile,
        Kind::Loot => FormerKind::Loot,
        Kind::Prop => FormerKind::Prop,
    };
    convert!(body, FormerBody, kind)
}
