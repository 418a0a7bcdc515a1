//! The tick's side of its workers: request a job, gather its result, land it.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::thread::{self, JoinHandle};

use super::mail::{Postman, post_office};
use super::task::{JobFailed, Outlet};
use super::{Job, WorkerConfig, WorkerId, WorkerTask};
use crate::core_state::Core;
use crate::dispatch::Dispatcher;
use crate::erased::Queue;
use crate::events::{WorkerExited, WorkerFailed, WorkerStarted};
use crate::lanes::Source;
use crate::lockfree::baton::{Baton, Progress};
use crate::lockfree::ring::Consumer;
use crate::wait::Parker;
use crate::{
    Context, Culprit, Error, LaneId, RequestError, Rng, Tick, Ticks, Views, Worker, WorkerStats,
};

/// A worker's statistics. The tick writes them, relaxed, since they guard no data.
pub(crate) struct WorkerMeter {
    id: WorkerId,
    name: Arc<str>,
    lane: LaneId,
    lockstep: bool,
    results: AtomicU64,
    ticks_behind: AtomicU64,
    max_ticks_behind: AtomicU64,
}

impl WorkerMeter {
    pub(crate) fn stats(&self) -> WorkerStats {
        WorkerStats {
            id: self.id,
            name: self.name.to_string(),
            lane: self.lane,
            lockstep: self.lockstep,
            results: self.results.load(Relaxed),
            ticks_behind: Ticks(self.ticks_behind.load(Relaxed)),
            max_ticks_behind: Ticks(self.max_ticks_behind.load(Relaxed)),
        }
    }

    fn set_behind(&self, ticks: Ticks) {
        self.ticks_behind.store(ticks.0, Relaxed);
        if ticks.0 > self.max_ticks_behind.load(Relaxed) {
            self.max_ticks_behind.store(ticks.0, Relaxed);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Idle,
    Requested(Tick),
    Retired,
}

struct Link {
    consumer: Consumer,
    /// The first pieces of a result that is larger than the lane.
    staging: Queue,
    baton: Arc<Baton>,
    views_index: usize,
    state: State,
    is_announced: bool,
    postman: Postman,
    meter: Arc<WorkerMeter>,
}

impl Link {
    fn progress(&self) -> Option<Progress> {
        match self.state {
            State::Requested(tick) => Some(self.baton.progress(tick.0)),
            State::Idle | State::Retired => None,
        }
    }

    fn stage(&mut self) {
        self.consumer.refresh();
        (self.staging).push_unlimited(&mut self.consumer.reader().front(usize::MAX));
        self.consumer.release();
    }

    fn deliver<W: 'static>(
        &mut self,
        cx: &mut Context<'_, W>,
        dispatcher: &mut Dispatcher<W>,
    ) -> u64 {
        let events = dispatcher.deliver(cx, &mut self.staging.reader())
            + dispatcher.deliver(cx, &mut self.consumer.reader());
        self.staging.clear();
        self.meter.results.fetch_add(1, Relaxed);
        events
    }

    fn take_failure(&mut self) -> Option<JobFailed> {
        (self.staging.reader().take()).or_else(|| self.consumer.reader().take())
    }

    /// Reports a failure. Returns whether the worker is to be disabled.
    fn fail<W: 'static>(
        &self,
        cx: &mut Context<'_, W>,
        dispatcher: &mut Dispatcher<W>,
        message: String,
    ) -> bool {
        let (worker, name) = (Worker::Job(self.meter.id), self.meter.name.clone());
        let disables = (cx.core).fault(Culprit::Worker { name: name.clone() }, message.clone());
        dispatcher.tell(cx, || WorkerFailed {
            worker,
            name,
            message,
        });
        disables
    }

    fn exit<W: 'static>(&mut self, cx: &mut Context<'_, W>, dispatcher: &mut Dispatcher<W>) {
        let (worker, name) = (Worker::Job(self.meter.id), self.meter.name.clone());
        self.retire();
        if let Some(mut unread) = cx.core.mailboxes[self.meter.id.0].take() {
            cx.core.counts.events_unsent += unread.discard_counting();
        }
        (cx.core).fail_requests(RequestError::WorkerGone, |_, asked| asked == worker);
        dispatcher.tell(cx, || WorkerExited { worker, name });
    }

    /// Delivers a finished job's result, or reports its failure. Returns how many events it had.
    fn land<W: 'static>(
        &mut self,
        cx: &mut Context<'_, W>,
        dispatcher: &mut Dispatcher<W>,
        view_tick: Tick,
    ) -> u64 {
        self.state = State::Idle;
        self.consumer.refresh();
        let (receipt, id) = (self.postman.collect(), self.meter.id);
        cx.core.counts.events_unheard += receipt.unread;
        let (mut events, mut exits) = (0, receipt.exits);
        if let Some(JobFailed(message)) = self.take_failure() {
            exits |= self.fail(cx, dispatcher, message);
            let lost =
                |request, asked| asked == id.into() && self.postman.handed_over.contains(&request);
            if !exits {
                cx.core.fail_requests(RequestError::JobFailed, lost);
            }
        } else {
            cx.core.view_ticks[id.0] = view_tick;
            events = self.deliver(cx, dispatcher);
        }
        self.consumer.release();
        if exits {
            self.exit(cx, dispatcher);
        }
        events
    }

    fn retire(&mut self) {
        self.state = State::Retired;
        self.baton.dismiss();
        self.consumer.remote().close();
        self.consumer.refresh();
        self.consumer.reader().discard_all();
        self.consumer.release();
        self.staging.clear();
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.baton.dismiss();
    }
}

