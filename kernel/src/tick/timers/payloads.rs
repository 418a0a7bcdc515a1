//! How payloads lie in the store, and what can be done to them without knowing their type.

use std::any::Any;

use super::bursts::fetch_together;
use super::config::ObjectFinder;
use super::digests::{ShelfSums, Summing};
use super::table::Repeat;
use super::timing::{Store, TimerHeader};
use crate::base::codec::bytes::StateError;
use crate::base::codec::{Coder, Layout, Values};
use crate::base::fault::contain;
use crate::base::object_id::ObjectId;
use crate::erased::{Key, Spot};
use crate::tick::objects::Objects;

/// A kind has a shelf for each form, so that a timer pays for no period or scope that it lacks.
pub(super) const SHELVES_PER_KIND: u32 = 3;
pub(super) const ONE_SHOT: u32 = 0;
pub(super) const REPEATING: u32 = 1;
/// Started within a scope, whether it repeats or not.
pub(super) const SCOPED: u32 = 2;

#[inline(always)]
pub(super) fn form_of(is_scoped: bool, repeat: Repeat) -> u32 {
    match repeat {
        _ if is_scoped => SCOPED,
        Repeat::NEVER => ONE_SHOT,
        _ => REPEATING,
    }
}

/// How a shelf keeps its timers' periods: as a [`Repeat`], or not at all.
pub(super) trait Period: Copy + 'static {
    const MAY_REPEAT: bool;

    fn of(repeat: Repeat) -> Self;

    fn get(self) -> Repeat;
}

#[derive(Clone, Copy)]
pub(super) struct Once;

impl Period for Once {
    const MAY_REPEAT: bool = false;

    #[inline(always)]
    fn of(_: Repeat) -> Self {
        Self
    }

    #[inline(always)]
    fn get(self) -> Repeat {
        Repeat::NEVER
    }
}

impl Period for Repeat {
    const MAY_REPEAT: bool = true;

    #[inline(always)]
    fn of(repeat: Repeat) -> Self {
        repeat
    }

    #[inline(always)]
    fn get(self) -> Repeat {
        self
    }
}

/// What the store keeps behind a timer's header.
#[derive(Clone)]
pub(super) struct TimerData<R, P> {
    pub(super) repeat: R,
    pub(super) payload: P,
}

impl<P: 'static> TimerData<Repeat, P> {
    #[inline(always)]
    fn once(self) -> TimerData<Once, P> {
        let (repeat, payload) = (Once, self.payload);
        TimerData { repeat, payload }
    }

    #[inline(always)]
    pub(super) fn insert(
        self,
        store: &mut Store,
        kind: u16,
        form: u32,
        timing: TimerHeader,
    ) -> Option<Key> {
        let shelf = SHELVES_PER_KIND * u32::from(kind) + form;
        match form {
            ONE_SHOT => store.insert(shelf, timing, self.once()),
            _ => store.insert(shelf, timing, self),
        }
    }
}

/// `None` also while it is lent.
#[inline(always)]
pub(super) fn read<P: 'static>(store: &Store, key: Key) -> Option<(Repeat, &P)> {
    match store.shelf_of(key.index())? % SHELVES_PER_KIND {
        ONE_SHOT => (store.value::<TimerData<Once, P>>(key)).map(|it| (Repeat::NEVER, &it.payload)),
        _ => (store.value::<TimerData<Repeat, P>>(key)).map(|it| (it.repeat, &it.payload)),
    }
}

/// Frees the entry of a timer that is in no wheel, and returns its payload.
pub(super) fn take<P: 'static>(store: &mut Store, key: Key) -> Option<P> {
    let (shelf, spot) = (store.shelf_of(key.index())?, store.spot_of(key)?);
    match shelf % SHELVES_PER_KIND {
        ONE_SHOT => Some(
            store
                .full::<TimerData<Once, P>>(spot, shelf)?
                .take()
                .payload,
        ),
        _ => Some(
            store
                .full::<TimerData<Repeat, P>>(spot, shelf)?
                .take()
                .payload,
        ),
    }
}

