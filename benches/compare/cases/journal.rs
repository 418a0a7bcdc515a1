//! Each of 7,200 steps, with and without a recording at its default settings. They include twelve hashes and two snapshots.

use std::thread;
use std::time::Duration;

use tickwright::{JournalConfig, Kernel};

use super::step::{Game, Stack, Workload, add_plain_sections};
use super::step_ordered::InAColumn;
use crate::contest::{Contender, Round, Scale};

const WARM_UP_STEPS: usize = 500;
const STEPS_PER_ROUND: usize = 800;
/// Steps run flat out, and so faster than any writer. It gets time to catch up after so many, and before the peer's turn. Both
/// contenders pause, since the steps after a pause are slower.
const STEPS_PER_BURST: usize = 160;
const PAUSE: Duration = Duration::from_millis(400);

trait Recordable: Stack {
    fn record(&mut self);

    fn is_recording(&self) -> bool;
}

fn record<W: 'static>(kernel: &mut Kernel<W>, world: &W) {
    let file = tempfile::tempfile().expect("a temporary file");
    (kernel.record_into(world, file, JournalConfig::default())).expect("everything has a codec");
}

impl Recordable for InAColumn {
    fn record(&mut self) {
        record(&mut self.0.kernel, &self.0.world);
    }

    fn is_recording(&self) -> bool {
        self.0.kernel.is_recording()
    }
}

impl Recordable for Game {
    fn record(&mut self) {
        add_plain_sections(self);
        record(&mut self.kernel, &self.world);
    }

    fn is_recording(&self) -> bool {
        self.kernel.is_recording()
    }
}

/// The workload of `step-tracked`.
pub fn tracked(scale: Scale) -> Vec<Contender> {
    recorded_and_not::<InAColumn>(scale)
}

/// The workload of `step`, whose world is two large plain sections.
pub fn plain(scale: Scale) -> Vec<Contender> {
    recorded_and_not::<Game>(scale)
}

fn recorded_and_not<S: Recordable>(scale: Scale) -> Vec<Contender> {
    vec![
        contender::<S>("tickwright", true, scale),
        contender::<S>("unrecorded", false, scale),
    ]
}

fn contender<S: Recordable>(name: &'static str, is_recorded: bool, scale: Scale) -> Contender {
    let mut workload = Workload::<S>::new(scale);
    if is_recorded {
        workload.stack.record();
    }
    Contender::new(name, move |warm_up| {
        let steps = if warm_up {
            WARM_UP_STEPS
        } else {
            STEPS_PER_ROUND
        };
        let (mut samples, mut checksum) = (Vec::new(), 0_u64);
        for number in 1..=scale.pick(steps, 3) {
            let step = workload.run(1);
            samples.extend(step.samples);
            checksum = checksum.wrapping_add(step.checksum);
            if number.is_multiple_of(STEPS_PER_BURST) || number == steps {
                thread::sleep(PAUSE);
            }
        }
        assert_eq!(
            workload.stack.is_recording(),
            is_recorded,
            "the disk did not keep up"
        );
        Round { samples, checksum }
    })
}
