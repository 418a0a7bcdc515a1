//! What the server keeps for each player, and the objects that stand for more than a body.

use std::sync::Arc;

use glam::IVec2;
use serde::{Deserialize, Serialize};
use tickwright::{ClientId, ObjectId, Tick};
use tickwright_net::{Authority, HasAuthority};

use super::avatar::Avatar;

#[derive(Serialize, Deserialize)]
pub struct Player {
    pub body: ObjectId,
    /// The object that shows `name` and `kills` to everybody.
    pub score: ObjectId,
    pub name: Arc<str>,
    pub kills: u32,
    pub authority: Authority<Avatar>,
    pub is_introduced: bool,
    pub sees_routes: bool,
    /// Limits chat: each line moves this a second later, and it may be only a few seconds ahead of the tick.
    pub quiet_from: Tick,
}

impl HasAuthority for Player {
    type State = Avatar;

    fn authority(&mut self) -> &mut Authority<Avatar> {
        &mut self.authority
    }
}

/// What an object stands for, beyond any body that it has.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Role {
    Body(ClientId),
    Score(ClientId),
    /// With its first block.
    Patch(IVec2),
}