/// Returns the payload that the timer had.
fn replace<R: Period, P: 'static>(store: &mut Store, key: Key, payload: P) -> Option<P> {
    let (shelf, spot) = (store.shelf_of(key.index())?, store.spot_of(key)?);
    let old = store.full::<TimerData<R, P>>(spot, shelf)?.lend();
    let repeat = old.repeat;
    store.restore(key, TimerData { repeat, payload });
    Some(old.payload)
}

/// The host's function that gives a payload's objects, compiled into each of its uses.
pub(super) trait PayloadObjects<P>: Send + Sync {
    fn each(&self, payload: &P, visit: &mut dyn FnMut(ObjectId));

    fn is_any_gone(&self, payload: &P, objects: &Objects) -> bool;

    /// Starts to load the objects of some timers of its kind, which may be spent.
    fn fetch(&self, store: &Store, spots: &[Spot], objects: &Objects);
}

impl<P: 'static, I: IntoIterator<Item = ObjectId>, F: Fn(&P) -> I + Send + Sync> PayloadObjects<P>
    for F
{
    fn each(&self, payload: &P, visit: &mut dyn FnMut(ObjectId)) {
        let all = self(payload).into_iter();
        all.filter(|&object| object != ObjectId::NULL)
            .for_each(visit);
    }

    fn is_any_gone(&self, payload: &P, objects: &Objects) -> bool {
        let mut all = self(payload).into_iter();
        all.any(|object| object != ObjectId::NULL && !objects.is_alive(object))
    }

    fn fetch(&self, store: &Store, spots: &[Spot], objects: &Objects) {
        let payloads = spots.iter().filter_map(|&spot| {
            let once = store
                .value_at::<TimerData<Once, P>>(spot)
                .map(|it| &it.payload);
            once.or_else(|| Some(&store.value_at::<TimerData<Repeat, P>>(spot)?.payload))
        });
        // It is only a hint. A panic in the host's code is reported at the timer's turn.
        _ = contain(|| fetch_together(payloads.flat_map(self), objects));
    }
}

