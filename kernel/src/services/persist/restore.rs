//! From sections to a kernel. Everything is read and checked before anything changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::sections::Install;
use super::{Save, Section, Snapshot, name};
use crate::base::codec::bytes::{Cursor, Damage, whole};
use crate::base::codec::purpose::Purpose;
use crate::base::error::Error;
use crate::base::fault::{Culprit, contain};
use crate::base::ids::ScopeId;
use crate::base::rng::Rng;
use crate::base::time::Tick;
use crate::erased::WORD_BYTES;
use crate::event::catalogue::{AnyEvent, Decoded};
use crate::event::envelope::Side;
use crate::event::stored::{
    EventReader, Library, NOT_REGISTERED, StoredEnvelope, keep_turn, queue_of,
};
use crate::kernel::Kernel;
use crate::services::content::cvars::CvarValue;
use crate::services::content::handlers::{LoadedInstances, LoadedTables};
use crate::services::content::registry::Index;
use crate::services::events::{LoadingStarted, Restored, SaveStarted};
use crate::services::threads::client_ids::StoredRun;
use crate::services::threads::notice::Roster;
use crate::services::threads::requests::stored::LoadedRequests;
use crate::services::threads::workers::LoadedWorker;
use crate::tick::context::Context;
use crate::tick::dispatch::{Dispatcher, Waiting};
use crate::tick::events::ScopeNeeded;
use crate::tick::objects::StoredObjects;
use crate::tick::timers::LoadedTimers;
use crate::tick::timers::clocks::Clock;

/// Leaves room to count on for ever.
const MAX_TICK: Tick = Tick(1 << 62);

/// The seed, the kernel's stream, and the modules' by name.
pub(crate) type Streams = (Rng, Rng, Vec<(Arc<str>, Rng)>);

/// State that has been read. A journal's patch has only some of it.
struct Loaded<W> {
    scopes: Vec<(Arc<str>, String, bool)>,
    waiting: Waiting,
    events: Vec<(StoredEnvelope, Decoded)>,
    requests: Option<LoadedRequests>,
    workers: Option<Vec<LoadedWorker>>,
    /// With whether a fault has halted the kernel, and how many callbacks faults have disabled.
    roster: Option<(Side, Roster, bool, u64)>,
    /// `None` in a journal.
    run: Option<StoredRun>,
    step: Option<(Tick, bool, bool)>,
    random: Option<Streams>,
    clocks: Option<Vec<Clock>>,
    cvars: Option<Vec<(String, CvarValue)>>,
    lost_cvars: Vec<String>,
    timers: Option<LoadedTimers>,
    objects: Option<StoredObjects>,
    tables: Option<LoadedTables>,
    instances: Option<LoadedInstances>,
    data: Option<Arc<Index>>,
    /// By the names of their sections.
    world: Vec<(String, Install<W>)>,
}

/// The sections that have yet to be read.
struct Unread<'a> {
    sections: BTreeMap<&'a str, &'a Section>,
    is_whole: bool,
}

impl Unread<'_> {
    fn read<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Cursor<'_>) -> Result<T, Damage>,
    ) -> Result<Option<T>, Damage> {
        let Some(section) = self.sections.remove(name) else {
            return if self.is_whole {
                Err(Damage::from("it is missing").of("section", name))
            } else {
                Ok(None)
            };
        };
        let mut cursor = Cursor::new(&section.bytes.0);
        (Damage::catch(|| read(&mut cursor))
            .and_then(|value| cursor.finish().map(|()| Some(value))))
        .map_err(|damage| damage.of("section", name))
    }

    /// For a section that is left out when it would be empty.
    fn optional<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Cursor<'_>) -> Result<T, Damage>,
    ) -> Result<Option<T>, Damage> {
        if self.sections.contains_key(name) {
            self.read(name, read)
        } else {
            Ok(None)
        }
    }

    fn plain<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, Damage> {
        self.read(name, |cursor| cursor.take())
    }
}

