//! How payloads lie in the store, and what can be done to them without knowing their type.

use std::any::Any;

use super::config::AnyObject;
use super::table::Repeat;
use super::timing::{Store, TimerHeader};
use crate::base::codec::bytes::StateError;
use crate::base::codec::{Coder, Layout, Values};
use crate::base::ids::ScopeId;
use crate::base::object_id::ObjectId;
use crate::erased::{Key, Spot};

/// A kind has a shelf for each form, so that a timer pays for no period or scope that it lacks.
pub(super) const SHELVES_PER_KIND: u32 = 3;
pub(super) const ONE_SHOT: u32 = 0;
pub(super) const REPEATING: u32 = 1;
pub(super) const SCOPED: u32 = 2;

struct Repeating<P> {
    repeat: Repeat,
    payload: P,
}

/// A timer's data in its fullest form. Outside the store, all timers are handled in this form.
pub(super) struct TimerData<P> {
    pub(super) scope: ScopeId,
    pub(super) repeat: Repeat,
    pub(super) payload: P,
}

/// Runs `$work` with `$stored` as the form of `$data` that belongs on `$shelf`.
macro_rules! in_form {
    ($shelf:expr, $data:ident, |$stored:ident| $work:expr) => {
        match $shelf % SHELVES_PER_KIND {
            ONE_SHOT => {
                let $stored = $data.payload;
                $work
            }
            REPEATING => {
                let $stored = Repeating {
                    repeat: $data.repeat,
                    payload: $data.payload,
                };
                $work
            }
            _ => {
                let $stored = $data;
                $work
            }
        }
    };
}

impl<P: 'static> TimerData<P> {
    #[inline(always)]
    fn unscoped(repeat: Repeat, payload: P) -> Self {
        let scope = ScopeId::ROOT;
        Self {
            scope,
            repeat,
            payload,
        }
    }

    #[inline(always)]
    pub(super) fn insert(self, store: &mut Store, kind: u16, timing: TimerHeader) -> Option<Key> {
        let first = SHELVES_PER_KIND * u32::from(kind);
        match self {
            Self {
                scope: ScopeId::ROOT,
                repeat: Repeat::NEVER,
                payload,
            } => store.insert(first + ONE_SHOT, timing, payload),
            Self {
                scope: ScopeId::ROOT,
                repeat,
                payload,
            } => store.insert(first + REPEATING, timing, Repeating { repeat, payload }),
            _ => self.insert_scoped(store, first + SCOPED, timing),
        }
    }

    #[inline(never)]
    fn insert_scoped(self, store: &mut Store, shelf: u32, timing: TimerHeader) -> Option<Key> {
        store.insert(shelf, timing, self)
    }

    /// Takes a timer's data out of the store. `form` is its shelf's place among the kind's.
    #[inline(always)]
    pub(super) fn lend(
        store: &mut Store,
        index: u32,
        form: u32,
    ) -> Option<(Key, &mut TimerHeader, Self)> {
        match form {
            ONE_SHOT => (store.lend(index)).map(|(key, timing, payload)| {
                (key, timing, Self::unscoped(Repeat::NEVER, payload))
            }),
            REPEATING => (store.lend(index)).map(|(key, timing, Repeating { repeat, payload })| {
                (key, timing, Self::unscoped(repeat, payload))
            }),
            _ => store.lend(index),
        }
    }

    /// Puts the data back, or drops it if the timer is gone.
    #[inline(always)]
    pub(super) fn give_back(self, store: &mut Store, key: Key, form: u32) {
        in_form!(form, self, |stored| store.restore(key, stored));
    }

    /// `None` also while it is lent.
    #[inline(always)]
    pub(super) fn read(store: &Store, key: Key) -> Option<TimerData<&P>> {
        let (scope, repeat, payload) = match store.shelf_of(key.index())? % SHELVES_PER_KIND {
            ONE_SHOT => (ScopeId::ROOT, Repeat::NEVER, store.value(key)?),
            REPEATING => (store.value::<Repeating<P>>(key))
                .map(|held| (ScopeId::ROOT, held.repeat, &held.payload))?,
            _ => (store.value::<Self>(key)).map(|held| (held.scope, held.repeat, &held.payload))?,
        };
        Some(TimerData {
            scope,
            repeat,
            payload,
        })
    }
}

