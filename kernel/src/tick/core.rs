//! The part of a kernel that the host's callbacks may change while they run.

use std::collections::HashMap;

use crate::base::brand::Brand;
use crate::base::error::{Error, Refusal};
use crate::base::fault::{Culprit, Fault, FaultPolicy, contain};
use crate::base::ids::ScopeId;
use crate::base::object_id::ObjectId;
use crate::base::rng::Rng;
use crate::base::settings::Settings;
use crate::base::stats::Counts;
use crate::base::time::{Rate, Tick};
use crate::base::watched::Watched;
use crate::base::zones::Zones;
use crate::erased::{Held, Letter, Queue, Records, WORD_BYTES};
use crate::event::catalogue::{Catalogue, Declaration};
use crate::event::envelope::{Envelope, Opened, Origin, Outgoing, Role, Side, is_wrapper, open};
use crate::event::raw::RawEventType;
use crate::event::refused::Refused;
use crate::event::{Event, is_batched};
use crate::tick::calls::HostCall;
use crate::tick::dispatch::Subscriptions;
use crate::tick::dispatch::loops::Loops;
use crate::tick::events::{ObjectCreated, ObjectDestroyed};
use crate::tick::hooks::Hooks;
use crate::tick::meters::Meters;
use crate::tick::objects::Objects;
use crate::tick::scopes::Scopes;
use crate::tick::timers::Timers;
use crate::tick::warnings::{Loss, Warnings};

/// The most faults that one step's report spells out. All are counted.
const MAX_FAULTS_PER_STEP: usize = 64;

pub(crate) struct Core<W> {
    /// The dispatcher must look up from its loop: see the `dispatch` module.
    pub(crate) attention: bool,
    pub(crate) event_stopped: bool,
    /// Destroying an object raises `attention`.
    pub(crate) attends_to_destruction: bool,
    pub(crate) halted: bool,
    pub(crate) queue: Queue,
    /// Published events not yet delivered, here or in the dispatcher.
    pub(crate) queued: u64,
    pub(crate) queue_has_batched: bool,
    /// Set with `queue_has_batched` and with `halted`, so that a batched event's way to its column has one test.
    pub(crate) may_bar_columns: bool,
    pub(crate) max_queue_words: usize,
    pub(crate) subscriptions: Subscriptions<W>,
    pub(crate) objects: Watched<Objects>,
    pub(crate) timers: Watched<Timers>,
    pub(crate) brand: Brand,
    pub(crate) tick: Tick,
    stamp_offset: u64,
    /// The latest that a rollback has gone back from, or zero once a step has begun from there.
    pub(crate) newest_tick: Tick,
    pub(crate) rate: Rate,
    /// The stream of whoever is running: a module's own, or the kernel's.
    pub(crate) rng: Rng,
    pub(crate) seed: Rng,
    pub(crate) catalogue: Catalogue,
    /// The catalogue's run-time types, by index.
    pub(crate) raw_types: HashMap<u32, Declaration>,
    pub(crate) scopes: Scopes<W>,
    pub(crate) loops: Loops,
    pub(crate) warnings: Warnings,
    pub(crate) side: Side,
    /// Where the event that is being delivered came from.
    pub(crate) origin: Origin,
    pub(crate) role: Role,
    /// Somebody may be listening for objects that are created or destroyed.
    pub(crate) announces_objects: bool,
    /// The first step has begun.
    pub(crate) has_begun: bool,
    pub(crate) is_stepping: bool,
    pub(crate) paused: bool,
    pub(crate) meters: Meters,
    pub(crate) zones: Zones,
    /// The fault that halted the kernel, until listeners have been told of it.
    pub(crate) crash: Option<Fault>,
    /// What has been counted since the last step's report.
    pub(crate) counts: Counts,
    pub(crate) faults: Vec<Fault>,
    pub(crate) fault_policy: FaultPolicy,
    /// The callbacks that faults have disabled, which no state can undo.
    pub(crate) disabled: u64,
    pub(crate) services: <Self as Hooks<W>>::Services,
}

