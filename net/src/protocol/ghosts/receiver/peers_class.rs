//! A type of ghost as a peer writes it. Its build may have more parts than this one, or fewer.

use crate::protocol::direction::Direction;
use crate::protocol::ghosts::Class;
use crate::protocol::ghosts::class::mask_bits_for;

pub(crate) struct PeersClass {
    /// This build's number for it.
    pub(super) own: u16,
    pub(super) name: &'static str,
    pub(super) direction: Direction,
    pub(super) part_count: u32,
    pub(super) mask_bits: u32,
    /// Sets of the peer's parts: those that this build has too, those that are not initial, and the numeric.
    pub(crate) common: u32,
    pub(super) updated: u32,
    pub(super) numeric: u32,
    /// By the peer's part, this build's.
    pub(super) own_parts: [u8; 32],
}

impl PeersClass {
    /// `forms` are those of the peer's parts, up to 32. Also returns which of this build's parts the peer has.
    pub(crate) fn of(own: u16, class: &Class, forms: &[&str]) -> (Self, u32) {
        let own_forms = Vec::from_iter((0..class.parts.len()).map(|part| class.form_of(part)));
        let (mut own_parts, mut matched) = ([0; 32], 0_u32);
        let [mut common, mut updated, mut numeric] = [0; 3];
        for (part, form) in forms.iter().enumerate() {
            updated |= u32::from(!Class::is_initial(form)) << part;
            let is_its_match = |&own: &usize| matched >> own & 1 == 0 && own_forms[own] == *form;
            if let Some(own) = (0..own_forms.len()).find(is_its_match) {
                own_parts[part] = own as u8;
                matched |= 1 << own;
                common |= 1 << part;
                numeric |= (class.numeric >> own & 1) << part;
            }
        }
        let peers = Self {
            own,
            name: class.name,
            direction: class.direction,
            part_count: forms.len() as u32,
            mask_bits: mask_bits_for(updated),
            common,
            updated,
            numeric,
            own_parts,
        };
        (peers, matched)
    }
}
