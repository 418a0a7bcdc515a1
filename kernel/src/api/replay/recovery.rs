//! Bringing a kernel to the end of a series, to go on from there.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Replay;
use super::detached::Detached;
use crate::base::divergence::Divergence;
use crate::base::error::Error;
use crate::base::fault::Culprit;
use crate::base::files::problem::FileProblem;
use crate::base::time::Tick;
use crate::kernel::Kernel;
use crate::services::persist::journal::reading::{JournalEnd, Mark};
use crate::services::persist::journal::{JournalConfig, JournalSeries};
use crate::services::persist::name;

/// How a kernel came to go on from an earlier run; see [`Kernel::recover`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Recovery {
    /// The journal that it has gone on from.
    pub file: PathBuf,
    /// How that run ended.
    pub ending: RunEnding,
    /// The steps that were repeated, after the file's last state.
    pub steps_replayed: u64,
    /// The last of those, after which only a part of the state was checked.
    pub steps_unchecked: u64,
    /// The sections that the last of those has left unchecked: for their size, or since their types have changed. Some of the
    /// kernel's small sections, which only every 600th step checks, are not named.
    pub unchecked_sections: Vec<String>,
    /// Why recorded steps may be missing: [`Error::BadFile`] for damage, or what a replay met that then
    /// [went back](JournalSeries::go_back_on_divergence). It is a [`Fault`](crate::Fault) of the next step too.
    pub loss: Option<Error>,
}

/// How a recorded run ended; see [`Recovery`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RunEnding {
    /// By [`Kernel::stop_recording`] or [`Kernel::shutdown`].
    Stopped,
    /// By a kill, a crash, a power cut or a failure of the recording, or its kernel was just dropped.
    Interrupted,
    /// By a fault that halted its kernel. That step is left out, with its inputs. A [`Replay`] of the file repeats it.
    Halted,
}

impl<W: 'static> Kernel<W> {
    /// Brings the kernel and the world to the last whole step of a series, and goes on recording there. If the series has
    /// no file yet, it records from the present state and returns `None`. So a server makes this one call at each start,
    /// when it is set up and before its first step. **Blocks** on the disk, and for the replay.
    ///
    /// 1. Takes the last state in the newest file, as a [`restore`](Self::restore) would, and repeats the steps after
    ///    it. Those are [repeats](Self::is_repeat), of which workers, bridges, the outbox, the tap and observers see nothing.
    /// 2. Puts the tables and the config file that this run has loaded over the recorded ones.
    /// 3. Gives open requests to their workers again. Those to a bridge, or to a worker that is gone, end as cancelled.
    /// 4. Delivers [`Recovered`](crate::events::Recovered), with every object dirty. The earlier run's clients are gone, and no
    ///    new one gets their ids.
    /// 5. Starts the lockstep jobs that were in flight, and begins a new file.
    ///
    /// The next step reports a fault if a plain section is too large for the recording to have seen the host's writes to it; see
    /// [`JournalSeries::writes_are_noted`].
    ///
    /// The kernel keeps its [identity](crate::KernelBuilder::identity), unless that is 0. Then it takes the recorded one.
    ///
    /// ```
    /// use tickwright::{JournalConfig, JournalSeries, Kernel};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// for run in 0..3 {
    ///     let (mut kernel, mut age) = (Kernel::<u32>::builder().build()?, 0);
    ///     kernel.add_section("age", |age| age, |age| age)?;
    ///     kernel.add_module("ageing", |cx| *cx.world += 1)?;
    ///
    ///     kernel.recover(&mut age, JournalSeries::open(&folder)?, JournalConfig::default())?;
    ///     assert_eq!(age, run);
    ///     kernel.step(&mut age, kernel.period());
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`record_series`](Self::record_series). [`Error::Diverged`] or [`Error::CannotLoad`] if this build does not repeat
    /// the run, or has changed a type so that the repeated steps cannot be checked. [`Error::CannotLoad`] also if the kernel is
    /// recording, and [`Error::BadFile`] if the newest file has no state that can be read. No journal has then changed, but the
    /// kernel and the world may have, so make new ones.
    pub fn recover(
        &mut self,
        world: &mut W,
        series: JournalSeries,
        config: JournalConfig,
    ) -> Result<Option<Recovery>, Error> {
        if self.is_recording() {
            return Err(Error::cannot_load(
                "this kernel is recording already: call `recover` once, in place of `record` or `record_series`".into(),
            ));
        }
        self.state().check_can_record_series()?;
        let Some(Newest {
            mut replay,
            place,
            skipped,
        }) = Newest::of(&series)?
        else {
            // The first step would meet the columns as new ones, and copy them again.
            self.state().take_host_writes(world, false);
            return self.record_series(world, series, config).map(|()| None);
        };
        let ending = replay.ending();
        let damage = replay.frames.keep_what_is_sound()?;
        let state = *replay.frames.states.last().expect("one is sound");

        let (own_identity, detached) = (self.identity(), Detached::from(self));
        let repeated = replay.catch_up(self, world, state, series.goes_back);
        let own_set_up = detached.give_back(self);
        let divergence = repeated?;
        let unchecked_sections = replay.sections_left_unchecked(self);
        let doubt = replay.doubt(self, &unchecked_sections);
        if let (Some(doubt), false) = (&doubt, series.goes_back) {
            return Err(Error::CannotLoad {
                cause: format!(
                    "{doubt}: start the build that recorded them once and stop it, or accept them with `go_back_on_divergence`"
                ),
            });
        }
        if own_identity != 0 {
            self.core.set_identity(own_identity);
        }
        self.take_over(world, own_set_up, replay.first_unused_client)?;

        let file = &series.files[place];
        let recovery = Recovery {
            file: file.path.clone(),
            ending,
            steps_replayed: replay.position() - state.steps,
            steps_unchecked: replay.steps_since_a_hash(),
            unchecked_sections,
            loss: divergence.or(damage).or(skipped),
        };
        let steps_before = file.steps_before.saturating_add(replay.position());
        let may_miss_writes = !series.are_writes_noted && recovery.steps_replayed > 0;
        // The doubt names the others.
        let mut too_large = recovery.unchecked_sections.clone();
        too_large.retain(|section| !replay.checks.has_evolved(self, section));
        // On some systems a file that is open cannot be deleted.
        drop(replay);
        self.state()
            .record_series(world, series, steps_before, config)?;
        if let Some(loss) = &recovery.loss {
            let message = format!("steps after tick {} may be lost: {loss}", self.tick());
            self.core.warnings.add(Culprit::Journal, message);
        }
        if let Some(doubt) = doubt {
            self.core.warnings.add(Culprit::Journal, doubt);
        }
        if may_miss_writes {
            self.state().warn_of_unseen_writes(&too_large);
        }
        Ok(Some(recovery))
    }
}