impl<W> Core<W> {
    pub(crate) fn new(
        settings: &Settings,
        brand: Brand,
        catalogue: Catalogue,
        services: <Self as Hooks<W>>::Services,
    ) -> Self {
        Self {
            brand,
            attention: false,
            event_stopped: false,
            attends_to_destruction: false,
            halted: false,
            queue: Queue::default(),
            queued: 0,
            queue_has_batched: false,
            may_bar_columns: false,
            max_queue_words: settings.rules.max_queue_bytes / WORD_BYTES,
            subscriptions: Subscriptions::new(),
            objects: Watched::new(Objects::new(settings.rules.max_objects, settings.identity)),
            timers: Watched::new(Timers::new(
                settings.rules.max_timers,
                settings.identity,
                brand,
            )),
            tick: Tick(0),
            stamp_offset: 0,
            newest_tick: Tick(0),
            rate: Rate::new(settings.rules.tick_rate_hz),
            rng: Rng::new(settings.seed).fork_named("kernel", ""),
            seed: Rng::new(settings.seed),
            catalogue,
            raw_types: HashMap::new(),
            scopes: Scopes::new(brand),
            loops: Loops::default(),
            warnings: Warnings::default(),
            side: Side::Server,
            origin: Origin::Local,
            role: Role::None,
            announces_objects: false,
            has_begun: false,
            is_stepping: false,
            paused: false,
            meters: Meters::new(),
            zones: Zones::default(),
            crash: None,
            counts: Counts::default(),
            faults: Vec::new(),
            fault_policy: settings.rules.fault_policy,
            disabled: 0,
            services,
        }
    }

    #[inline(always)]
    pub(crate) fn publish<E: Event>(&mut self, event: E) -> Result<(), Refused<E>> {
        self.publish_in(ScopeId::ROOT, event)
    }

    #[inline(always)]
    pub(crate) fn publish_in<E: Event>(
        &mut self,
        scope: ScopeId,
        event: E,
    ) -> Result<(), Refused<E>> {
        let mut added = Envelope::within(scope.unless_root());
        // Only a wrapper can have a receiver.
        if const { is_wrapper::<E>() } {
            let Opened {
                envelope,
                event: inside,
            } = open(&event);
            if let Some(receiver) = envelope.leaves_for(self.side) {
                if self.is_outbox_full() {
                    return Err(self.refuse(event));
                } else if self.loops.is_hearing(inside) {
                    added.role = self.note_resending(receiver, inside);
                }
            }
        }
        self.enqueue(added, event)
    }

    #[inline(always)]
    fn enqueue<E: Event>(&mut self, added: Envelope<'static>, event: E) -> Result<(), Refused<E>> {
        let mut record = Outgoing::new(event);
        if !self
            .queue
            .push(&mut record.adding(added), self.max_queue_words)
        {
            return Err(self.refuse_with(added, record));
        }
        self.queued += 1;
        if is_batched::<E>() {
            self.queue_has_batched = true;
            self.may_bar_columns = true;
        }
        Ok(())
    }

    /// Publishes one of the kernel's own events, which there is nobody to hand back to.
    #[inline(never)]
    pub(crate) fn announce<E: Event>(&mut self, event: E) {
        self.announce_with(Envelope::NONE, event);
    }

    #[inline(always)]
    pub(crate) fn announce_with<E: Event>(&mut self, added: Envelope<'static>, event: E) {
        if self.enqueue(added, event).is_err() && !self.halted {
            self.warnings.add_loss(E::NAME, Loss::QueueFull);
        }
    }

    #[inline(always)]
    pub(crate) fn publish_raw(
        &mut self,
        scope: ScopeId,
        event_type: RawEventType,
        bytes: &[u8],
    ) -> Result<(), Refusal> {
        let refusal = match event_type.record_for(self.brand, bytes) {
            Ok(record) => {
                let mut record = Letter::raw(Envelope::within(scope.unless_root()), record);
                if self.queue.push(&mut record, self.max_queue_words) {
                    self.queued += 1;
                    return Ok(());
                }
                self.refusal(record.words())
            }
            Err(refusal) => refusal,
        };
        std::hint::cold_path();
        self.counts.publishes_refused += 1;
        Err(refusal)
    }

    #[inline(always)]
    pub(crate) fn refuse<E: Event>(&mut self, event: E) -> Refused<E> {
        self.refuse_with(Envelope::NONE, Outgoing::new(event))
    }

    #[inline(always)]
    fn refuse_with<E: Event>(
        &mut self,
        added: Envelope<'static>,
        mut record: Outgoing<E>,
    ) -> Refused<E> {
        self.counts.publishes_refused += 1;
        let reason = self.refusal(record.adding(added).words());
        let event = record.into_refused();
        Refused { reason, event }
    }

