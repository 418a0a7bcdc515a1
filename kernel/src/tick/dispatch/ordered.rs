//! The loop over ordered events.
//!
//! Two things make such an event slow. The call into its type's route is mispredicted, and costs the more the
//! later the route is known, so each route is looked up while the event before is delivered. And its target is a
//! cache miss, so a scout runs some events ahead and starts to fetch each target.

use super::Dispatcher;
use crate::erased::{Heading, Reader, Scout, Sighting};
use crate::event::envelope::Origin;
use crate::tick::context::Context;
use crate::tick::objects::Objects;

/// How many events the scout runs ahead.
const AHEAD: u64 = 16;

struct Fetcher<'a> {
    scout: Scout<'a>,
    lead: u64,
}

impl Fetcher<'_> {
    /// Moves on by an event. Until it is far enough ahead it moves by two, so a short loop wastes little.
    #[inline(always)]
    fn keep_ahead(&mut self, objects: &Objects) {
        self.fetch(objects);
        if self.lead < AHEAD {
            self.lead += 1;
            self.fetch(objects);
        }
    }

    #[inline(always)]
    fn fetch(&mut self, objects: &Objects) {
        if let Some(target) = self.scout.next().and_then(Sighting::target) {
            objects.fetch(target);
        }
    }
}

impl<W: 'static> Dispatcher<W> {
    /// Delivers the reader's leading ordered events, `limit` at most, and returns how many. The first is of the
    /// type `id`. It stops at an event that needs the general path, and when the core needs attention.
    #[inline(always)]
    pub(super) fn deliver_ordered(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
        id: usize,
        limit: u64,
    ) -> u64 {
        match self.types.have_targets {
            true => self.ordered_loop::<true>(cx, reader, id, limit),
            false => self.ordered_loop::<false>(cx, reader, id, limit),
        }
    }

    #[inline(never)]
    fn ordered_loop<const FETCHES: bool>(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
        mut id: usize,
        limit: u64,
    ) -> u64 {
        let (mut left, mut here) = (limit, reader.scout());
        let Some(mut event) = here.next() else {
            return 0;
        };
        let mut fetcher = Fetcher {
            scout: here,
            lead: 0,
        };
        loop {
            if FETCHES {
                fetcher.keep_ahead(&cx.core.objects);
            }
            let mut next = self.look_up(&mut here);
            let (event_type, queued) = (&mut self.types.all[id], cx.core.queued);
            let route = &mut event_type.route;
            let taken = match event.heading() {
                Heading::None if next.is_some_and(|(_, next_id)| next_id == id) => {
                    let run = route.deliver_run(cx, reader, left);
                    here.join(reader.scout());
                    next = self.look_up(&mut here);
                    fetcher.lead = fetcher.lead.saturating_sub(run - 1);
                    if fetcher.lead == 0 {
                        fetcher.scout.join(here);
                    }
                    run
                }
                Heading::None => route.deliver_one(cx, reader),
                Heading::Within(scope) if cx.core.scopes.get(scope).is_none() => {
                    return limit - left;
                }
                Heading::Within(scope) => {
                    match event_type.common.scope_slot == Some(scope.slot()) {
                        true => route.deliver_one(cx, reader),
                        false => route.deliver_to(cx, reader, Some(scope)),
                    }
                }
                Heading::From(sender) => {
                    cx.core.origin = Origin::Network(sender);
                    cx.core.loops.hearing = Some(event.kind.key());
                    // A listener that relays the event must be known, so that it does not hear its own copy.
                    let one = match event_type.common.only_listener {
                        Some(index) => {
                            cx.core.loops.listener = index;
                            route.deliver_one(cx, reader)
                        }
                        None => route.deliver_to(cx, reader, None),
                    };
                    cx.core.origin = Origin::Local;
                    cx.core.loops.hearing = None;
                    one
                }
            };
            left -= taken;
            self.types.all[id].events += taken;
            if cx.core.queued != queued {
                self.last_raiser = Some(id);
            }
            match next {
                Some((next_event, next_id)) if left > 0 && !cx.core.attention => {
                    event = next_event;
                    id = next_id;
                }
                _ => return limit - left,
            }
        }
    }

    /// The scout's next event with the id of its type, if this loop can deliver it.
    #[inline(always)]
    fn look_up<'a>(&self, scout: &mut Scout<'a>) -> Option<(Sighting<'a>, usize)> {
        let event = scout.next()?;
        Some((event, self.types.find_ordered(event.kind)?))
    }
}
