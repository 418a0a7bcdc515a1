//! Peer-to-peer rollback: doing what a GGRS session asks.

use ggrs::{Config, GgrsRequest, InputStatus, PlayerHandle};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::error::Error;
use crate::base::stats::StepReport;
use crate::event::Event;
use crate::kernel::Kernel;
use crate::services::persist::history::Checkpoint;

/// A player's input for the step, from a GGRS session. It does not say whether it is a prediction, since peers differ in that.
#[derive(Event, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[event(name = "ggrs.input", audiences(all), codec, internal)]
#[serde(bound = "")]
#[non_exhaustive]
pub struct PlayerInput<I: Copy + Serialize + DeserializeOwned + Send + Sync + 'static> {
    /// The player's handle in the session.
    pub player: PlayerHandle,
    /// `None` once the player has disconnected.
    pub input: Option<I>,
}

impl<W: 'static> Kernel<W> {
    /// Does one request of a [GGRS](https://docs.rs/ggrs) session, whose `State` is a [`Checkpoint`]. It serves peers, spectators
    /// and the sync test alike. Returns the step's report, if it was to advance a frame.
    ///
    /// | request | the kernel |
    /// |---|---|
    /// | Save | Takes a [checkpoint](Self::checkpoint), with the [running hash](Self::running_hash) as its checksum |
    /// | Load | [Rolls back](Self::roll_back) |
    /// | Advance | Publishes a [`PlayerInput`] for each player, and runs a step of one period |
    ///
    /// Those inputs must be all that the state depends on. Keep the session's prediction window below
    /// [`max_history_steps`](crate::KernelBuilder::max_history_steps).
    ///
    /// ```
    /// use tickwright::ggrs::{Config, PredictRepeatLast, SessionBuilder};
    /// use tickwright::{Checkpoint, Kernel, PlayerInput};
    ///
    /// struct Duel;
    /// impl Config for Duel {
    ///     type Input = u8;
    ///     type InputPredictor = PredictRepeatLast;
    ///     type State = Checkpoint;
    ///     type Address = std::net::SocketAddr;
    /// }
    ///
    /// let (mut kernel, mut places) = (Kernel::<[u8; 2]>::builder().build()?, [0, 0]);
    /// kernel.add_section("places", |places| places, |places| places)?;
    /// kernel.on(|cx, it: &PlayerInput<u8>| cx.world[it.player] += it.input.unwrap_or(0));
    ///
    /// let mut session = SessionBuilder::<Duel>::new().with_check_distance(3).start_synctest_session()?;
    /// for _ in 0..10 {
    ///     session.add_local_input(0, 1)?;
    ///     session.add_local_input(1, 2)?;
    ///     for request in session.advance_frame()? {
    ///         kernel.serve_ggrs(&mut places, request)?;
    ///     }
    /// }
    /// assert_eq!(places, [10, 20]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Those of `checkpoint`, `running_hash` and `roll_back`; [`Error::LimitReached`] if the queue has no room for an input;
    /// [`Error::ShutDown`] if a fault has halted the kernel. The session cannot go on after any.
    pub fn serve_ggrs<T>(
        &mut self,
        world: &mut W,
        request: GgrsRequest<T>,
    ) -> Result<Option<StepReport>, Error>
    where
        T: Config<State = Checkpoint, Input: Send + Sync>,
    {
        match request {
            _ if self.core.halted => return Err(Error::ShutDown),
            GgrsRequest::SaveGameState { cell, frame } => {
                let checksum = self.running_hash(world)?.value();
                cell.save(frame, Some(self.checkpoint(world)?), Some(checksum.into()));
            }
            GgrsRequest::LoadGameState { cell, .. } => {
                self.roll_back(
                    world,
                    cell.load().ok_or(Error::Foreign {
                        what: "saved frame",
                    })?,
                )?;
            }
            GgrsRequest::AdvanceFrame { inputs } => {
                let (what, limit) = ("bytes of waiting events", self.rules.max_queue_bytes as u64);
                for (player, (input, status)) in inputs.into_iter().enumerate() {
                    let input = (status != InputStatus::Disconnected).then_some(input);
                    (self.publish(PlayerInput { player, input }))
                        .map_err(|_| Error::LimitReached { what, limit })?;
                }
                return Ok(Some(self.step(world, self.period())));
            }
        }
        Ok(None)
    }
}
