//! A player's kernel. Its modules run in the order of their mode's list, once for each of the server's steps.
//!
//! | module | does |
//! |---|---|
//! | `network` | Keeps what the server has said, its terrain and its clock |
//! | `input`, or `script` | Makes this step's input |
//! | `physics` | Predicts the player's movement and shots, and sends the moves |
//! | `graphics` | Interpolates the others, and hands a frame to the page |

mod frame;
mod graphics;
mod input;
pub mod modes;
mod network;
mod physics;
pub mod screen;
mod script;
pub mod scripted;
mod surroundings;

use std::sync::Arc;
use std::time::Duration;

use tickwright::{Kernel, LaneConfig, ObjectId};
use tickwright_net::{
    ConnectionStats, Ending, Endpoint, EndpointBuilder, Moment, ServerClock, SetupError,
};

pub use input::Controls;

use crate::world::avatar::Input;
use crate::world::map::Map;
use crate::world::rules::Rate;
use crate::world::variables::Rules;
use modes::ClientModule;
use screen::Screen;

/// The period of a step until the server has told its rate.
const WAITING_PERIOD: Duration = Duration::from_millis(2);
/// After a longer stall the other steps are given up.
const MAX_CATCH_UP_STEPS: u32 = 8;

/// What the server has welcomed a player with.
pub struct Seat {
    pub body: ObjectId,
    pub rate: Rate,
    rules: Rules,
    clock: ServerClock,
}

/// A client's world.
#[derive(Default)]
pub struct Scene {
    /// The time of this step, since the client began.
    now: Duration,
    name: String,
    pub seat: Option<Seat>,
    pub map: Option<Arc<Map>>,
    surroundings: surroundings::Surroundings,
    /// The moment at which the others are shown.
    view: Moment,
    last_confirmed: Duration,
    stats: ConnectionStats,
    /// When `stats` came, if the server was playing then.
    measured_at: Option<Duration>,
    /// The lowest rate between any two measurements.
    pub fewest_packets_per_s: Option<u64>,
    /// In the match, each of whom has a score.
    players: usize,
    pub ghosts: usize,
    pub most_ghosts: usize,
    pub ending: Option<Ending>,
    /// This step's input. Without one the player makes no move.
    input: Option<Input>,
    input_state: input::InputState,
    pub script: script::Script,
    pub prediction: physics::Prediction,
    picture: graphics::Picture,
}

pub struct Client {
    pub kernel: Kernel<Scene>,
    pub scene: Scene,
    next_step: Duration,
}

impl Client {
    /// Also returns its endpoint, for the caller to drive.
    pub fn new(
        modules: &[ClientModule],
        builder: EndpointBuilder,
        name: &str,
        seed: u64,
        screen: &Screen,
    ) -> Result<(Self, Endpoint), SetupError> {
        let mut kernel = Kernel::builder().seed(seed).max_objects(1).build()?;
        let endpoint = builder
            .lane(LaneConfig::new(crate::network::NAME).capacity_bytes(256 << 10))
            .client(&mut kernel)?;
        modules
            .iter()
            .try_for_each(|module| module(&mut kernel, screen))?;
        let scene = Scene {
            name: name.to_owned(),
            ..Scene::default()
        };
        Ok((
            Self {
                kernel,
                scene,
                next_step: Duration::ZERO,
            },
            endpoint,
        ))
    }

    pub fn next_step(&self) -> Duration {
        self.next_step
    }

    /// Runs the steps that are due by `now`, or within half a period of it.
    pub fn catch_up(&mut self, now: Duration) {
        let owed = if self.scene.seat.is_some() {
            MAX_CATCH_UP_STEPS * self.period()
        } else {
            Duration::ZERO
        };
        self.scene.now = now;
        self.next_step = self.next_step.max(now.saturating_sub(owed));
        while self.next_step <= now + self.period() / 2 {
            let report = self.kernel.step(&mut self.scene, self.kernel.period());
            if let Some(fault) = report.faults.first() {
                self.scene
                    .ending
                    .get_or_insert(Ending::ByThisSide(fault.to_string()));
            }
            self.next_step += self.period();
        }
    }

    fn period(&self) -> Duration {
        let factor = self.scene.prediction.predictor.period_factor();
        self.scene
            .seat
            .as_ref()
            .map_or(WAITING_PERIOD, |seat| seat.rate.period().mul_f32(factor))
    }
}