impl<W: 'static> Kernel<W> {
    /// Goes on from a save, in this kernel or in one that a later run has set up like it.
    ///
    /// 1. Reads and checks everything. Clocks, timer kinds, events, variables, modules, workers and
    ///    sections are matched by name, and stored handles of objects and timers stay valid.
    /// 2. Delivers [`ScopeNeeded`] for each saved scope that is not open, for the host to open it.
    ///    Scopes are matched by path, and others stay as they are.
    /// 3. Ends the present timers, with their cleanups, and drops the present events, requests and
    ///    workers' results.
    /// 4. Puts the saved state in their place, with every object dirty, and delivers [`Restored`].
    ///    Open requests go to their workers again, or end as cancelled if there is no such worker.
    ///
    /// Other sides are not taken back. Once an outbox or a tap has been opened, what was sent and still waits is
    /// delivered first, what was received and still waits is kept, and nothing that this kernel stored leaves again.
    ///
    /// **Blocks** until the lockstep jobs in flight are done.
    ///
    /// # Errors
    /// [`Error::CannotLoad`], naming what does not fit this build; [`Error::ShutDown`]. Nothing has
    /// then changed, except by the listeners of `ScopeNeeded`, unless a cleanup ended a scope that they
    /// do not open again, or a panic has halted the kernel. A halted kernel loads nothing: load into a new one.
    pub fn load(&mut self, world: &mut W, save: &Save) -> Result<(), Error> {
        self.put_back(world, &save.0, &Snapshot::default(), Purpose::Save)
    }

    /// Rolls back to a snapshot. It differs from [`load`](Self::load) in that scopes which the
    /// snapshot lacks are ended, and that other timers vanish without their cleanups, as if they had
    /// never been.
    ///
    /// # Errors
    /// As there.
    pub fn restore(&mut self, world: &mut W, snapshot: &Snapshot) -> Result<(), Error> {
        self.put_back(world, &snapshot.sections, snapshot, Purpose::Snapshot)?;
        #[cfg(feature = "tables")]
        self.sources.adopted.clone_from(&snapshot.files);
        Ok(())
    }

    pub(crate) fn put_back(
        &mut self,
        world: &mut W,
        sections: &[Section],
        copies: &Snapshot,
        purpose: Purpose,
    ) -> Result<(), Error> {
        if self.core.halted && purpose != Purpose::Journal {
            return Err(Error::ShutDown);
        }
        let loaded = match self.read_sections(sections, copies, purpose) {
            // A scope's listeners register their events.
            Err(Damage(cause)) if cause.ends_with(NOT_REGISTERED) => {
                let scopes = sections.iter().find(|section| section.name == name::SCOPES);
                let scopes = scopes.and_then(|section| whole::<Vec<_>>(&section.bytes.0).ok());
                self.ask_for_scopes(world, &scopes.unwrap_or_default());
                self.read_sections(sections, copies, purpose)
            }
            read => read,
        };
        let loaded = loaded.map_err(Error::cannot_load)?;
        if (loaded.roster.as_ref()).is_some_and(|&(.., disabled)| disabled != self.core.disabled) {
            return Err(Error::cannot_load("a fault that disabled a callback lies between; replay up to there with a new kernel".into()));
        }
        self.before_lending(world);
        let halted = (loaded.roster.as_ref()).map_or(self.core.halted, |&(.., halted, _)| halted);
        self.set_halted(false);
        self.workers.wait_for_lockstep();
        self.dispatcher.renew_endings();
        let mut scopes = self
            .match_scopes(world, &loaded, purpose)
            .map_err(Error::cannot_load)?;
        if purpose == Purpose::Save {
            self.end_all_timers(world);
        }
        let has_sent = purpose != Purpose::Journal
            && (self.dispatcher).send_waiting(&mut Context::new(world, &mut self.core));
        if purpose == Purpose::Save || has_sent {
            // A cleanup or a listener may have ended one.
            scopes = self
                .match_scopes(world, &loaded, purpose)
                .map_err(Error::cannot_load)?;
        }
        self.core.feed_tap_before_replacing(world);
        self.install(world, loaded, &scopes, purpose);
        self.set_halted(halted || self.core.halted);
        self.close_if_halted();
        self.check_running(purpose).map_err(Error::cannot_load)
    }

    /// A listener, a clean-up or a destructor may have panicked. A replay repeats that too.
    fn check_running(&self, purpose: Purpose) -> Result<(), Damage> {
        match &self.core.crash {
            Some(fault) if purpose != Purpose::Journal => {
                Err(Damage(format!("the kernel has halted, since {fault}")))
            }
            _ => Ok(()),
        }
    }

    fn ask_for_scopes(&mut self, world: &mut W, scopes: &[(Arc<str>, String, bool)]) {
        for (path, audience, _) in scopes {
            if self.core.scopes.find(path, audience).is_none() {
                self.before_lending(world);
                let (cx, needed) = (&mut Context::new(world, &mut self.core), || ScopeNeeded {
                    path: path.clone(),
                });
                (self.dispatcher).deliver_if_heard(cx, Default::default(), needed);
            }
        }
    }

    /// A replay may go back to before a halt.
    fn set_halted(&mut self, halted: bool) {
        let max_queue_bytes = if halted {
            0
        } else {
            self.rules.max_queue_bytes
        };
        (self.core.halted, self.core.max_queue_words) = (halted, max_queue_bytes / WORD_BYTES);
    }

    fn read_sections(
        &mut self,
        sections: &[Section],
        copies: &Snapshot,
        purpose: Purpose,
    ) -> Result<Loaded<W>, Damage> {
        let is_replay = purpose == Purpose::Journal;
        let sections =
            BTreeMap::from_iter(sections.iter().map(|section| (&*section.name, section)));
        let is_whole = !is_replay || sections.contains_key(name::OBJECTS);
        let mut unread = Unread { sections, is_whole };
        let world = match is_whole {
            true => self.read_world(&mut unread)?,
            false => Vec::new(),
        };
        let library = &mut Library {
            payload_copies: &copies.payload_copies,
            event_copies: &copies.event_copies,
            ..self.keeper.library()
        };
        let tables = unread.optional(name::TABLES, |cursor| self.core.read_tables(cursor))?;
        let instances = unread.optional(name::HANDLERS, |cursor| {
            self.core.read_instances(cursor, library)
        })?;
        let instances =
            instances.or_else(|| (is_whole || tables.is_some()).then(LoadedInstances::default));
        self.dispatcher.apply_edits(&mut self.core);
        let (core, catalogue) = (&self.core, &self.core.catalogue);
        let data = unread
            .optional(name::DATA, |cursor| {
                core.services.data.read(cursor, library)
            })?
            .or(copies.data.clone());
        // In the order of writing, since they share the snapshot's copies.
        let events = unread.read(name::EVENTS, |cursor| {
            Ok((
                cursor.take()?,
                EventReader::default()
                    .read_list(cursor, catalogue, library)?
                    .map(keep_turn)
                    .collect(),
            ))
        })?;
        let (waiting, mut events): (_, Vec<(_, Decoded)>) = events.unwrap_or_default();
        // Outside a replay, the end of that save or load will not be told again.
        let is_a_start = |event: AnyEvent<'_>| {
            event.get::<SaveStarted>().is_some()
                || purpose == Purpose::Save && event.get::<LoadingStarted>().is_some()
        };
        events.retain(|(_, event)| is_replay || !is_a_start(event.event()));
        let run: Option<StoredRun> = unread.optional(name::RUN, |cursor| cursor.take())?;
        let run = (!is_replay).then(|| run.unwrap_or_default());
        if run.is_some_and(|run| core.services.outbound.run.has_made(run)) {
            (events.iter_mut()).for_each(|(envelope, _)| envelope.keep_from_network(core.side));
        }
        let requests = unread.read(name::REQUESTS, |cursor| {
            LoadedRequests::read(cursor, catalogue, library)
        })?;
        let (workers, roster) = match is_replay {
            true => (None, unread.plain(name::ROSTER)?),
            false => (
                unread.read(name::WORKERS, |cursor| {
                    self.workers.read(cursor, catalogue, library)
                })?,
                None,
            ),
        };
        let clocks: Option<Vec<Clock>> = unread.read(name::CLOCKS, |cursor| {
            core.timers.read_clocks(cursor, library)
        })?;
        let cvars = unread.read(name::CVARS, |cursor| core.services.cvars.read(cursor))?;
        let (cvars, lost_cvars) = cvars.unzip();
        let loaded = Loaded {
            scopes: unread.plain(name::SCOPES)?.unwrap_or_default(),
            step: unread.plain(name::STEP)?,
            random: unread.plain(name::RANDOM)?,
            timers: unread.read(name::TIMERS, |cursor| {
                (core.timers).read(
                    cursor,
                    purpose,
                    clocks.as_deref().unwrap_or_default(),
                    library,
                )
            })?,
            objects: unread.read(name::OBJECTS, |cursor| core.objects.check(cursor.take()?))?,
            waiting,
            events,
            requests,
            workers,
            roster,
            run,
            clocks,
            cvars,
            lost_cvars: lost_cvars.unwrap_or_default(),
            tables,
            instances,
            data,
            world,
        };
        match unread
            .sections
            .into_keys()
            .find(|&name| !library.obsolete.contains(name))
        {
            Some(name) => Err(Damage::from("this build has none of that name").of("section", name)),
            None if loaded.step.is_some_and(|(tick, ..)| tick > MAX_TICK) => {
                Err("the tick is out of range".into())
            }
            None => Ok(loaded),
        }
    }

    fn read_world(&self, unread: &mut Unread<'_>) -> Result<Vec<(String, Install<W>)>, Damage> {
        let each = self.keeper.sections.iter().map(|own| {
            let install = Damage::catch(|| match unread.sections.remove(&*own.name) {
                None => own.field.decode(None),
                Some(stored) => {
                    (self
                        .keeper
                        .migrations
                        .plan(&own.name, &stored.shape, own.shape()))
                    .and_then(|upgrade| own.field.decode(Some(&upgrade.apply(&stored.bytes.0)?)))
                }
            });
            Ok((
                own.name.clone(),
                install.map_err(|damage| damage.of("section", &own.name))?,
            ))
        });
        each.collect()
    }

    /// Returns this kernel's scope for each of the table's, with the root first.
    fn match_scopes(
        &mut self,
        world: &mut W,
        loaded: &Loaded<W>,
        purpose: Purpose,
    ) -> Result<Vec<ScopeId>, Damage> {
        let owners = BTreeSet::from_iter(
            (loaded
                .events
                .iter()
                .filter_map(|(envelope, _)| envelope.scope))
            .chain(loaded.requests.iter().flat_map(LoadedRequests::scopes))
            .chain(loaded.timers.iter().flat_map(LoadedTimers::scopes)),
        );
        self.ask_for_scopes(world, &loaded.scopes);
        self.check_running(purpose)?;
        let (cx, dispatcher) = (
            &mut Context::new(world, &mut self.core),
            &mut self.dispatcher,
        );
        let mut scopes = vec![ScopeId::ROOT];
        for (place, (path, audience, _)) in (1..).zip(&loaded.scopes) {
            match cx.core.scopes.find(path, audience) {
                None if purpose != Purpose::Save || owners.contains(&place) => {
                    return Err(Damage::from(
                        "it is not open, and no listener of `scope.needed` opened it",
                    )
                    .of("scope", path));
                }
                found => scopes.push(found.unwrap_or(ScopeId::NONE)),
            }
        }
        if purpose != Purpose::Save {
            if loaded.timers.is_some() {
                cx.core.disown_timers();
            }
            let wanted = BTreeSet::from_iter(&scopes);
            let open = cx.core.scopes.table().places.into_keys();
            open.filter(|scope| !wanted.contains(scope))
                .for_each(|scope| _ = cx.end_scope(scope));
            // Not `attend`: the cleanups of the timers that the host has cancelled wait for the step.
            dispatcher.end_doomed_scopes(cx);
        }
        Ok(scopes)
    }

    fn install(&mut self, world: &mut W, loaded: Loaded<W>, scopes: &[ScopeId], purpose: Purpose) {
        let (core, is_whole) = (&mut self.core, loaded.objects.is_some());
        let mut received = Default::default();
        if let Some(run) = loaded.run {
            core.services.outbound.run.inherit(run);
            received = self.dispatcher.take_received(core);
            self.dispatcher.abandon_queued(core);
        }
        for (&scope, (.., is_loading)) in scopes[1..].iter().zip(loaded.scopes) {
            core.scopes.set_loading(scope, is_loading);
        }
        if let Some((tick, has_begun, paused)) = loaded.step {
            core.set_tick(tick);
            (self.has_begun, core.paused) = (has_begun, paused);
        }
        if let Some((seed, rng, streams)) = loaded.random {
            self.modules.set_streams(&seed, streams);
            (core.seed, core.rng) = (seed, rng);
        }
        if let Some((side, roster, ..)) = loaded.roster {
            (core.side, core.services.roster) = (side, roster);
        }
        core.scopes.reorder(&scopes[1..]);
        loaded
            .clocks
            .into_iter()
            .for_each(|clocks| core.timers.install_clocks(clocks, purpose));
        if let Some(index) = loaded.data {
            let old = core.services.data.install(index);
            core.discard(
                || Culprit::Section {
                    name: name::DATA.into(),
                },
                old,
            );
        }
        (loaded.instances.into_iter().zip([loaded.tables]))
            .for_each(|(instances, tables)| core.install_handlers(tables, instances));
        (loaded.cvars.into_iter()).for_each(|values| core.services.cvars.install(values));
        loaded
            .timers
            .into_iter()
            .for_each(|timers| core.install_timers(timers, scopes));
        loaded
            .objects
            .into_iter()
            .for_each(|objects| core.objects.install(&objects));
        let events = loaded.events.len() as u64;
        (self.dispatcher).replace_undelivered(
            core,
            queue_of(loaded.events, scopes),
            events,
            loaded.waiting,
        );
        Dispatcher::requeue(core, received);
        let reissue = loaded
            .workers
            .map(|workers| self.workers.install(core, workers));
        (loaded.requests.into_iter())
            .for_each(|requests| core.install_requests(requests, scopes, reissue.as_ref()));
        for (name, install) in loaded.world {
            // It drops the old value, by the host's code.
            if let Err(message) = contain(|| install(world)) {
                core.fault(Culprit::Section { name: name.into() }, message);
            }
        }
        core.attention = true;
        if is_whole {
            core.services.views_are_outdated = true;
            core.services.tapping.start_afresh();
            let (is_from_a_save, lost_cvars) = (purpose == Purpose::Save, loaded.lost_cvars);
            let restored = || Restored {
                is_from_a_save,
                lost_cvars,
            };
            (self.dispatcher).deliver_if_heard(
                &mut Context::new(world, core),
                Default::default(),
                restored,
            );
            core.timers.free_doomed();
        }
    }

    /// Starts afresh, as for a new game: ends all timers, with their cleanups; destroys all objects;
    /// drops the undelivered events, the requests, the handlers' instances and the workers' results; and sets the tick, the
    /// clocks and the random streams back to their beginnings.
    ///
    /// Listeners, scopes, tables and variables stay, old handles stay spent, and the world is the host's to
    /// clear. **Blocks** until the lockstep jobs in flight are done. A halted kernel stays as it is.
    pub fn reset(&mut self, world: &mut W) {
        if self.core.halted {
            return;
        }
        self.before_lending(world);
        self.workers.wait_for_lockstep();
        self.end_all_timers(world);
        (self.dispatcher).send_waiting(&mut Context::new(world, &mut self.core));
        self.core.feed_tap_before_replacing(world);
        let core = &mut self.core;
        let received = self.dispatcher.take_received(core);
        self.dispatcher.abandon_queued(core);
        self.dispatcher
            .replace_undelivered(core, Default::default(), 0, Waiting::default());
        Dispatcher::requeue(core, received);
        self.workers.install(core, Vec::new());
        core.drop_requests();
        core.forget_instances();
        core.objects.destroy_all();
        core.services.views_are_outdated = true;
        core.services.tapping.start_afresh();
        core.timers.restart_clocks();
        core.set_tick(Tick(0));
        core.rng = core.seed.fork_named("kernel", "");
        self.modules.set_streams(&core.seed, Vec::new());
        self.close_if_halted();
    }

    /// No cleanup can schedule another meanwhile.
    pub(crate) fn end_all_timers(&mut self, world: &mut W) {
        let cx = &mut Context::new(world, &mut self.core);
        let limit = cx.core.timers.set_limit(0);
        cx.core
            .end_timers(cx.core.timers.all(), crate::tick::timers::EndReason::Reset);
        self.dispatcher.renew_endings();
        self.dispatcher.attend(cx);
        cx.core.timers.set_limit(limit);
    }
}
