//! What a client draws, by its clock and its tracks, against the ghosts that it has.

use std::collections::BTreeMap;
use std::time::Duration;

use tickwright::{ObjectId, Tick, Ticks};
use tickwright_net::{Confirmation, Moment, ServerClock, Track};

use super::{Check, Findings};
use crate::simulation::messages::{HEALTH, News, Sight};
use crate::simulation::node::{HERTZ, PERIOD};
use crate::simulation::plants::Plant;
use crate::simulation::player::Runner;

/// The view is meant to be at most half a second behind, and is slow to change its delay.
const PATIENCE_TICKS: u32 = HERTZ + HERTZ / 5;

struct Figure {
    track: Track<f32>,
    /// What the last event said, and `steps_heard` then.
    newest: Option<f32>,
    since: u32,
}

pub struct Picture {
    clock: ServerClock,
    view: Moment,
    figures: BTreeMap<ObjectId, Figure>,
    /// Those in which it has heard of a step of the server's.
    steps_heard: u32,
    has_heard: bool,
    plant: Option<Plant>,
}

impl Picture {
    pub fn new(plant: Option<Plant>) -> Self {
        let (view, figures, steps_heard, has_heard) = Default::default();
        Self {
            clock: ServerClock::new(PERIOD),
            view,
            figures,
            steps_heard,
            has_heard,
            plant,
        }
    }

    pub fn hear_confirmation(&mut self, confirmation: &Confirmation<Runner>, now: Duration) {
        self.has_heard = true;
        if self.plant != Some(Plant::StoppedClock) {
            self.clock.observe(confirmation.tick, now);
        }
    }

    pub fn hear(&mut self, news: News, sight: &Sight, now: Duration) {
        self.clock.observe(sight.tick, now);
        let figure = self.figures.entry(sight.object).or_insert_with(|| Figure {
            track: Track::new(Ticks(6)),
            newest: None,
            since: 0,
        });
        figure.newest = (news != News::Removed).then_some(sight.seals[HEALTH].number() as f32);
        figure.since = self.steps_heard;
        let tick = match self.plant {
            Some(Plant::FutureTicks) => sight.tick + Ticks(10_000),
            _ => sight.tick,
        };
        match figure.newest {
            Some(value) => figure.track.push(tick, value),
            None => figure.track.end(tick),
        }
    }

    /// Returns the view.
    pub fn draw(&mut self, now: Duration, findings: &mut Findings) -> Moment {
        self.steps_heard += u32::from(std::mem::take(&mut self.has_heard));
        let view = self.clock.advance(now);
        self.figures.retain(|object, figure| {
            let (drawn, newest) = (figure.track.advance(view), figure.newest);
            if drawn != newest && self.steps_heard > figure.since + PATIENCE_TICKS {
                let cause = format!(
                    "at {now:?} and tick {}, {object:?} is drawn as {drawn:?} for {newest:?}: {:?}",
                    view.as_ticks(),
                    figure.track
                );
                findings.add(Check::Picture, cause);
            }
            !figure.track.has_ended(view)
        });
        self.view = view;
        view
    }

    pub fn check_end(&self, servers: Tick, findings: &mut Findings) {
        let behind = Moment::from(servers).ticks_since(self.view);
        if !(0.0..=PATIENCE_TICKS.into()).contains(&behind) {
            findings.add(Check::Clock, format!("the view is {behind} ticks behind"));
        }
    }
}
