//! The tick's side of a recording: a queue that it fills, and hands to the writer after each step.

use std::mem;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use super::format::JournalEntry;
use super::plain_sections::PlainSections;
use super::series::FolderLock;
use super::spares::Spares;
use super::tasks::{MirrorTask, Update};
use super::writer::Spent;
use super::{JournalConfig, JournalSummary};
use crate::base::codec::bytes::StateError;
use crate::base::fault::contain;
use crate::erased::{Content, One, Queue, Reader, Records, Run, WORD_BYTES, hold};
use crate::event::Event;
use crate::event::catalogue::{AnyEvent, Declaration};
use crate::event::envelope::{Envelope, Role};
use crate::lockfree::ring::Consumer;
use crate::services::persist::StateHash;
use crate::tick::calls::HostCall;
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;
use crate::tick::lanes::Outlet;

/// The most chunks that the writer has at once. Beyond that, steps share one until it is full.
const CHUNKS: usize = 16;
/// A larger step has a chunk to itself. So a queue that has served a step seldom grows again, which would touch fresh memory.
const FULL_CHUNK_BYTES: usize = 64 << 10;
/// A save cannot wait for a later step, so it may go beyond that, up to this.
pub(super) const CHUNKS_WITH_SAVES: usize = 8 * CHUNKS;
/// The writer counts as behind when steps take this share of the backlog that is allowed.
const BEHIND_SHARE: usize = 16;
/// A host that has written values within so many steps is taken to do so all the time.
const VALUES_ARE_RECENT_STEPS: u64 = 8;

/// Some steps' records.
#[derive(Event)]
#[event(name = "tickwright.tape_chunk")]
pub(super) struct TapeChunk {
    pub(super) queue: Queue,
    /// With what the records own.
    pub(super) bytes: usize,
    /// Many steps have piled up while the writer was busy.
    pub(super) is_behind: bool,
    /// The writer syncs after it if this has risen.
    pub(super) sync_ticket: u64,
}

pub(crate) struct Tape {
    pub(super) config: JournalConfig,
    queue: Queue,
    /// What the entries in the queue own.
    pub(super) owned_bytes: usize,
    bytes_with_writer: usize,
    chunks_with_writer: usize,
    /// A copy of all the large parts is no sign of a slow disk, so one such comes on top of the backlog that is allowed.
    largest_update_bytes: usize,
    spare_updates: Spares<Box<Update>>,
    /// Each draft of the host's making holds a count of this until the writer has encoded it.
    pub(super) drafts: Arc<()>,
    pub(super) plain: PlainSections,
    chunks: Outlet,
    spent: Consumer,
    spare_queues: Spares<Queue>,
    scratch: Vec<u8>,
    /// Why the recording has to stop, as this side or the writer found.
    failure: Option<String>,
    writers_failure: Arc<OnceLock<String>>,
    pub(super) steps: u64,
    /// Each snapshot begins a file.
    pub(crate) is_a_series: bool,
    pub(super) is_state_wanted: bool,
    pub(super) is_size_wanted: bool,
    /// The writer is so far behind that its mirror is told nothing, and steps have no hashes.
    pub(super) is_swamped: bool,
    /// Since the last step, it has taken a copy of a state that has replaced the kernel's.
    pub(super) has_a_new_state: bool,
    /// How many of the kernel's newest checkpoints a replay is sure to have.
    pub(super) known_checkpoints: usize,
    /// A checkpoint or a rollback has begun the next frame. A replay could not start from a state that shared it.
    pub(super) has_open_frame: bool,
    /// When the host last wrote values between two steps.
    pub(super) last_values_step: Option<u64>,
    /// The last that was asked for, and the last that the writer has synced.
    sync_ticket: u64,
    synced_ticket: u64,
    /// As it was last recorded.
    pub(super) first_unused_client: u64,
    pub(crate) is_stepping: bool,
    /// The host's calls since the last step.
    pub(crate) calls: Vec<HostCall>,
    /// `Some` once callbacks have had the world since the last step. It holds the hash from before then, if
    /// that can be trusted.
    pub(super) check: Option<Option<StateHash>>,
}

/// The writer's thread, which outlives the tape until somebody asks how it went.
#[derive(Default)]
pub(crate) struct WriterThread {
    pub(super) thread: Option<JoinHandle<Result<JournalSummary, String>>>,
    pub(super) failure: Option<String>,
    pub(super) large_sections: Vec<String>,
    /// It is kept after a failure too, since the world goes on and no other process must take it up.
    pub(super) lock: Option<FolderLock>,
}

