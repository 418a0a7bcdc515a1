//! Bringing one peer's large parts up to date. A patch that fits goes within a numbered state. Any other goes ahead as
//! an *edit*, in a parcel, while the ghost's other parts go on as usual.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::record::State;
use super::{GhostTable, Packer, Source};
use crate::protocol::bits::{BitString, Blob};
use crate::protocol::ghosts::large::{UNCHANGED_BITS, Version};
use crate::protocol::packet::MAX_RECORD_BYTES;
use crate::protocol::rpc::{ParcelId, PartOf, RpcSender};

/// One large part, as the peer will have it once it has acted on all that is queued.
#[derive(Default)]
struct Shipment {
    part: usize,
    base: Option<Arc<Version>>,
    /// The edit that leads to that, until it is named.
    edit: Option<ParcelId>,
    /// No state has shown that yet.
    is_unshown: bool,
}

/// By ghost. It is never iterated, so its order does not matter.
#[derive(Default)]
pub(super) struct Shipments(HashMap<u32, Vec<Shipment>>);

impl Shipments {
    fn of(&mut self, PartOf { ghost, part }: PartOf) -> &mut Shipment {
        let all = self.0.entry(ghost).or_default();
        let place = all.iter().position(|shipment| shipment.part == part);
        match place {
            Some(place) => &mut all[place],
            None => all.push_mut(Shipment {
                part,
                ..Shipment::default()
            }),
        }
    }

    pub(super) fn note_edited(&mut self, part: PartOf) {
        self.of(part).edit = None;
    }

    /// The parts whose edits are on their way.
    pub(super) fn edited_parts(&self, ghost: u32) -> u32 {
        let all = self.0.get(&ghost).into_iter().flatten();
        all.fold(0, |parts, it| {
            parts | u32::from(it.edit.is_some()) << it.part
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Haste {
    /// An RPC or a removal is to follow the state as it is, so later numbered records wait for any edit.
    Now,
    /// A part whose edit is on its way is left out.
    InTurn,
}

type Patch = (Arc<Version>, Arc<BitString>);

/// The large parts of one state.
#[derive(Default)]
pub(super) struct Patches {
    pub(super) parts: u32,
    /// For each of those. With `None` it shows what an edit has brought.
    all: SmallVec<[(usize, Option<Patch>); 1]>,
    /// The parts that are left out, and those that are shown though they have changed again.
    pub(super) left_out: u32,
    pub(super) behind: u32,
}

impl Patches {
    pub(super) fn iter(&self) -> impl Iterator<Item = Option<&BitString>> {
        (self.all.iter()).map(|(_, patch)| patch.as_ref().map(|(_, bits)| &**bits))
    }
}

impl GhostTable {
    /// Decides how the large ones of those parts go, and starts the edits.
    pub(super) fn plan_patches(
        &mut self,
        (ghost, parts): (u32, u32),
        (state, haste): (State<'_>, Haste),
        source: Source<'_>,
        packer: &mut Packer,
        rpcs: &mut RpcSender,
    ) -> Patches {
        let (large, mut patches) = (state.large_among(parts), Patches::default());
        if large == 0 {
            return patches;
        }
        let others_bits: usize = state.blobs(state.class.all).map(Blob::cost_bits).sum();
        let mut room =
            8 * MAX_RECORD_BYTES - others_bits - UNCHANGED_BITS * large.count_ones() as usize;
        let handles = state
            .numbered_blobs(large)
            .filter_map(|(part, blob)| Some((part, blob.as_handle()?)));
        for (part, handle) in handles {
            let (of, version) = (PartOf { ghost, part }, source.replicas.versions.get(handle));
            match (self.shipments.of(of).edit, haste) {
                (Some(edit), Haste::Now) => rpcs.hasten(edit, self),
                (Some(_), Haste::InTurn) => {
                    patches.left_out |= 1 << part;
                    continue;
                }
                (None, _) => {}
            }
            let shipment = self.shipments.of(of);
            let base = shipment.base.as_deref();
            let patch = version.patch_from(base.unwrap_or(&Version::default()));
            let can_show_base =
                shipment.is_unshown && base.is_some_and(|base| version.follows(base));
            let mut within = None;
            if patch.len_bits <= room {
                room -= patch.len_bits;
                within = Some((version.clone(), patch));
            } else if can_show_base && haste == Haste::InTurn {
                // Otherwise a part that keeps changing would never be shown.
                patches.behind |= 1 << part;
            } else {
                if source.counts_traffic {
                    packer.traffic.add(state.class_number, part, patch.len_bits);
                }
                let edit = rpcs.add_edit(of, patch);
                shipment.base = Some(version.clone());
                shipment.edit = Some(edit);
                shipment.is_unshown = true;
                if haste == Haste::InTurn {
                    patches.left_out |= 1 << part;
                    continue;
                }
                rpcs.hasten(edit, self);
            }
            patches.parts |= 1 << part;
            patches.all.push((part, within));
        }
        patches
    }

    /// A state with these has been queued. `count` is given each patch's part and length.
    pub(super) fn note_shown(
        &mut self,
        ghost: u32,
        patches: Patches,
        mut count: impl FnMut(usize, usize),
    ) {
        self.lacking[ghost as usize] &= !patches.parts;
        for (part, patch) in patches.all {
            let shipment = self.shipments.of(PartOf { ghost, part });
            shipment.is_unshown = false;
            if let Some((version, patch)) = patch {
                shipment.base = Some(version);
                count(part, patch.len_bits);
            }
        }
    }

    /// Returns whether the peer may have anything of the ghost's large parts.
    pub(super) fn end_shipments(&mut self, ghost: u32, rpcs: &mut RpcSender) -> bool {
        let shipments = self.shipments.0.remove(&ghost).unwrap_or_default();
        (shipments.iter().filter_map(|it| it.edit)).for_each(|edit| rpcs.discard(edit, self));
        !shipments.is_empty()
    }
}
