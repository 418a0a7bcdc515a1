//! The objects that events are aimed at: whether they are gone, and fetching them before they are needed.

use crate::base::fault::contain;
use crate::base::object_id::ObjectId;
use crate::erased::{Column, Content, Held, Reader, Scout};
use crate::event::Event;
use crate::event::catalogue::AnyEvent;
use crate::event::envelope::Origin;
use crate::tick::core::Core;
use crate::tick::objects::Objects;

/// How many events before its turn a target starts to load.
pub(super) const FETCH_AHEAD: usize = 40;

/// How many of a slice's targets are fetched before its listeners run. More would push each other out of the cache.
const MAX_FETCHED: usize = 1024;

/// Whether the event that is being delivered is skipped, because its target has been destroyed. Every path asks this.
///
/// An event from a side that has objects of its own names one of those, so it is never skipped.
#[inline(always)]
pub(super) fn is_target_gone<W>(core: &Core<W>, target: Option<ObjectId>) -> bool {
    target.is_some_and(|target| !core.objects.is_alive(target) && !core.origin.has_own_objects())
}

/// The same for an event with this origin, which is not being delivered yet.
#[inline(always)]
pub(super) fn arrives_gone<W>(core: &Core<W>, origin: Origin, event: &mut Held<'_>) -> bool {
    let is_gone = event.view(
        #[inline(always)]
        |event| is_any_gone(core, event),
    );
    !origin.has_own_objects() && is_gone == Some(true)
}

/// It compiles to `false` for a type without a target.
#[inline(always)]
pub(super) fn is_gone<W>(core: &Core<W>, event: &impl Event) -> bool {
    contain(|| event.target()).map_or(true, |target| is_target_gone(core, target))
}

#[inline(always)]
pub(super) fn is_any_gone<W>(core: &Core<W>, event: AnyEvent<'_>) -> bool {
    match event.hides_target() {
        true => contain(|| is_target_gone(core, event.target())).unwrap_or(true),
        false => is_target_gone(core, event.target()),
    }
}

#[inline(always)]
pub(super) fn has_gone<W, E: Event>(core: &Core<W>, events: &Column) -> bool {
    (events.as_slice::<E>().iter()).any(|event| is_gone(core, event))
}

/// Removes the events whose targets are gone.
#[inline(never)]
pub(super) fn skip_the_gone<W>(core: &mut Core<W>, events: &mut Column) {
    let len = events.len();
    let is_gone = |core: &Core<W>, event: Content<'_>| match event.shown_target() {
        Some(target) => is_target_gone(core, Some(target)),
        None => AnyEvent::of_content(event, &[]).is_some_and(|event| is_any_gone(core, event)),
    };
    events.remove_where(core, is_gone, Core::dispose);
    core.count_skipped(events.kind().name(), (len - events.len()) as u64);
}

pub(super) fn fetch_targets(objects: &Objects, events: &Column) {
    if events.kind().shows_target() {
        let targets = (events.iter().take(MAX_FETCHED)).filter_map(|it| it.shown_target());
        targets.for_each(|target| objects.fetch(target));
    }
}

/// Runs ahead of a reader, and starts to fetch each target.
#[derive(Clone, Copy)]
pub(super) struct Fetcher<'a> {
    scout: Scout<'a>,
    /// How many events the reader may still take when it gets to the scout.
    pub(super) left: u64,
}

impl<'a> Fetcher<'a> {
    #[inline(always)]
    pub(super) fn new(reader: &Reader<'a>, left: u64) -> Self {
        let scout = reader.scout();
        Self { scout, left }
    }

    /// Gets as far ahead as it should be of a reader that may take so many more events.
    #[inline(always)]
    pub(super) fn get_ahead(&mut self, objects: &Objects, reader: &Reader<'a>, left: u64) {
        if self.left > left || !self.scout.has_the_way_of(&reader.scout()) {
            *self = Self::new(reader, left);
        }
        while self.left > left.saturating_sub(FETCH_AHEAD as u64) && self.keep_pace(objects) {
            self.left -= 1;
        }
    }

    /// Moves on by an event, as the reader does. Returns whether there was one.
    #[inline(always)]
    pub(super) fn keep_pace(&mut self, objects: &Objects) -> bool {
        let record = self.scout.next();
        (record.map(|record| objects.fetch(record.shown_target()))).is_some()
    }
}
