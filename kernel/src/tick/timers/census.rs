//! The timers by kind, for observers.

use super::payloads::SHELVES_PER_KIND;
use super::timing::TimerStage;
use super::{Callbacks, Timers};
use crate::erased::PAGE_ENTRIES;
use crate::tick::census::{TimerKindStats, Timing};
use crate::tick::meters::Meter;

/// The most timers that are looked at to find whose the backlog is.
const MAX_SAMPLES: usize = 8192;

impl<W> Callbacks<W> {
    pub(crate) fn census(
        &self,
        timers: &Timers,
        has_backlog: bool,
        timing_of: &dyn Fn(&Meter) -> Timing,
    ) -> Vec<TimerKindStats> {
        let kinds = (0..).zip(timers.kinds.iter().zip(&self.callbacks));
        let mut kinds = Vec::from_iter(kinds.map(|(index, (kind, callback))| {
            TimerKindStats {
                name: kind.name.clone(),
                clock: timers.tracks[kind.clock.index()].clock.name.clone(),
                pending: (index * SHELVES_PER_KIND..(index + 1) * SHELVES_PER_KIND)
                    .map(|shelf| timers.store.len_of(shelf))
                    .sum(),
                backlog: 0,
                expired: callback.expired,
                timing: timing_of(&callback.meter),
            }
        }));
        if has_backlog {
            timers.share_out_backlog(&mut kinds);
        }
        kinds
    }
}

impl Timers {
    fn share_out_backlog(&self, kinds: &mut [TimerKindStats]) {
        let entries = self.store.pages().len() * PAGE_ENTRIES as usize;
        // Odd, so that it does not find the same places on each page.
        let stride = entries.div_ceil(MAX_SAMPLES) | 1;
        for index in (0..entries as u32).step_by(stride) {
            if let Some((_, Some((_, timing)))) = self.store.inspect(index)
                && let Some(shelf) = self.store.shelf_of(index)
                && let track = &self.tracks[timing.clock().index()]
                && timing.stage() == TimerStage::Running
                && timing.deadline <= track.horizon
                && !track.clock.is_held
            {
                let kind = &mut kinds[(shelf / SHELVES_PER_KIND) as usize];
                kind.backlog = (kind.backlog + stride).min(kind.pending);
            }
        }
    }
}
