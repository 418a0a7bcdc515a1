//! What the packets without a verdict have of a connection's ghosts, and what their verdicts do.

use std::collections::VecDeque;
use std::mem::{replace, take};

use super::GhostTable;
use crate::protocol::ghosts::deltas::{Odometer, Width};
use crate::protocol::ghosts::look_ahead;

/// What one packet has of one ghost.
#[derive(Clone, Copy)]
pub(super) struct Carried {
    pub(super) ghost: u32,
    pub(super) parts: u32,
    /// The ghost's baseline once this has arrived.
    pub(super) odometer: Odometer,
}

#[derive(Clone, Copy, Default)]
struct Baseline {
    odometer: Odometer,
    /// Parts that were lost, and are not known to have arrived since. The baseline stands still while there are any.
    unrepaired: u32,
}

#[derive(Default)]
pub(super) struct Flight {
    /// Oldest first. A serial counts them from the start, and wraps.
    pub(super) carried: VecDeque<Carried>,
    first_serial: u32,
    /// Chains each ghost's entries, by the serial of the one before. Only a loss or a numbered record needs that, so it
    /// covers the oldest entries, and is brought up to date on demand.
    previous: VecDeque<u32>,
    /// By id, the serial of its newest entry among those.
    last_carried: Vec<u32>,
    /// By id.
    baselines: Vec<Baseline>,
    has_deltas: bool,
}

impl Flight {
    pub(super) fn new(has_deltas: bool) -> Self {
        Self {
            has_deltas,
            ..Self::default()
        }
    }

    pub(super) fn len(&self) -> usize {
        self.carried.len()
    }

    /// Starts loading the room for so many more entries.
    #[inline(always)]
    pub(super) fn look_ahead(&self, count: usize) {
        let ((newest, []) | (_, newest)) = self.carried.as_slices();
        (0..count)
            .step_by(5)
            .for_each(|nth| look_ahead(newest, newest.len() + nth));
    }

    /// The id is a new ghost's, whose first state will be no older than that reading.
    pub(super) fn begin(&mut self, id: u32, odometer: Odometer) {
        let len = self.baselines.len().max(id as usize + 1);
        self.baselines.resize(len, Baseline::default());
        self.last_carried.resize(len, 0);
        self.baselines[id as usize] = Baseline {
            odometer,
            unrepaired: 0,
        };
    }

    #[inline(always)]
    pub(super) fn baseline_of(&self, id: u32) -> Odometer {
        self.baselines[id as usize].odometer
    }

    #[inline(always)]
    pub(super) fn width_for(&self, id: u32, now: Odometer) -> Width {
        now.width_since(self.baseline_of(id))
    }

    #[cold]
    pub(super) fn keep_near(&mut self, id: u32, now: Odometer) {
        let carried = self
            .carried
            .iter_mut()
            .filter(|carried| carried.ghost == id);
        let readings = carried.map(|carried| &mut carried.odometer);
        for odometer in readings.chain([&mut self.baselines[id as usize].odometer]) {
            *odometer = odometer.kept_near(now);
        }
    }

    fn chain_all(&mut self) {
        let first = self.previous.len();
        for (place, carried) in (first as u32..).zip(self.carried.range(first..)) {
            let last = &mut self.last_carried[carried.ghost as usize];
            (self.previous).push_back(replace(last, self.first_serial.wrapping_add(place)));
        }
    }

    fn place_of(&self, serial: u32) -> usize {
        serial.wrapping_sub(self.first_serial) as usize
    }

    /// The parts that may be lost, which the caller now sends reliably.
    pub(super) fn take_parts(&mut self, id: u32) -> u32 {
        self.chain_all();
        let mut parts = take(&mut self.baselines[id as usize].unrepaired);
        let mut place = self.place_of(self.last_carried[id as usize]);
        while let Some(carried) =
            (self.carried.get_mut(place)).filter(|it| it.ghost == id && it.parts != 0)
        {
            parts |= take(&mut carried.parts);
            place = self.place_of(self.previous[place]);
        }
        parts
    }

    /// The parts of an entry that no later packet has.
    fn last_parts_at(&self, place: usize) -> u32 {
        let Carried {
            ghost, mut parts, ..
        } = self.carried[place];
        let mut later = self.place_of(self.last_carried[ghost as usize]);
        while later != place && parts != 0 {
            parts &= !self.carried[later].parts;
            later = self.place_of(self.previous[later]);
        }
        parts
    }
}

impl GhostTable {
    /// Takes the verdict on the oldest packet, which carried that many ghosts.
    #[inline]
    pub(crate) fn settle(&mut self, count: usize, is_delivered: bool) {
        if !is_delivered {
            self.repair(count);
        }
        let flight = &mut self.flight;
        if is_delivered && flight.has_deltas {
            flight.carried.range(..count).for_each(|carried| {
                let baseline = &mut flight.baselines[carried.ghost as usize];
                baseline.unrepaired &= !carried.parts;
                if baseline.unrepaired == 0 {
                    baseline.odometer = carried.odometer;
                }
            });
        }
        flight.carried.drain(..count);
        flight.previous.drain(..count.min(flight.previous.len()));
        flight.first_serial = flight.first_serial.wrapping_add(count as u32);
    }

    #[cold]
    fn repair(&mut self, count: usize) {
        self.flight.chain_all();
        for place in 0..count {
            let Carried { ghost, parts, .. } = self.flight.carried[place];
            if self.flight.has_deltas {
                let updated = self.ghosts[ghost as usize].updated;
                self.flight.baselines[ghost as usize].unrepaired |= parts & updated;
            }
            match self.flight.last_parts_at(place) {
                0 => {}
                parts => self.mark(ghost, parts),
            }
        }
    }
}
