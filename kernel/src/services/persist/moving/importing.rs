//! Making an object of an exported one. Its bytes are not trusted.

use std::collections::HashMap;

use super::ExportedObject;
use super::columns::GiveValue;
use crate::base::codec::Layout;
use crate::base::codec::bytes::StateError;
use crate::base::codec::evolution::map_handles;
use crate::base::error::Error;
use crate::base::object_id::ObjectId;
use crate::tick::core::Core;
use crate::tick::objects::DirtyMask;
use crate::tick::timers::{EndReason, ExportedTimer, TimerId};

/// What becomes of the handles that are neither the object's nor those of its timers.
pub(crate) enum OtherHandles<'a> {
    /// The two kernels' identities tell them apart.
    Kept,
    /// Those of timers become null.
    Mapped(&'a mut dyn FnMut(ObjectId) -> ObjectId),
}

/// Values and payloads in this build's shapes.
#[derive(Default)]
struct Contents<'a> {
    /// Each with the place of its section.
    values: Vec<(usize, Vec<u8>)>,
    timers: Vec<(&'a ExportedTimer, Vec<u8>)>,
}

impl<W> Core<W> {
    pub(crate) fn import_object(
        &mut self,
        world: &mut W,
        exported: &ExportedObject,
        others: OtherHandles<'_>,
    ) -> Result<ObjectId, Error> {
        if self.halted {
            return Err(Error::ShutDown);
        }
        let contents = self
            .upgrade_contents(exported)
            .map_err(Error::cannot_load)?;
        self.timers.check_room_for(contents.timers.len())?;
        let (object, mut started) = (self.create_object()?, Vec::new());
        let handles = [exported.former, object];
        match StateError::catch(|| self.revive_contents(contents, handles, others, &mut started)) {
            Ok(values) => {
                values.into_iter().for_each(|give| give(world, object));
                self.objects.unwatched().mark(object, DirtyMask::ALL);
                Ok(object)
            }
            Err(error) => {
                self.end_timers(started, EndReason::Cancelled);
                self.destroy_object(world, object);
                Err(Error::cannot_load(error))
            }
        }
    }

    fn upgrade_contents<'a>(
        &self,
        exported: &'a ExportedObject,
    ) -> Result<Contents<'a>, StateError> {
        let (moving, mut contents) = (&self.services.moving, Contents::default());
        let upgrade = |name: &str, shape: &str, bytes: &[u8], layout: Option<&Layout>| {
            let Some(layout) = layout else {
                let is_obsolete = moving.obsolete.contains(name);
                return (is_obsolete.then_some(None))
                    .ok_or("this kernel has none of that name".into());
            };
            let bytes = moving.migrations.plan(name, shape, layout)?.apply(bytes)?;
            layout.read_back(&bytes).map(|()| Some(bytes.into_owned()))
        };
        for value in &exported.values {
            let name = &*value.section;
            let place =
                (moving.sections.iter()).position(|section| section.layout().name() == name);
            let layout = place.map(|place| moving.sections[place].layout());
            let bytes = upgrade(name, &value.shape, &value.bytes.0, layout);
            (contents.values).extend(place.zip(bytes.map_err(|error| error.of("column", name))?));
        }
        for timer in &exported.timers {
            let layout = self.timers.layout_of_kind(&timer.kind);
            let payload = upgrade(&timer.kind, &timer.shape, &timer.payload.0, layout)
                .map_err(|error| error.of("persistent timer kind", &timer.kind))?;
            (contents.timers).extend(payload.map(|payload| (timer, payload)));
        }
        Ok(contents)
    }

    /// Starts the timers, and reads the values. A payload may hold the handle of a later timer, so each is written twice.
    fn revive_contents(
        &mut self,
        mut contents: Contents<'_>,
        [former, object]: [ObjectId; 2],
        mut others: OtherHandles<'_>,
        started: &mut Vec<TimerId>,
    ) -> Result<Vec<GiveValue<W>>, StateError> {
        self.map_contents::<ObjectId>(&mut contents, &mut |bits| {
            let mapped = match (ObjectId::from_bits(bits), &mut others) {
                (ObjectId::NULL, _) => ObjectId::NULL,
                (held, _) if held == former => object,
                (held, OtherHandles::Kept) => held,
                (held, OtherHandles::Mapped(map)) => map(held),
            };
            mapped.to_bits()
        })?;
        let mut timers = HashMap::new();
        for (timer, payload) in &contents.timers {
            let id = self.import_timer(timer, payload)?;
            started.push(id);
            timers.insert(timer.id.to_bits(), id.to_bits());
        }
        self.map_contents::<TimerId>(&mut contents, &mut |bits| {
            timers.get(&bits).copied().unwrap_or(match others {
                OtherHandles::Kept => bits,
                OtherHandles::Mapped(_) => TimerId::NULL.to_bits(),
            })
        })?;
        for (&id, (_, payload)) in started.iter().zip(&contents.timers) {
            self.timers.replace_payload(id, payload)?;
        }
        let sections = &self.services.moving.sections;
        (contents.values.iter())
            .map(|(place, bytes)| sections[*place].read(bytes))
            .collect()
    }

    fn map_contents<H>(
        &self,
        contents: &mut Contents<'_>,
        map: &mut dyn FnMut(u64) -> u64,
    ) -> Result<(), StateError> {
        for (place, bytes) in &mut contents.values {
            let layout = self.services.moving.sections[*place].layout();
            *bytes = map_handles::<H>(layout, bytes, map)
                .map_err(|error| error.of("column", layout.name()))?;
        }
        for (timer, payload) in &mut contents.timers {
            let layout = (self.timers.layout_of_kind(&timer.kind)).ok_or("a timer has no kind")?;
            *payload = map_handles::<H>(layout, payload, map)
                .map_err(|error| error.of("timer kind", &timer.kind))?;
        }
        Ok(())
    }
}
