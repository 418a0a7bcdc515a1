//! What the tick leaves to the writer's mirror. Tasks lie on the tape among the entries, and are done in their turn.

use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use super::format::JournalEntry;
use super::step_hash::{SectionDigest, StepHash};
use crate::base::codec::bytes::StateError;
use crate::event::Event;
use crate::services::persist::draft::Draft;
use crate::services::persist::mirror::{Changes, Mirror};
use crate::services::persist::{Section, StateHash};

/// It goes to the writer and back, so that a step allocates nothing.
#[derive(Default)]
pub(super) struct Update {
    pub(super) changes: Changes,
    /// The tick's part of a step's hash.
    pub(super) digests: Vec<SectionDigest>,
}

pub(super) type SpentUpdates = Vec<Box<Update>>;

#[derive(Event)]
#[event(name = "tickwright.mirror_task")]
pub(super) enum MirrorTask {
    Apply(Box<Update>),
    /// Also records the step's hash, which is whole or not.
    ApplyStep(Box<Update>, bool),
    /// Applies a copy of all, after steps that the mirror has missed.
    CatchUp(Box<Update>),
    /// Notes how large that state is.
    Measure(Draft),
    /// Records the values that the host has written since the last step.
    RecordValues,
    /// Records the sections as that entry. The tick counts the tokens to know how many are waiting.
    RecordSections(Draft, fn(Vec<Section>) -> JournalEntry, Option<Arc<()>>),
    FinishSave(Draft, SyncSender<Result<Vec<Section>, StateError>>),
    /// Fails unless the mirror's sections have these hashes, which are of the kernel's.
    Compare(Draft, StateHash),
}

pub(super) struct WritersMirror {
    /// Or why it has been lost.
    mirror: Result<Mirror, String>,
    pub(super) spent: SpentUpdates,
    /// Of the last state that it has measured.
    pub(super) measured_bytes: u64,
}

impl WritersMirror {
    pub(super) fn new() -> Self {
        Self {
            mirror: Ok(Mirror::default()),
            spent: Default::default(),
            measured_bytes: 0,
        }
    }

    fn mirror(&mut self) -> Result<&mut Mirror, StateError> {
        (self.mirror.as_mut()).map_err(|cause| StateError(cause.clone()))
    }

    /// Returns the entry that the task leads to. Once the journal has failed, only saves are made.
    pub(super) fn run(
        &mut self,
        task: MirrorTask,
        has_failed: bool,
    ) -> Result<Option<JournalEntry>, StateError> {
        match task {
            MirrorTask::Apply(update) => self.apply(update).map(|_| None),
            MirrorTask::ApplyStep(update, is_whole) => {
                let digests = self.apply(update)?;
                let hash = StepHash::new(self.mirror()?, digests, is_whole)?;
                Ok(Some(JournalEntry::StepHash(hash)))
            }
            MirrorTask::CatchUp(update) => {
                self.apply(update)?;
                // A replay has seen those changes step by step.
                self.mirror()?.take_sketch();
                Ok(None)
            }
            MirrorTask::FinishSave(draft, saver) => {
                // The host may have dropped the save.
                let _ = saver.send(self.mirror().and_then(|mirror| draft.finish(mirror)));
                Ok(None)
            }
            _ if has_failed => Ok(None),
            MirrorTask::Measure(draft) => {
                self.measured_bytes = Draft::of(draft.finish(self.mirror()?)?).bytes() as u64;
                Ok(None)
            }
            MirrorTask::RecordValues => {
                let patches = self.mirror()?.take_patches()?;
                Ok((!patches.is_empty()).then_some(JournalEntry::Values(patches)))
            }
            MirrorTask::RecordSections(draft, entry, _token) => {
                let mirror = self.mirror()?;
                let entry = entry(draft.finish(mirror)?);
                if matches!(entry, JournalEntry::State(..)) {
                    // A replay that starts from this state knows of no change before it.
                    mirror.take_sketch();
                }
                Ok(Some(entry))
            }
            MirrorTask::Compare(draft, kernels) => {
                let own = StateHash::of(&draft.finish(self.mirror()?)?);
                match own.differences(&kernels).iter().find(|name| own.has(name)) {
                    Some(name) => Err(StateError::from(UNSEEN_CHANGE).of("section", name)),
                    None => Ok(None),
                }
            }
        }
    }

    /// Returns the tick's digests.
    fn apply(&mut self, mut update: Box<Update>) -> Result<Vec<SectionDigest>, StateError> {
        (self.mirror()?.apply(&mut update.changes))
            .inspect_err(|cause| self.mirror = Err(cause.0.clone()))?;
        let digests = Vec::from_iter(update.digests.drain(..));
        self.spent.push(update);
        Ok(digests)
    }
}

const UNSEEN_CHANGE: &str = "it has changed with no mark or through a shared reference, so the \
                             journal's states and the saves made meanwhile may lack that change";
