//! What the server tells its clients.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickwright::{ClientId, Event, ObjectId, Receiver, Wire};

use super::Cx;
use crate::world::scopes::MapScope;
use crate::world::variables::Rules;

pub type Announcements = (
    Welcomed,
    RulesChanged,
    Arrived,
    Departed,
    Said,
    Killed,
    Fell,
    Started,
    Scored,
    Won,
    RouteShown,
);

/// The queue's limit is far off, and the kernel counts what it refuses.
pub(super) fn announce(cx: &mut Cx<'_>, receiver: Receiver, event: impl Wire) {
    let _ = cx.send(receiver, event);
}

/// A player, as others are told of one. Names need not differ.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Person {
    pub client: ClientId,
    pub name: Arc<str>,
}

/// To a client that has joined.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "player.welcomed", codec, opcode = 2)]
pub struct Welcomed {
    /// What it controls.
    pub body: ObjectId,
    /// The server's steps in a second.
    pub hertz: u32,
    pub rules: Rules,
}

/// To everyone, since prediction needs the rules.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "match.rules_changed", codec)]
pub struct RulesChanged(pub Rules);

/// A line of chat to everyone, or the server's word to one client.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "player.said", codec)]
pub struct Said {
    /// None for the server.
    pub speaker: Option<Person>,
    pub text: Arc<str>,
}

/// To everyone, when a player has left the map.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "player.fell", codec)]
pub struct Fell(pub Person);

/// To a client that debugs, six times a second for each bot near it that has a path.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "navigation.route_shown", codec)]
pub struct RouteShown {
    pub bot: ObjectId,
    /// The blocks that each leap starts and ends in.
    pub legs: Vec<[[i16; 2]; 2]>,
}

/// To all but the client that has given its name.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "player.arrived", codec, opcode = 3)]
pub struct Arrived(pub Person);

/// To everyone, when a player has left.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "player.departed", codec, opcode = 4)]
pub struct Departed(pub Person);

/// To everyone, when a player had a part in a kill.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "player.killed", codec, opcode = 5)]
pub struct Killed {
    /// None for a bot.
    pub killer: Option<Person>,
    /// None for a bot.
    pub victim: Option<Person>,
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
pub struct Won(pub Person);
