//! Paying for a match's memory before its clock starts.

use crate::world::Setup;

/// What the views, the replicas and the ghosts take in a match's first second.
const BYTES_PER_BODY: usize = 2 << 10;
const BYTES_PER_SCRIPTED_CLIENT: usize = 1536 << 10;
const MAX_BYTES: usize = 2 << 30;

/// Touches memory and frees it. The first touch of a page has the system zero it, which would make the first steps late.
/// mimalloc keeps freed pages for a second, so the match takes these ones, and its peak is no higher.
pub fn warm_up_heap(setup: &Setup, scripted_clients: u32) {
    let bodies = (setup.fixed_bots.unwrap_or(0) + setup.props) as usize;
    let bytes = bodies * BYTES_PER_BODY + scripted_clients as usize * BYTES_PER_SCRIPTED_CLIENT;
    // Zeros would come from the system untouched.
    std::hint::black_box(vec![1_u8; bytes.min(MAX_BYTES)]);
}