/// All of a kernel's workers, by id.
#[derive(Default)]
pub(crate) struct Workers {
    links: Vec<Link>,
    parker: Parker,
}

impl Workers {
    pub(crate) fn add<W, V: Send + Sync + 'static>(
        &mut self,
        core: &mut Core<W>,
        seed: &Rng,
        views: &Views<V>,
        config: WorkerConfig,
        work: impl FnMut(&mut Job, &V) + Send + 'static,
    ) -> Result<(WorkerTask, Arc<WorkerMeter>), Error> {
        let (id, name) = (WorkerId(self.links.len()), Arc::<str>::from(config.name()));
        if self.links.iter().any(|link| link.meter.name == name) {
            return Err(Error::name_taken(&name, "a worker"));
        }
        let (lanes, reader) = (&views.lanes, views.reader()?);
        let (producer, consumer) = lanes.new_ring(&config.lane)?;
        let tally = lanes.add(config.lane, vec![consumer.remote()], Source::Worker(id))?;
        let meter = Arc::new(WorkerMeter {
            id,
            name: name.clone(),
            lane: tally.id,
            lockstep: config.lockstep,
            results: AtomicU64::new(0),
            ticks_behind: AtomicU64::new(0),
            max_ticks_behind: AtomicU64::new(0),
        });
        let baton = Arc::new(Baton::new());
        let (postman, inbox) = post_office(core.requests.next_id());
        self.links.push(Link {
            consumer,
            staging: Queue::default(),
            baton: baton.clone(),
            views_index: views.index,
            state: State::Idle,
            is_announced: false,
            postman,
            meter: meter.clone(),
        });
        core.view_ticks.push(Tick(0));
        core.mailboxes.push(Some(Queue::default()));
        let rng = seed.fork_named("worker", &name);
        let job = Job::new(
            rng,
            config.pool,
            inbox,
            producer.capacity_words(),
            core.max_queue_words,
        );
        let outlet = Outlet { producer, baton };
        Ok((WorkerTask::new(id, outlet, reader, job, work), meter))
    }

    /// Blocks until every lockstep job is done, emptying their lanes meanwhile.
    pub(crate) fn wait_for_lockstep(&mut self) {
        let is_awaited =
            |link: &Link| link.meter.lockstep && link.progress() == Some(Progress::Working);
        if !self.links.iter().any(is_awaited) {
            return;
        }
        self.parker.block_on(poll_fn(|cx| {
            let mut poll = Poll::Ready(());
            for link in self.links.iter_mut().filter(|link| link.meter.lockstep) {
                link.baton.wake_on_progress(cx);
                if is_awaited(link) {
                    link.stage();
                    poll = Poll::Pending;
                }
            }
            poll
        }));
    }

    /// Delivers the worker's result if all of it has come. Returns how many events it had.
    pub(crate) fn land<W: 'static>(
        &mut self,
        worker: WorkerId,
        cx: &mut Context<'_, W>,
        dispatcher: &mut Dispatcher<W>,
    ) -> u64 {
        if cx.core.halted {
            return 0;
        }
        let link = &mut self.links[worker.0];
        if !std::mem::replace(&mut link.is_announced, true) {
            let (worker, name) = (worker.into(), link.meter.name.clone());
            dispatcher.tell(cx, || WorkerStarted { worker, name });
        }
        let (State::Requested(requested), Some(progress)) = (link.state, link.progress()) else {
            return 0;
        };
        let grace = Ticks(u64::from(progress != Progress::Working));
        link.meter.set_behind(cx.core.tick.since(requested + grace));
        match progress {
            Progress::Working => link.stage(),
            Progress::Gone => {
                link.fail(
                    cx,
                    dispatcher,
                    "its task was dropped or its lane closed".to_owned(),
                );
                link.exit(cx, dispatcher);
            }
            Progress::Done(view_tick) => return link.land(cx, dispatcher, Tick(view_tick)),
        }
        0
    }

    /// Retires the workers whose jobs are not done, so that closing their lanes is no fault.
    pub(crate) fn abandon_unfinished(&mut self) {
        let is_working = |link: &&mut Link| link.progress() == Some(Progress::Working);
        self.links
            .iter_mut()
            .filter(is_working)
            .for_each(Link::retire);
    }

    pub(crate) fn retire_all(&mut self) {
        self.links.iter_mut().for_each(Link::retire);
    }

    pub(crate) fn is_retired(&self, worker: WorkerId) -> bool {
        self.links[worker.0].state == State::Retired
    }

    /// Starts the idle workers that read a series of views, whose newest is of this step.
    pub(crate) fn request<W>(&mut self, views_index: usize, core: &mut Core<W>) {
        for (link, mailbox) in self.links.iter_mut().zip(&mut core.mailboxes) {
            if link.views_index == views_index
                && link.state == State::Idle
                && let Some(mail) = mailbox
            {
                link.postman.hand_over(mail, core.requests.next_id());
                link.state = State::Requested(core.tick);
                link.baton.request(core.tick.0);
            }
        }
    }
}

/// The threads of the workers that have their own. Dropping this joins them.
#[derive(Default)]
pub(crate) struct Threads(Vec<JoinHandle<()>>);

impl Threads {
    pub(crate) fn spawn(
        &mut self,
        name: &str,
        run: impl FnOnce() + Send + 'static,
    ) -> Result<(), Error> {
        let builder = thread::Builder::new().name(name.replace('\0', " "));
        self.0.retain(|thread| !thread.is_finished());
        self.0.push(builder.spawn(run).map_err(Error::Spawn)?);
        Ok(())
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        for thread in self.0.drain(..) {
            // Jobs' panics are contained. Only a destructor's can end up here, already printed.
            let _ = thread.join();
        }
    }
}