impl Drop for WriterThread {
    fn drop(&mut self) {
        // Whoever wants to know how it ended calls `stop_recording`.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Tape {
    pub(super) fn new(
        config: JournalConfig,
        chunks: Outlet,
        spent: Consumer,
        writers_failure: Arc<OnceLock<String>>,
    ) -> Self {
        Self {
            config,
            queue: Queue::default(),
            owned_bytes: 0,
            bytes_with_writer: 0,
            chunks_with_writer: 0,
            largest_update_bytes: 0,
            spare_updates: Spares::default(),
            drafts: Arc::default(),
            plain: PlainSections::default(),
            chunks,
            spent,
            spare_queues: Spares::default(),
            scratch: Vec::new(),
            failure: None,
            writers_failure,
            steps: 0,
            is_a_series: false,
            is_state_wanted: false,
            is_size_wanted: false,
            is_swamped: false,
            has_a_new_state: false,
            known_checkpoints: 0,
            has_open_frame: false,
            last_values_step: None,
            sync_ticket: 0,
            synced_ticket: 0,
            first_unused_client: 0,
            is_stepping: false,
            calls: Vec::new(),
            check: None,
        }
    }

    pub(crate) fn add(&mut self, entry: JournalEntry) {
        if self.failure.is_none() {
            self.queue.push_unlimited(&mut One::new(entry));
        }
    }

    pub(super) fn new_update(&mut self) -> Box<Update> {
        self.spare_updates.take()
    }

    pub(super) fn add_task(&mut self, task: MirrorTask) {
        if self.failure.is_some() {
            return;
        }
        self.owned_bytes += match &task {
            MirrorTask::Apply(update)
            | MirrorTask::ApplyStep(update, _)
            | MirrorTask::CatchUp(update) => {
                let bytes = update.changes.bytes();
                self.largest_update_bytes = self.largest_update_bytes.max(bytes);
                bytes + size_of::<Update>()
            }
            MirrorTask::RecordSections(draft, ..) | MirrorTask::Measure(draft) => draft.bytes(),
            // The host bounds its saves.
            MirrorTask::FinishSave(..) | MirrorTask::RecordValues | MirrorTask::Compare(..) => 0,
        };
        self.queue.push_unlimited(&mut One::new(task));
    }

    pub(crate) fn add_call(&mut self, call: Result<Option<HostCall>, StateError>) {
        match call {
            Ok(call) => self.calls.extend(call),
            Err(StateError(cause)) => self.fail(cause),
        }
    }

    /// No entry is taken from here on, so the journal ends with the last step that is whole.
    pub(crate) fn fail(&mut self, cause: String) {
        self.failure.get_or_insert(cause);
    }

    pub(super) fn failure(&self) -> Option<String> {
        self.failure
            .as_ref()
            .or(self.writers_failure.get())
            .cloned()
    }

    /// Has the file synced after this step, if the ticket is new. Returns the last ticket whose step is on the disk.
    pub(crate) fn sync_up_to(&mut self, ticket: u64) -> u64 {
        self.sync_ticket = ticket;
        self.synced_ticket
    }

    /// Hashes must not cost the recording, so they pause from half of the backlog that is allowed until the writer has
    /// caught up. That does not help while the host writes values, for which the mirror is needed.
    pub(super) fn check_if_swamped(&mut self) -> bool {
        self.take_spent();
        let waiting_bytes = self.bytes_with_writer + self.owned_bytes;
        let limit = self.config.max_backlog_bytes;
        let is_recent = |step| self.steps - step <= VALUES_ARE_RECENT_STEPS;
        self.is_swamped = match self.is_swamped {
            true => waiting_bytes > limit / BEHIND_SHARE,
            false => {
                waiting_bytes > (limit / 2).saturating_add(self.largest_update_bytes)
                    && !self.last_values_step.is_some_and(is_recent)
            }
        };
        self.is_swamped
    }

    /// Whether `hand_over_a_save` would reach the writer.
    pub(super) fn has_room_for_a_save(&mut self) -> bool {
        self.take_spent();
        self.failure().is_none() && self.chunks_with_writer < CHUNKS_WITH_SAVES
    }

    pub(super) fn hand_over_a_save(&mut self) {
        self.hand_over_within(CHUNKS_WITH_SAVES);
    }

    /// Gives the writer what there is, or keeps it for later if the writer has too many chunks.
    pub(super) fn hand_over(&mut self) {
        self.take_spent();
        self.hand_over_within(CHUNKS);
    }

    fn take_spent(&mut self) {
        self.spent.refresh();
        while let Some(spent) = self.spent.reader().take::<Spent>() {
            self.bytes_with_writer -= spent.bytes;
            self.chunks_with_writer -= 1;
            self.spare_queues.give(spent.queue);
            (spent.updates.into_iter()).for_each(|update| self.spare_updates.give(update));
            self.is_state_wanted |= spent.wants_a_state;
            self.is_size_wanted |= spent.wants_a_size;
            self.synced_ticket = spent.synced_ticket;
        }
        self.spent.release();
    }

    fn hand_over_within(&mut self, max_chunks: usize) {
        let (bytes, limit) = (
            self.queue.words() * WORD_BYTES + self.owned_bytes,
            self.config.max_backlog_bytes,
        );
        let mut waiting_bytes = self.bytes_with_writer;
        let queue_bytes = self.queue.words() * WORD_BYTES;
        if self.chunks_with_writer < max_chunks || queue_bytes >= FULL_CHUNK_BYTES {
            let piled_bytes = self.chunks_with_writer.saturating_sub(CHUNKS) * queue_bytes;
            let queue = mem::replace(&mut self.queue, self.spare_queues.take());
            self.chunks.add_note(TapeChunk {
                is_behind: piled_bytes + queue_bytes > limit / BEHIND_SHARE,
                sync_ticket: self.sync_ticket,
                queue,
                bytes,
            });
            self.bytes_with_writer += bytes;
            self.chunks_with_writer += 1;
            self.owned_bytes = 0;
        } else {
            waiting_bytes += bytes;
        }
        self.chunks.flush(&mut Default::default());
        if waiting_bytes > limit.saturating_add(self.largest_update_bytes) {
            self.fail(format!(
                "the disk or the writer is over {limit} bytes behind"
            ));
        }
    }

    /// Copies an event that cannot go as plain bytes.
    fn add_event(&mut self, envelope: Envelope<'_>, event: AnyEvent<'_>) {
        // The event's encoded size stands for the memory that it owns.
        self.scratch.clear();
        let copy = contain(|| {
            let _ = event.store(&mut self.scratch);
            event.copy().filter(|_| event.declaration().has_codec())
        });
        self.owned_bytes += self.scratch.len();
        match copy.and_then(|copy| copy.ok_or_else(|| "it is not declared with `codec`".to_owned()))
        {
            // It stays wrapped, so that the writer has a run-time type's declaration too.
            Ok(copy) => hold(copy, |copy| self.queue.push_held(&envelope, copy)),
            Err(cause) => self.fail(StateError(cause).of("event", event.declaration().name()).0),
        }
    }
}

impl Drop for Tape {
    /// The outlet hands this last chunk over even if the ring is full.
    fn drop(&mut self) {
        self.chunks.add_note(TapeChunk {
            queue: mem::take(&mut self.queue),
            bytes: 0,
            is_behind: false,
            sync_ticket: 0,
        });
    }
}

fn has_codec(event: Content<'_>) -> bool {
    (event.kind().declaration()).is_none_or(Declaration::has_codec)
}

impl<W: 'static> Dispatcher<W> {
    /// Records an event that has come from outside.
    pub(crate) fn record_input(
        &self,
        core: &mut Core<W>,
        envelope: Envelope<'_>,
        event: Content<'_>,
    ) {
        // An event that nobody hears changes nothing, so a journal that cannot hold it need not.
        let leaves_a_trace =
            envelope.role != Role::None || has_codec(event) || self.is_kind_heard(event.kind());
        let role = match envelope.role {
            Role::Answers(ticket) => core.services.requests.id_of(ticket).map(Role::Answers),
            role => Some(role),
        };
        if let Some(tape) = core.services.tape.as_mut().filter(|_| leaves_a_trace)
            && let Some((role, event)) = role.zip(AnyEvent::of_content(event, self.declarations()))
        {
            tape.add_event(Envelope { role, ..envelope }, event);
        }
    }

