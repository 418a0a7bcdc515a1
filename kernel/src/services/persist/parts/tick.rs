//! The tick's own parts of the state.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Extent, InstallTarget, StatePart};
use crate::base::codec::bytes::{StateError, put};
use crate::base::codec::purpose::Purpose;
use crate::base::rng::Rng;
use crate::base::time::Tick;
use crate::event::stored::ScopeRow;
use crate::services::persist::capture::Capture;
use crate::services::persist::draft::EncodeLater;
use crate::services::persist::listener_order::{ListenerName, ListenerOrder};
use crate::services::persist::reading::SectionReader;
use crate::services::persist::{KernelState, name};
use crate::tick::objects::ObjectsCopy;
use crate::tick::timers::LoadedTimers;
use crate::tick::timers::clocks::Clock;
use std::sync::Arc;

/// Leaves room to count on for ever.
const MAX_TICK: Tick = Tick(1 << 62);

/// The seed, the kernel's stream, and the modules' by name.
pub(crate) type Streams = (Rng, Rng, Vec<(Arc<str>, Rng)>);

pub(in crate::services::persist) struct ScopesPart(pub(in crate::services::persist) Vec<ScopeRow>);

impl<W: 'static> StatePart<W> for ScopesPart {
    const EXTENT: Extent = Extent::Events;

    fn write(
        _: &mut KernelState<'_, W>,
        _: &W,
        capture: &mut Capture<'_>,
    ) -> Result<(), StateError> {
        capture.sections.put(name::SCOPES, &capture.scopes.rows)
    }

    fn read(reading: &mut SectionReader<'_, W>) -> Result<Option<Self>, StateError> {
        Ok(reading.sections.plain(name::SCOPES)?.map(Self))
    }

    fn install(self, state: &mut KernelState<'_, W>, target: &mut InstallTarget<'_, W>) {
        let scopes = target.scopes[1..].iter().zip(self.0);
        (state.core.scopes).arrange(scopes.map(|(&scope, (.., is_loading))| (scope, is_loading)));
    }

    fn take_mark(state: &mut KernelState<'_, W>) -> Option<Extent> {
        // A replay opens and ends scopes by the host's callbacks, which may change anything.
        (state.core.unwatched().scopes.by_path.take_mark()).then_some(Extent::All)
    }
}

/// The order of the listeners, which are themselves code.
pub(in crate::services::persist) enum ListenersPart {
    Copied(Arc<ListenerOrder>),
    Stored(Vec<ListenerName>),
}

