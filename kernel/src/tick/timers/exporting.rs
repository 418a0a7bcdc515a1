//! An object's timers, in a form that another kernel can start.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::payloads::{PayloadSource, StorePlace, TimerData, form_of};
use super::timing::{TimerHeader, TimerStage};
use super::{Repeat, TimerId, Timers};
use crate::base::codec::bytes::{Blob, StateError};
use crate::base::codec::{Layout, Values};
use crate::base::error::Error;
use crate::base::ids::ScopeId;
use crate::base::object_id::ObjectId;
use crate::tick::core::Core;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ExportedTimer {
    pub(crate) id: TimerId,
    pub(crate) kind: Arc<str>,
    pub(crate) shape: Arc<str>,
    /// Its scope's path.
    scope: Arc<str>,
    /// Negative if it is overdue.
    nanos_left: i64,
    repeat: Repeat,
    pub(crate) payload: Blob,
}

impl Timers {
    /// `None` unless there is a persistent kind of that name.
    pub(crate) fn layout_of_kind(&self, name: &str) -> Option<&Layout> {
        let kind = &self.kinds[self.find_kind(name)?];
        kind.payloads.layout().filter(|_| kind.is_persistent)
    }

    pub(crate) fn check_room_for(&mut self, count: usize) -> Result<(), Error> {
        match count.checked_sub(1) {
            Some(others) => Error::check_room(
                "pending timers",
                self.len() + others,
                self.max_timers as usize,
            ),
            None => Ok(()),
        }
    }

    /// Refuses while a callback holds the payload of a pending timer, whose objects are then unknown.
    pub(crate) fn check_none_is_lent(&self) -> Result<(), StateError> {
        let may_be_exported = |index: usize| {
            self.is_expiring && self.kinds[index].has_objects && self.kinds[index].is_persistent
        };
        let lent = self.of_kinds(may_be_exported).find_map(|(id, _)| {
            (self.kind_of(id.0)).filter(|kind| kind.payloads.is_lent(&self.store, id.0))
        });
        let cause =
            "its callback holds a repeating timer: publish an event, and export in its listener";
        lent.map_or(Ok(()), |kind| {
            Err(StateError::from(cause).of("timer kind", &kind.name))
        })
    }

    /// The persistent timers whose first object this is, in the order of their creation.
    fn owned_by(&mut self, object: ObjectId) -> Vec<TimerId> {
        let all = self.take_all_for(object);
        // None of them ends, so the index must list them again.
        all.iter().for_each(|id| self.note_objects(id.0));
        let is_owned = |id: &TimerId| {
            let mut first = None;
            if let Some(kind) = self.kind_of(id.0).filter(|kind| kind.is_persistent) {
                (kind.payloads)
                    .each_object(&self.store, id.0, &mut |held| _ = first.get_or_insert(held));
            }
            first == Some(object)
        };
        self.in_order(all.into_iter().filter(is_owned))
    }

    /// For a timer that has just been imported, and whose objects stay the same.
    pub(crate) fn replace_payload(
        &mut self,
        id: TimerId,
        payload: &[u8],
    ) -> Result<(), StateError> {
        let payloads = self
            .kind_of(id.0)
            .ok_or("a timer is gone")?
            .payloads
            .clone();
        payloads.replace(&mut self.store, id.0, payload)
    }
}

impl<W> Core<W> {
    pub(crate) fn export_timers(
        &mut self,
        object: ObjectId,
    ) -> Result<Vec<ExportedTimer>, StateError> {
        let owned = self.timers.unwatched().owned_by(object);
        owned.into_iter().map(|id| self.export_timer(id)).collect()
    }

    fn export_timer(&self, id: TimerId) -> Result<ExportedTimer, StateError> {
        let timers = &self.timers;
        let (kind, timing) =
            (timers.kind_of(id.0).zip(timers.timing(id))).ok_or("a timer is gone")?;
        let layout = kind.payloads.layout().ok_or("a timer has no codec")?;
        let mut payload = Vec::new();
        (kind
            .payloads
            .encode(&timers.store, id.0, &mut Values::default(), &mut payload))
        .and_then(|()| layout.read_back(&payload))
        .map_err(|error| error.of("timer kind", &kind.name))?;
        let nanos_left = timing.nanos_left(timers.now_for(timing));
        Ok(ExportedTimer {
            id,
            kind: kind.name.clone(),
            shape: layout.words.clone(),
            scope: self.scopes.path_of(timers.owners.scope_of(id.0.index())),
            nanos_left: nanos_left.clamp(i64::MIN.into(), i64::MAX.into()) as i64,
            repeat: kind.payloads.repeat(&timers.store, id.0),
            payload: Blob(payload),
        })
    }

    /// Starts it with a payload of this build's shape, in the scope of the same path if that is open.
    pub(crate) fn import_timer(
        &mut self,
        timer: &ExportedTimer,
        payload: &[u8],
    ) -> Result<TimerId, StateError> {
        let (scope, is_held) = (self.scopes.by_path(&timer.scope))
            .and_then(|scope| Some((scope, self.scopes.admits_timers(scope).ok()?)))
            .unwrap_or((ScopeId::ROOT, false));
        let timers = &mut *self.timers;
        let index = timers.find_kind(&timer.kind).ok_or("a timer has no kind")?;
        let (kind, repeat) = (&timers.kinds[index], timer.repeat);
        let timing = TimerHeader::new(0, timers.next_order, kind.clock).with_nanos_left(
            TimerStage::Held,
            timer.nanos_left.into(),
            0,
        );
        let place = StorePlace::Next(index as u16, form_of(scope != ScopeId::ROOT, repeat));
        let payload = PayloadSource::Bytes(payload);
        let key = (kind.payloads).revive(
            &mut timers.store,
            place,
            timing,
            TimerData { repeat, payload },
        )?;
        timers.next_order += 1;
        timers.release(TimerId(key), 0, is_held);
        timers.note_objects(key);
        timers.owners.give(key.index(), scope);
        Ok(TimerId(key))
    }
}