/// The newest file of a series that has a whole state.
struct Newest {
    replay: Replay,
    place: usize,
    /// What is wrong with a newer one.
    skipped: Option<Error>,
}

impl Newest {
    /// `None` only if there are no files, so that a world never starts afresh by mistake.
    fn of(series: &JournalSeries) -> Result<Option<Self>, Error> {
        let mut skipped = None;
        for (place, path) in series.files().enumerate().rev() {
            match Replay::open(path) {
                Err(
                    error @ Error::BadFile {
                        problem: FileProblem::Truncated,
                        ..
                    },
                ) => _ = skipped.get_or_insert(error),
                opened => {
                    return Ok(Some(Self {
                        replay: opened?,
                        place,
                        skipped,
                    }));
                }
            }
        }
        skipped.map_or(Ok(None), Err)
    }
}

impl Replay {
    fn ending(&self) -> RunEnding {
        match (self.frames.halt, self.frames.ending, self.steps()) {
            (Some(_), ..) => RunEnding::Halted,
            // A finished file with steps is one whose successor never came.
            (None, JournalEnd::Finished, 0) => RunEnding::Stopped,
            _ => RunEnding::Interrupted,
        }
    }

    fn sections_left_unchecked<W>(&self, kernel: &Kernel<W>) -> Vec<String> {
        let left_out = (self.checks.left_out(kernel)).filter(|_| self.steps_since_a_hash() > 0);
        Vec::from_iter(BTreeSet::from_iter(left_out).into_iter().map(str::to_owned))
    }

    /// A changed type shows that this is another build, whose logic may differ just where no hash can tell.
    fn doubt<W>(&self, kernel: &Kernel<W>, unchecked: &[String]) -> Option<String> {
        let evolved =
            Vec::from_iter((unchecked.iter()).filter(|it| self.checks.has_evolved(kernel, it)));
        let steps = self.steps_since_a_hash();
        (!evolved.is_empty()).then(|| {
            format!(
                "the last {steps} steps cannot be checked in {evolved:?}, whose types have changed"
            )
        })
    }

    /// Plays from `state` to the end. Returns why it has gone back, if it has.
    fn catch_up<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &mut W,
        state: Mark,
        goes_back: bool,
    ) -> Result<Option<Error>, Error> {
        self.is_recovering = true;
        self.jump(kernel, world, state)?;
        match self.repeat_until(kernel, world, None) {
            Err(cause @ (Error::Diverged(_) | Error::CannotLoad { .. })) if goes_back => {
                let passed_steps = self.passed_steps;
                self.jump(kernel, world, state)?;
                self.repeat_until(kernel, world, Some(passed_steps))?;
                Ok(Some(cause))
            }
            repeated => repeated.map(|()| None),
        }
    }

    fn repeat_until<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &mut W,
        last_step: Option<u64>,
    ) -> Result<(), Error> {
        // A state alone goes into a kernel with other settings, as a save does.
        if self.position() < last_step.unwrap_or(self.steps()) {
            self.align_rules(kernel)?;
        }
        while last_step != Some(self.position()) && self.play_frame(kernel, world)?.is_some() {
            // The recorded kernel did not halt in any of these frames.
            if kernel.core.halted {
                return Err(Error::Diverged(Divergence {
                    step: self.position(),
                    tick: kernel.tick(),
                    last_good_step: self.verified_steps,
                    sections: vec![name::ROSTER.to_owned()],
                    objects: Vec::new(),
                    fault: self.first_fault.clone(),
                }));
            }
        }
        kernel.core.newest_tick = Tick(0);
        Ok(())
    }
}
