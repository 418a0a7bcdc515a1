//! The tick's side of its workers: add them, request their jobs, wait for those in lockstep.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::thread::{self, JoinHandle};

use super::link::{Link, State};
use super::mail::post_office;
use super::task::Outlet;
use super::{Job, WorkerConfig, WorkerId, WorkerMeter, WorkerTask};
use crate::core_state::Core;
use crate::dispatch::Dispatcher;
use crate::erased::Queue;
use crate::lanes::Source;
use crate::lockfree::baton::{Baton, Progress};
use crate::wait::Parker;
use crate::{Context, Error, Views};

/// All of a kernel's workers, by id.
#[derive(Default)]
pub(crate) struct Workers {
    pub(super) links: Vec<Link>,
    parker: Parker,
}

impl Workers {
    pub(crate) fn add<W, V: Send + Sync + 'static>(
        &mut self,
        core: &mut Core<W>,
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
        let meter = Arc::new(WorkerMeter::new(
            id,
            name.clone(),
            tally.id,
            config.lockstep,
        ));
        let baton = Arc::new(Baton::new());
        let (postman, inbox) = post_office(core.requests.next_id());
        self.links.push(Link {
            consumer,
            staging: Queue::with_room(producer.capacity_words()),
            kept: None,
            baton: baton.clone(),
            views_index: views.index,
            state: State::Idle,
            is_announced: false,
            postman,
            meter: meter.clone(),
        });
        core.roster.add_job(id, name.clone());
        core.note_change(crate::state::Parts::Small);
        core.mailboxes.push(Some(Queue::default()));
        let job = Job::new(
            name,
            config.pool,
            core.zones.clone(),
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
        // Even if all are done, so that the waker is made while warming up and not by the first late job.
        if !self.links.iter().any(|link| link.meter.lockstep) {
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
        match cx.core.halted {
            true => 0,
            false => self.links[worker.0].land(cx, dispatcher),
        }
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

    /// Whether `request` would start any.
    pub(crate) fn has_idle(&self, views_index: usize) -> bool {
        self.links.iter().any(|link| link.is_idle_on(views_index))
    }

    /// Starts the idle workers, of those in lockstep or of the others, that read a series of views whose newest is of this step.
    pub(crate) fn request<W>(&mut self, views_index: usize, lockstep: bool, core: &mut Core<W>) {
        let stamp = core.stamp();
        for (link, mailbox) in self.links.iter_mut().zip(&mut core.mailboxes) {
            if link.is_idle_on(views_index)
                && link.meter.lockstep == lockstep
                && let Some(mail) = mailbox
            {
                link.postman.hand_over(mail, core.requests.next_id());
                link.state = State::Requested(stamp);
                link.baton.request(stamp);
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