/// A payload on its way back into a store.
pub(super) enum PayloadSource<'a> {
    Bytes(&'a [u8]),
    Copy(&'a dyn Any),
}

/// Where in the store a payload goes.
pub(super) enum StorePlace {
    /// Where a new timer of this kind would.
    Next(u16),
    Exactly(Key, Spot),
}

pub(super) trait Payloads: Send {
    fn add_shelves(&self, store: &mut Store, has_cleanup: bool);

    /// `None` without a codec.
    fn layout(&self) -> Option<&Layout>;

    /// Runs the host's code.
    fn each_object(&self, store: &Store, key: Key, visit: &mut dyn FnMut(ObjectId));

    fn describe(&self, store: &Store, key: Key) -> Option<(ScopeId, Repeat)>;

    /// False while the payload is lent.
    fn set_scope(&self, store: &mut Store, key: Key, scope: ScopeId) -> bool;

    fn encode(
        &self,
        store: &Store,
        key: Key,
        values: &mut Values,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError>;

    fn copy(&self, store: &Store, key: Key) -> Option<Box<dyn Any + Send>>;

    fn revive(
        &self,
        store: &mut Store,
        place: StorePlace,
        timing: TimerHeader,
        data: TimerData<PayloadSource<'_>>,
    ) -> Result<Key, StateError>;
}

pub(super) struct PayloadsOf<P> {
    pub(super) coder: Option<Coder<P>>,
    pub(super) objects: Option<AnyObject<P>>,
}

impl<P: Clone + Send + 'static> Payloads for PayloadsOf<P> {
    fn add_shelves(&self, store: &mut Store, has_cleanup: bool) {
        store.add_shelf::<P>(has_cleanup);
        store.add_shelf::<Repeating<P>>(has_cleanup);
        store.add_shelf::<TimerData<P>>(has_cleanup);
    }

    fn layout(&self) -> Option<&Layout> {
        self.coder.as_ref().map(|coder| &*coder.layout)
    }

    fn each_object(&self, store: &Store, key: Key, visit: &mut dyn FnMut(ObjectId)) {
        if let Some((any, data)) = self.objects.as_ref().zip(TimerData::<P>::read(store, key)) {
            any(data.payload, &mut |object| {
                visit(object);
                false
            });
        }
    }

    fn describe(&self, store: &Store, key: Key) -> Option<(ScopeId, Repeat)> {
        TimerData::<P>::read(store, key).map(|data| (data.scope, data.repeat))
    }

    fn set_scope(&self, store: &mut Store, key: Key, scope: ScopeId) -> bool {
        let lent = store
            .meta(key)
            .and_then(|_| store.lend::<TimerData<P>>(key.index()));
        lent.map(|(.., data)| data)
            .map(|data| store.restore(key, TimerData { scope, ..data }))
            .is_some()
    }

    fn encode(
        &self,
        store: &Store,
        key: Key,
        values: &mut Values,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError> {
        match self.coder.as_ref().zip(TimerData::<P>::read(store, key)) {
            Some((coder, data)) => coder.encode(data.payload, values, bytes),
            None => Ok(()),
        }
    }

    fn copy(&self, store: &Store, key: Key) -> Option<Box<dyn Any + Send>> {
        Some(Box::new(TimerData::<P>::read(store, key)?.payload.clone()))
    }

    fn revive(
        &self,
        store: &mut Store,
        place: StorePlace,
        timing: TimerHeader,
        data: TimerData<PayloadSource<'_>>,
    ) -> Result<Key, StateError> {
        let TimerData {
            scope,
            repeat,
            payload,
        } = data;
        let payload = match (payload, &self.coder) {
            (PayloadSource::Bytes(bytes), Some(coder)) => coder.decode(bytes)?,
            (PayloadSource::Bytes(_), None) => return Err("its kind has no codec".into()),
            (PayloadSource::Copy(copy), _) => copy
                .downcast_ref::<P>()
                .ok_or("its payload is of another type")?
                .clone(),
        };
        let data = TimerData {
            scope,
            repeat,
            payload,
        };
        let key = match place {
            StorePlace::Next(kind) => data.insert(store, kind, timing),
            StorePlace::Exactly(key, spot) => (store.shelf_of(key.index())).and_then(|shelf| {
                in_form!(shelf, data, |stored| store
                    .occupy(key, spot, timing, stored))
            }),
        };
        Ok(key.ok_or("a timer has no place")?)
    }
}