impl<W: 'static> StatePart<W> for ListenersPart {
    const EXTENT: Extent = Extent::All;

    fn write(
        state: &mut KernelState<'_, W>,
        _: &W,
        capture: &mut Capture<'_>,
    ) -> Result<(), StateError> {
        let mut order = || state.dispatcher.listener_order(state.core.unwatched());
        if capture.purpose == Purpose::Snapshot {
            capture.snapshot.listener_order = Some(order());
        }
        match capture.purpose.is_for_a_file().then(|| order().names()) {
            Some(names) if !names.is_empty() => capture.sections.put(name::LISTENERS, &names),
            _ => Ok(()),
        }
    }

    fn read(reading: &mut SectionReader<'_, W>) -> Result<Option<Self>, StateError> {
        let stored = (reading.sections).optional(name::LISTENERS, |cursor| cursor.take())?;
        let copied = reading.copies.listener_order.clone();
        Ok(copied.map(Self::Copied).or(stored.map(Self::Stored)))
    }

    fn install(self, state: &mut KernelState<'_, W>, _: &mut InstallTarget<'_, W>) {
        match self {
            Self::Copied(order) => state.dispatcher.reseat(state.core, &order),
            Self::Stored(names) => state.dispatcher.reseat_by_names(state.core, &names),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(in crate::services::persist) struct StepPart {
    tick: Tick,
    has_begun: bool,
    paused: bool,
}

impl<W: 'static> StatePart<W> for StepPart {
    const EXTENT: Extent = Extent::Small;

    fn write(
        state: &mut KernelState<'_, W>,
        _: &W,
        capture: &mut Capture<'_>,
    ) -> Result<(), StateError> {
        let step = Self {
            tick: state.core.tick,
            has_begun: state.core.has_begun,
            paused: state.core.paused,
        };
        capture.sections.put(name::STEP, &step)
    }

    fn read(reading: &mut SectionReader<'_, W>) -> Result<Option<Self>, StateError> {
        match reading.sections.plain::<Self>(name::STEP)? {
            Some(step) if step.tick > MAX_TICK => Err("the tick is out of range".into()),
            step => Ok(step),
        }
    }

    fn install(self, state: &mut KernelState<'_, W>, _: &mut InstallTarget<'_, W>) {
        state.core.set_tick(self.tick);
        state.core.newest_tick = Tick(0);
        state.core.has_begun = self.has_begun;
        state.core.paused = self.paused;
    }

    fn reset(state: &mut KernelState<'_, W>) {
        state.core.set_tick(Tick(0));
        state.core.newest_tick = Tick(0);
    }

    fn take_mark(state: &mut KernelState<'_, W>) -> Option<Extent> {
        // The core's own mark stands for all that is always small.
        state.core.take_mark().then_some(Extent::Small)
    }
}

pub(in crate::services::persist) struct RandomPart(Streams);

impl<W: 'static> StatePart<W> for RandomPart {
    const EXTENT: Extent = Extent::Small;

    fn write(
        state: &mut KernelState<'_, W>,
        _: &W,
        capture: &mut Capture<'_>,
    ) -> Result<(), StateError> {
        let core = &**state.core;
        let modules = capture.lens.streams(&core.seed, state.modules.streams());
        capture
            .sections
            .put(name::RANDOM, &(&core.seed, &core.rng, modules))
    }

    fn read(reading: &mut SectionReader<'_, W>) -> Result<Option<Self>, StateError> {
        Ok(reading.sections.plain(name::RANDOM)?.map(Self))
    }

    fn install(self, state: &mut KernelState<'_, W>, _: &mut InstallTarget<'_, W>) {
        let (seed, rng, modules) = self.0;
        state.modules.set_streams(&seed, modules);
        state.core.seed = seed;
        state.core.rng = rng;
    }

    fn reset(state: &mut KernelState<'_, W>) {
        state.core.rng = state.core.seed.fork_named("kernel", "");
        state.modules.set_streams(&state.core.seed, Vec::new());
    }

    fn take_mark(state: &mut KernelState<'_, W>) -> Option<Extent> {
        state.modules.take_mark().then_some(Extent::Small)
    }
}

pub(in crate::services::persist) struct TimePart {
    clocks: Vec<Clock>,
    pub(in crate::services::persist) timers: Option<LoadedTimers>,
}

