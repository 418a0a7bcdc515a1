//! Objects that are there to be replicated: scores, and patches of damaged terrain.

use glam::IVec2;
use tickwright::ObjectId;

use super::{Cx, players};
use crate::world::body::VITALS;
use crate::world::player::Role;
use crate::world::terrain::PATCH_SIDE;

/// `None` at the kernel's limit, which counts the refusal.
pub(super) fn add(cx: &mut Cx<'_>, role: Role) -> Option<ObjectId> {
    cx.create_object()
        .ok()
        .inspect(|&object| _ = cx.world.roles.insert(object, role))
}

pub(super) fn remove(cx: &mut Cx<'_>, object: ObjectId) {
    cx.world.roles.remove(&object);
    cx.destroy_object(object);
}

/// A patch gets its object with its first damage.
pub(super) fn damage_terrain(cx: &mut Cx<'_>, block: IVec2, points: u8) {
    if cx.world.terrain.damage(block, points) {
        players::excuse(cx.world, Some(block.as_vec2()));
    }
    let corner = block / PATCH_SIDE as i32 * PATCH_SIDE as i32;
    if let Some(&patch) = cx.world.patches.get(&corner.to_array()) {
        cx.mark_dirty(patch, VITALS);
    } else if let Some(patch) = add(cx, Role::Patch(corner)) {
        cx.world.patches.insert(corner.to_array(), patch);
    }
}

pub(super) fn remove_patches(cx: &mut Cx<'_>) {
    std::mem::take(&mut cx.world.patches)
        .into_values()
        .for_each(|patch| remove(cx, patch));
}