/// A payload on its way back into a store.
pub(super) enum PayloadSource<'a> {
    Bytes(&'a [u8]),
    Copy(&'a dyn Any),
}

/// Where in the store a payload goes.
pub(super) enum StorePlace {
    /// Where a new timer of this kind and form would.
    Next(u16, u32),
    Exactly(Key, Spot),
}

pub(super) trait Payloads: Send + Sync {
    fn add_shelves(&self, store: &mut Store, has_cleanup: bool);

    /// `None` without a codec.
    fn layout(&self) -> Option<&Layout>;

    /// Runs the host's code.
    fn each_object(&self, store: &Store, key: Key, visit: &mut dyn FnMut(ObjectId));

    /// Runs the host's code.
    fn fetch_objects(&self, store: &Store, spots: &[Spot], objects: &Objects);

    fn repeat(&self, store: &Store, key: Key) -> Repeat;

    fn is_lent(&self, store: &Store, key: Key) -> bool;

    fn replace(&self, store: &mut Store, key: Key, bytes: &[u8]) -> Result<(), StateError>;

    fn encode(
        &self,
        store: &Store,
        key: Key,
        values: &mut Values,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError>;

    fn copy(&self, store: &Store, key: Key) -> Option<Box<dyn Any + Send>>;

    /// Runs the host's code.
    fn sum(&self, summing: &Summing<'_>) -> postcard::Result<u64>;

    /// The encoded size of the payloads that this pass has changed, if they may own memory. Runs the host's code.
    fn changed_bytes(&self, store: &Store, kind: u32) -> usize;

    fn revive(
        &self,
        store: &mut Store,
        place: StorePlace,
        timing: TimerHeader,
        data: TimerData<Repeat, PayloadSource<'_>>,
    ) -> Result<Key, StateError>;
}

fn changed_bytes<R: Period, P: 'static>(store: &Store, shelf: u32, coder: &Coder<P>) -> usize {
    let mut bytes = 0;
    // A payload that refuses stops the recording once the writer has it.
    let _: Result<_, StateError> =
        (store.view::<TimerData<R, P>>(shelf)).each_change(|timer, is_former| {
            if !is_former {
                bytes += (coder.size_within(&timer.value.payload, usize::MAX)?).unwrap_or(0);
            }
            Ok(())
        });
    bytes
}

pub(super) struct PayloadsOf<P> {
    pub(super) coder: Option<Coder<P>>,
    pub(super) sums: ShelfSums<P>,
    pub(super) objects: Option<ObjectFinder<P>>,
}

impl<P: Clone + Send + 'static> Payloads for PayloadsOf<P> {
    fn add_shelves(&self, store: &mut Store, has_cleanup: bool) {
        store.add_shelf::<TimerData<Once, P>>(has_cleanup);
        store.add_shelf::<TimerData<Repeat, P>>(has_cleanup);
        store.add_shelf::<TimerData<Repeat, P>>(has_cleanup);
    }

    fn layout(&self) -> Option<&Layout> {
        self.coder.as_ref().map(|coder| &*coder.layout)
    }

    fn each_object(&self, store: &Store, key: Key, visit: &mut dyn FnMut(ObjectId)) {
        if let Some((finder, (_, payload))) = self.objects.as_ref().zip(read(store, key)) {
            finder.each(payload, visit);
        }
    }

    fn fetch_objects(&self, store: &Store, spots: &[Spot], objects: &Objects) {
        if let Some(finder) = &self.objects {
            finder.fetch(store, spots, objects);
        }
    }

    fn repeat(&self, store: &Store, key: Key) -> Repeat {
        read::<P>(store, key).map_or(Repeat::NEVER, |(repeat, _)| repeat)
    }

    fn is_lent(&self, store: &Store, key: Key) -> bool {
        read::<P>(store, key).is_none()
    }

    fn replace(&self, store: &mut Store, key: Key, bytes: &[u8]) -> Result<(), StateError> {
        let payload = self
            .coder
            .as_ref()
            .ok_or("its kind has no codec")?
            .decode(bytes)?;
        let replaced = match store.shelf_of(key.index()) {
            Some(shelf) if shelf % SHELVES_PER_KIND == ONE_SHOT => {
                replace::<Once, P>(store, key, payload)
            }
            _ => replace::<Repeat, P>(store, key, payload),
        };
        Ok(replaced.map(drop).ok_or("a timer is gone")?)
    }

    fn encode(
        &self,
        store: &Store,
        key: Key,
        values: &mut Values,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError> {
        match self.coder.as_ref().zip(read(store, key)) {
            Some((coder, (_, payload))) => coder.encode(payload, values, bytes),
            None => Ok(()),
        }
    }

    fn sum(&self, summing: &Summing<'_>) -> postcard::Result<u64> {
        self.sums.sum(summing)
    }

    fn changed_bytes(&self, store: &Store, kind: u32) -> usize {
        let Some(coder) = (self.coder.as_ref()).filter(|_| std::mem::needs_drop::<P>()) else {
            return 0;
        };
        let first = kind * SHELVES_PER_KIND;
        changed_bytes::<Once, P>(store, first + ONE_SHOT, coder)
            + changed_bytes::<Repeat, P>(store, first + REPEATING, coder)
            + changed_bytes::<Repeat, P>(store, first + SCOPED, coder)
    }

    fn copy(&self, store: &Store, key: Key) -> Option<Box<dyn Any + Send>> {
        Some(Box::new(read::<P>(store, key)?.1.clone()))
    }

    fn revive(
        &self,
        store: &mut Store,
        place: StorePlace,
        timing: TimerHeader,
        data: TimerData<Repeat, PayloadSource<'_>>,
    ) -> Result<Key, StateError> {
        let TimerData { repeat, payload } = data;
        let payload = match (payload, &self.coder) {
            (PayloadSource::Bytes(bytes), Some(coder)) => coder.decode(bytes)?,
            (PayloadSource::Bytes(_), None) => return Err("its kind has no codec".into()),
            (PayloadSource::Copy(copy), _) => copy
                .downcast_ref::<P>()
                .ok_or("its payload is of another type")?
                .clone(),
        };
        let data = TimerData { repeat, payload };
        let key = match place {
            StorePlace::Next(kind, form) => data.insert(store, kind, form, timing),
            StorePlace::Exactly(key, spot) => match store.shelf_of(key.index()) {
                Some(shelf) if shelf % SHELVES_PER_KIND == ONE_SHOT => {
                    store.occupy(key, spot, timing, data.once())
                }
                _ => store.occupy(key, spot, timing, data),
            },
        };
        Ok(key.ok_or("a timer has no place")?)
    }
}