impl<W: 'static> StatePart<W> for TimePart {
    const EXTENT: Extent = Extent::Small;

    fn write(
        state: &mut KernelState<'_, W>,
        _: &W,
        capture: &mut Capture<'_>,
    ) -> Result<(), StateError> {
        let timers = &state.core.timers;
        let clocks = timers.stored_clocks();
        let places = capture.lens.clocks(&clocks);
        let shown = Vec::from_iter(places.iter().map(|&place| &clocks[place]));
        capture.sections.put(name::CLOCKS, &shown)?;
        if capture.extent < Extent::Timers {
            return Ok(());
        }
        if capture.purpose == Purpose::Snapshot {
            capture.snapshot.timers = Some(timers.copy(state.core.scopes.table())?);
            return Ok(());
        }
        if capture.drafting.is_some() {
            let (purpose, scopes) = (capture.purpose, state.core.scopes.table());
            let encode: EncodeLater = Box::new(move |mirror, values, bytes| {
                let timers = &mirror.timers.timers;
                timers.write(purpose, (&scopes, &places), &mut Vec::new(), values, bytes)
            });
            return capture.sections.add_later(name::TIMERS, "", encode);
        }
        capture.sections.add(name::TIMERS, &mut |values, bytes| {
            timers.write(
                capture.purpose,
                (&capture.scopes, &places),
                &mut Vec::new(),
                values,
                bytes,
            )
        })
    }

    fn read(reading: &mut SectionReader<'_, W>) -> Result<Option<Self>, StateError> {
        let (own, aids) = (&reading.core.timers, &mut reading.aids);
        let clocks =
            (reading.sections).read(name::CLOCKS, |cursor| own.read_clocks(cursor, aids))?;
        let Some(clocks) = clocks else {
            return Ok(None);
        };
        let timers = match &reading.copies.timers {
            Some(copy) => Some(
                StateError::catch(|| own.read_copy(copy, &clocks, aids))
                    .map_err(|error| error.of("section", name::TIMERS))?,
            ),
            None => reading.sections.read(name::TIMERS, |cursor| {
                own.read(cursor, reading.purpose, &clocks, aids)
            })?,
        };
        Ok(Some(Self { clocks, timers }))
    }

    fn add_owners(&self, owners: &mut BTreeSet<u32>) {
        owners.extend(self.timers.iter().flat_map(LoadedTimers::scopes));
    }

    fn install(self, state: &mut KernelState<'_, W>, target: &mut InstallTarget<'_, W>) {
        state
            .core
            .timers
            .install_clocks(self.clocks, target.purpose);
        if let Some(timers) = self.timers {
            state.core.install_timers(timers, target.scopes);
        }
    }

    fn reset(state: &mut KernelState<'_, W>) {
        state.core.timers.restart_clocks();
    }

    fn take_mark(state: &mut KernelState<'_, W>) -> Option<Extent> {
        (state.core.unwatched().timers.take_mark()).then_some(Extent::Timers)
    }
}

pub(in crate::services::persist) struct ObjectsPart(Arc<ObjectsCopy>);

impl<W: 'static> StatePart<W> for ObjectsPart {
    const EXTENT: Extent = Extent::All;

    fn write(
        state: &mut KernelState<'_, W>,
        _: &W,
        capture: &mut Capture<'_>,
    ) -> Result<(), StateError> {
        if capture.drafting.is_some() {
            let encode: EncodeLater =
                Box::new(|mirror, _, bytes| put(&mirror.objects.stored(), bytes));
            return capture.sections.add_later(name::OBJECTS, "", encode);
        }
        if capture.purpose == Purpose::Snapshot {
            capture.snapshot.objects = Some(state.core.objects.copy().into());
            return Ok(());
        }
        (capture.sections).put(name::OBJECTS, &state.core.objects.stored())
    }

    fn read(reading: &mut SectionReader<'_, W>) -> Result<Option<Self>, StateError> {
        let objects = &reading.core.objects;
        if let Some(copy) = &reading.copies.objects {
            (objects.check_size(copy)).map_err(|error| error.of("section", name::OBJECTS))?;
            return Ok(Some(Self(copy.clone())));
        }
        (reading.sections).read(name::OBJECTS, |cursor| {
            Ok(Self(objects.check(cursor.take()?)?.into()))
        })
    }

    fn install(self, state: &mut KernelState<'_, W>, _: &mut InstallTarget<'_, W>) {
        state.core.objects.install(&self.0);
        state.core.services.forget_shown_objects();
    }

    fn reset(state: &mut KernelState<'_, W>) {
        state.core.objects.destroy_all();
        state.core.services.forget_shown_objects();
    }

    fn take_mark(state: &mut KernelState<'_, W>) -> Option<Extent> {
        (state.core.unwatched().objects.take_mark()).then_some(Extent::All)
    }
}