    #[cold]
    pub(crate) fn refusal(&self, words: usize) -> Refusal {
        match words > self.max_queue_words {
            _ if self.max_queue_words == 0 => Refusal::Closed,
            true => Refusal::TooLarge,
            false => Refusal::Full,
        }
    }

    /// Drops a delivered event, whose destructor is the host's code too.
    #[inline(always)]
    pub(crate) fn dispose(&mut self, event: &mut Held<'_>) {
        if event.kind().owns_data()
            && let Err(message) = contain(|| event.clear())
        {
            self.fault(Culprit::event(event.kind().name()), message);
        }
    }

    /// Drops something of the host's, whose destructor may panic.
    pub(crate) fn discard<T>(&mut self, culprit: impl FnOnce() -> Culprit, value: T) {
        if let Err(message) = contain(|| drop(value)) {
            self.fault(culprit(), message);
        }
    }

    /// Applies only to the slots of objects and timers that have never been used.
    pub(crate) fn set_identity(&mut self, identity: u16) {
        self.objects.set_identity(identity);
        self.timers.set_identity(identity);
    }

    /// A step's number that, unlike the tick, no load or rollback takes back.
    pub(crate) fn stamp(&self) -> u64 {
        self.tick.0.wrapping_add(self.stamp_offset)
    }

    /// The tick of a step that has run since the last load or rollback.
    pub(crate) fn tick_of(&self, stamp: u64) -> Tick {
        Tick(stamp.wrapping_sub(self.stamp_offset))
    }

    /// Gives the present tick a stamp that no view or job has had.
    pub(crate) fn renew_stamp(&mut self) {
        self.stamp_offset = self.stamp_offset.wrapping_add(1);
    }

    pub(crate) fn set_tick(&mut self, tick: Tick) {
        self.stamp_offset = self.stamp().wrapping_sub(tick.0);
        self.tick = tick;
    }

    pub(crate) fn create_object(&mut self) -> Result<ObjectId, Error> {
        let created = self.as_call(
            |core| core.objects.create(),
            |_, created| Ok(created.is_ok().then_some(HostCall::CreateObject)),
        );
        let object = created.inspect_err(|_| self.counts.objects_refused += 1)?;
        self.after_creating_object(object);
        if self.announces_objects {
            self.announce(ObjectCreated { object });
        }
        Ok(object)
    }

    pub(crate) fn destroy_object(&mut self, world: &W, object: ObjectId) -> bool {
        self.before_destroying_object(world, object);
        let was_alive = self.as_call(
            |core| core.objects.destroy(object),
            |_, was_alive| Ok(was_alive.then_some(HostCall::DestroyObject(object))),
        );
        self.attention |= self.attends_to_destruction;
        if self.announces_objects && was_alive {
            self.announce(ObjectDestroyed { object });
        }
        was_alive
    }

    /// Reports a fault and applies the policy. Returns whether the culprit is to be disabled.
    #[cold]
    #[inline(never)]
    pub(crate) fn fault(&mut self, culprit: Culprit, message: String) -> bool {
        if self.fault_policy == FaultPolicy::Halt && self.max_queue_words > 0 {
            let (tick, culprit, message) = (self.tick, culprit.clone(), message.clone());
            self.crash = Some(Fault {
                tick,
                culprit,
                message,
                blackbox: Vec::new(),
            });
        }
        let is_callback = matches!(
            culprit,
            Culprit::Listener { .. }
                | Culprit::Timer { .. }
                | Culprit::Module { .. }
                | Culprit::Command { .. }
        );
        self.disabled += u64::from(is_callback && self.fault_policy == FaultPolicy::Disable);
        self.report(culprit, message);
        if self.fault_policy == FaultPolicy::Halt {
            // A queue with no room refuses every event, so `publish` need not test `halted`.
            self.max_queue_words = 0;
            self.may_bar_columns = true;
            self.halted = true;
            self.attention = true;
        }
        self.fault_policy == FaultPolicy::Disable
    }

    /// Reports a fault that needs no policy, because nothing has been harmed.
    pub(crate) fn report(&mut self, culprit: Culprit, message: String) {
        self.counts.faults += 1;
        if self.faults.len() < MAX_FAULTS_PER_STEP {
            let tick = self.tick;
            self.faults.push(Fault {
                tick,
                culprit,
                message,
                blackbox: Vec::new(),
            });
        }
    }
}
