//! Whether the kernel is alive and wants work, for an orchestrator's probes.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tickwright::StepReport;

/// The host's own word on whether it is ready.
pub(crate) type Readiness = Box<dyn Fn() -> Result<(), String> + Send + Sync>;

const STARTING: u64 = 0;
const HALTED: u64 = u64::MAX;

pub(crate) struct Health {
    start: Instant,
    /// When the last step ended, from 1, or one of the two states above. Relaxed: it stands alone.
    last_step_nanos: AtomicU64,
    stall_limit: Duration,
    readiness: Option<Readiness>,
}

impl Health {
    pub(crate) fn new(stall_limit: Duration, readiness: Option<Readiness>) -> Self {
        Self {
            start: Instant::now(),
            last_step_nanos: AtomicU64::new(STARTING),
            stall_limit,
            readiness,
        }
    }

    pub(crate) fn note_step(&self, report: &StepReport) {
        let now = self.start.elapsed().as_nanos() as u64 + 1;
        (self.last_step_nanos).store(if report.halted { HALTED } else { now }, Relaxed);
    }

    /// A host that is still loading is alive, so that it is not restarted for that.
    pub(crate) fn liveness(&self) -> Result<(), String> {
        let silence = match self.last_step_nanos.load(Relaxed) {
            STARTING => return Ok(()),
            HALTED => return Err("A fault has halted the kernel.".into()),
            nanos => self
                .start
                .elapsed()
                .saturating_sub(Duration::from_nanos(nanos)),
        };
        match silence > self.stall_limit {
            true => Err(format!("There has been no step for {silence:.1?}.")),
            false => Ok(()),
        }
    }

    pub(crate) fn readiness(&self) -> Result<(), String> {
        self.liveness()?;
        match self.last_step_nanos.load(Relaxed) {
            STARTING => Err("The first step is yet to come.".into()),
            _ => self.readiness.as_ref().map_or(Ok(()), |ask| ask()),
        }
    }
}
