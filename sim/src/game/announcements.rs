//! What the server tells its clients.

use serde::{Deserialize, Serialize};
use tickwright::{ClientId, Event, ObjectId, Receiver, Wire};

use super::Cx;
use crate::audiences::MapScope;

pub type Announcements = (Welcomed, Arrived, Departed, Killed, Started, Scored, Won);

/// The queue's limit is far off, and the kernel counts what it refuses.
pub(super) fn announce(cx: &mut Cx<'_>, receiver: Receiver, event: impl Wire) {
    let _ = cx.send(receiver, event);
}

/// To a client that has joined.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "player.welcomed", codec, opcode = 2)]
pub struct Welcomed {
    /// What it controls.
    pub body: ObjectId,
    /// The server's steps in a second.
    pub hertz: u32,
}

/// To all but the client that has joined.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "player.arrived", codec, opcode = 3)]
pub struct Arrived(pub ClientId);

/// To everyone, when a player has left.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "player.departed", codec, opcode = 4)]
pub struct Departed(pub ClientId);

/// To the one or two players who had a part in a kill.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "player.killed", codec, opcode = 5)]
pub struct Killed {
    /// None for a bot.
    pub killer: Option<ClientId>,
    /// None for a bot.
    pub victim: Option<ClientId>,
}

/// To everyone, when the world has been built.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "match.started", codec, opcode = 6)]
pub struct Started;

/// To everyone, the server included, when a player has made a kill.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "match.scored", audiences(MapScope), codec, opcode = 7)]
pub struct Scored {
    pub scorer: ClientId,
    /// In this match.
    pub kills: u32,
}

/// To everyone, when a player has enough kills.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "match.won", codec, opcode = 8)]
pub struct Won(pub ClientId);
