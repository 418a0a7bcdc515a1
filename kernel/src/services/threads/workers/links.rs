//! The tick's side of its workers: add them, request their jobs, wait for those in lockstep.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::link::{JobState, WorkerLink};
use super::mail::post_office;
use super::{Job, WorkerConfig, WorkerMeter, WorkerTask};
use crate::base::error::Error;
use crate::base::ids::WorkerId;
use crate::erased::Queue;
use crate::lockfree::baton::{Baton, Progress};
use crate::lockfree::parker::Parker;
use crate::services::threads::views::Views;
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;
use crate::tick::lanes::InletSource;

/// How long a waiting thread of a rayon pool sleeps before it looks for the pool's work again.
const POOL_NAP: Duration = Duration::from_micros(100);

/// A kernel's workers.
#[derive(Default)]
pub(crate) struct Workers {
    /// The name of every worker that was ever added, by id.
    pub(super) names: Vec<Arc<str>>,
    /// The workers that have not exited, by rising id.
    pub(super) links: Vec<WorkerLink>,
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
        let (id, name) = (WorkerId(self.names.len()), Arc::<str>::from(config.name()));
        if self.names.contains(&name) {
            return Err(Error::name_taken(&name, "a worker"));
        }
        let (lanes, reader) = (&views.lanes, views.reader()?);
        let (producer, consumer) = lanes.new_ring(&config.lane)?;
        let counters = lanes.add(
            config.lane,
            vec![consumer.remote()],
            InletSource::Worker(id),
        )?;
        let meter = Arc::new(WorkerMeter::new(
            id,
            name.clone(),
            counters.id,
            config.lockstep,
        ));
        let baton = Arc::new(Baton::new());
        let (mail_sender, inbox) = post_office(core.services.requests.next_id());
        let job = Job::new(
            meter.clone(),
            config.pool,
            core.zones.clone(),
            inbox,
            core.max_queue_words,
        );
        let task = WorkerTask::new(id, (producer, baton.clone()), reader, job, work);
        self.names.push(name.clone());
        self.links.push(WorkerLink {
            consumer,
            kept: None,
            kept_events: Default::default(),
            baton,
            runner: task.runner(),
            views_index: views.index,
            state: JobState::Idle,
            is_announced: false,
            mail_sender,
            meter: meter.clone(),
        });
        core.services.roster.add_job(id, name);
        core.services.mailboxes.push(Some(Queue::default()));
        Ok((task, meter))
    }

    /// Keeps steps from running the worker's jobs.
    pub(crate) fn leave_to_its_thread(&mut self, worker: WorkerId) {
        if let Some(place) = self.place_of(worker) {
            self.links[place].runner = Weak::new();
        }
    }

    /// Blocks until every lockstep job is done. It does what it can of their work, since this may be the very
    /// thread that they wait for.
    pub(crate) fn wait_for_lockstep(&mut self) {
        let is_awaited =
            |link: &&WorkerLink| link.meter.lockstep && link.progress() == Some(Progress::Working);
        for link in self.links.iter().filter(is_awaited) {
            if let Some(runner) = link.runner.upgrade() {
                let _ = runner.run_due();
            }
        }
        for link in self.links.iter().filter(is_awaited) {
            loop {
                (link.baton).wake_on_progress(&std::task::Context::from_waker(self.parker.waker()));
                if !is_awaited(&link) {
                    break;
                }
                // A task's owner may have had the job in hand just before it was due.
                let runner = link.runner.upgrade();
                runner.iter().for_each(|runner| _ = runner.run_due());
                // The pool has others' work too, which is not for a step to take on without need.
                let has_helped = link.meter.is_fanning_out.load(Relaxed)
                    && rayon::yield_now() == Some(rayon::Yield::Executed);
                match runner.is_some() || rayon::current_thread_index().is_some() {
                    _ if has_helped || !is_awaited(&link) => {}
                    true => self.parker.park_timeout(POOL_NAP),
                    false => self.parker.park(),
                }
            }
        }
    }

    /// Delivers the worker's result if it has come. Returns how many events it had, and whether the worker is gone.
    pub(crate) fn land<W: 'static>(
        &mut self,
        worker: WorkerId,
        cx: &mut Context<'_, W>,
        dispatcher: &mut Dispatcher<W>,
    ) -> (u64, bool) {
        let Some(place) = self.place_of(worker) else {
            return (0, true);
        };
        let events = match cx.core.halted {
            true => 0,
            false => self.links[place].land(cx, dispatcher),
        };
        let has_exited = self.links[place].state == JobState::Exited;
        if has_exited {
            self.links.remove(place);
        }
        (events, has_exited)
    }

    /// Lets go of the workers whose jobs are not done, so that closing their lanes is no fault.
    pub(crate) fn abandon_unfinished(&mut self) {
        (self.links).retain(|link| link.progress() != Some(Progress::Working));
    }

    pub(crate) fn retire_all(&mut self) {
        self.links.clear();
    }

    pub(super) fn place_of(&self, worker: WorkerId) -> Option<usize> {
        (self
            .links
            .binary_search_by_key(&worker, |link| link.meter.id))
        .ok()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    /// Whether a result has been taken in early, and so is in no lane.
    pub(crate) fn has_kept_results(&self) -> bool {
        self.links.iter().any(|link| link.kept.is_some())
    }

    /// Whether `request` would start any.
    pub(crate) fn has_idle(&self, views_index: usize) -> bool {
        self.links.iter().any(|link| link.is_idle_on(views_index))
    }

    /// Starts the idle workers of one series of views: those in lockstep, or the others. The series has
    /// published in this step.
    pub(crate) fn request<W>(&mut self, views_index: usize, lockstep: bool, core: &mut Core<W>) {
        let stamp = core.stamp();
        for link in &mut self.links {
            if link.is_idle_on(views_index)
                && link.meter.lockstep == lockstep
                && let Some(mail) = &mut core.services.mailboxes[link.meter.id.0]
            {
                link.mail_sender
                    .hand_over(mail, core.services.requests.next_id());
                link.state = JobState::Requested(stamp);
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
        // Boxed, so that starting a thread is compiled once.
        self.spawn_boxed(name, Box::new(run))
    }

    fn spawn_boxed(&mut self, name: &str, run: Box<dyn FnOnce() + Send>) -> Result<(), Error> {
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
