//! A client's own moves and shots, against the server's.

use tickwright::{ObjectId, Rng, Ticks};
use tickwright_net::{Confirmation, Moment, MoveNumber, Predictor, Spawns};

use super::{Check, Findings};
use crate::simulation::plants::Plant;
use crate::simulation::player::{self, AIMS, Pellet, Runner, Stick};

pub struct Prediction {
    pub predictor: Predictor<Runner>,
    /// Their aims.
    pellets: Spawns<i8>,
    /// The corrections and the last confirmed move when all became steady.
    steady_from: (u64, MoveNumber),
    plant: Option<Plant>,
}

impl Prediction {
    pub fn new(plant: Option<Plant>) -> Self {
        Self {
            predictor: Predictor::new(),
            pellets: Spawns::new(Ticks(25)),
            steady_from: Default::default(),
            plant,
        }
    }

    pub fn make_move(&mut self, view: Moment, may_fire: bool, rng: &mut Rng) {
        if self.plant == Some(Plant::SkippedMoves) && rng.chance(0.5) {
            return;
        }
        let stick = Stick {
            tilt: rng.between(-1.0..1.0),
            fires: may_fire && rng.chance(0.02),
        };
        let made = self.predictor.apply(stick, view, |runner, next| {
            runner.x += f32::from(self.plant == Some(Plant::OtherPhysics));
            player::run(runner, next)
        });
        if let Some((cause, true)) = made {
            AIMS.into_iter()
                .for_each(|aim| self.pellets.predict(cause, aim));
        }
    }

    pub fn confirm(&mut self, confirmation: &Confirmation<Runner>) {
        self.predictor.confirm(confirmation, player::run);
        self.pellets
            .expire(self.predictor.confirmed())
            .for_each(drop);
    }

    pub fn match_pellets(
        &mut self,
        ghosts: impl Iterator<Item = (ObjectId, Pellet)>,
        findings: &mut Findings,
    ) {
        for (ghost, pellet) in ghosts {
            if let Some(&mut aim) =
                self.pellets
                    .match_nth_ghost(MoveNumber(pellet.cause), pellet.nth.into(), ghost)
                && aim != pellet.aim
            {
                findings.add(
                    Check::Spawns,
                    format!("{pellet:?} is paired with the aim {aim}"),
                );
            }
        }
    }

    pub fn begin_steady(&mut self) {
        self.steady_from = (self.predictor.corrections(), self.predictor.confirmed());
    }

    pub fn check_end(&self, steady_ticks: u32, findings: &mut Findings) {
        let corrections = self.predictor.corrections() - self.steady_from.0;
        let moves = self
            .predictor
            .confirmed()
            .0
            .saturating_sub(self.steady_from.1.0);
        if corrections > 0 || moves < u64::from(steady_ticks) * 3 / 4 {
            let cause =
                format!("{moves} moves and {corrections} corrections in {steady_ticks} ticks");
            findings.add(Check::Prediction, cause);
        }
    }
}