    pub(crate) fn record_run(&self, core: &mut Core<W>, run: &mut Run<'_>) {
        if let Some((tape, mut plain)) = core.services.tape.as_mut().zip(run.plain()) {
            return tape.queue.push_unlimited(&mut plain);
        }
        run.look(|event| self.record_input(core, Envelope::NONE, event));
    }

    /// Like `deliver`, and records the events. Runs of plain data are copied as a block, and encoded
    /// by the writer.
    #[inline(never)]
    pub(crate) fn deliver_recording(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
    ) -> u64 {
        let mut events = 0;
        while let Some(tape) = cx
            .core
            .services
            .tape
            .as_mut()
            .filter(|_| reader.peek().is_some() && !cx.core.halted)
        {
            let mut plain = reader.plain_front();
            let mut count = plain.count();
            tape.queue.push_unlimited(&mut plain);
            if count == 0 {
                reader.look_ahead(|envelope, event| {
                    // Without a codec it depends on the listeners, which the events before it may change.
                    let is_due = count == 0 || has_codec(event) && !event.kind().is_plain();
                    if is_due {
                        self.record_input(cx.core, envelope, event);
                        count += 1;
                    }
                    is_due
                });
            }
            events += self.deliver_up_to(cx, reader, count);
        }
        events
    }
}
