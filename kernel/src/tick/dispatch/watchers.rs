//! Listeners by name and by prefix.
//!
//! A *watcher* is one closure for many types. Each type that it matches gets an ordinary listener
//! that calls it, when it subscribes or when the type is registered, so delivery compares no names.

use super::batch_route::each_living;
use super::links::OwnedLink;
use super::subscriptions::{Seat, Tier};
use super::targets::is_any_gone;
use super::types::Types;
use super::{Dispatcher, Priority};
use crate::base::error::Error;
use crate::base::ids::ListenerId;
use crate::base::names::{below, is_within, unknown};
use crate::erased::{Column, Kind};
use crate::event::catalogue::{AnyEvent, Catalogue, Declaration, Member};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::hooks::Hooks;

/// The events that one listener wants, by name and by prefix; see
/// [`Kernel::on_topics`](crate::Kernel::on_topics). It hears an event once, however many match.
///
/// ```
/// # use tickwright::{Event, Kernel, Topics};
/// #[derive(Event)]
/// #[event(name = "door.opened")]
/// struct Opened;
///
/// let (mut kernel, mut log) = (Kernel::<Vec<String>>::builder().build()?, Vec::new());
/// kernel.register::<Opened>()?;
/// kernel.on_topics(Topics::prefix("door"), |cx, event| cx.world.push(event.declaration().name().into()))?;
///
/// kernel.publish(Opened)?;
/// kernel.step(&mut log, kernel.period());
/// assert_eq!(log, ["door.opened"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Topics {
    names: Vec<String>,
    prefixes: Vec<String>,
    pub(super) priority: Priority,
}

impl Topics {
    /// The event with this name, or one member of a family, or a whole family.
    pub fn name(name: impl Into<String>) -> Self {
        Self::default().or_name(name)
    }

    /// The events whose names start with these whole words: `combat` matches `combat.hit` and not
    /// `combatant.left`. The empty prefix matches all. It must match some type already, which
    /// catches a typo, and then matches those that are registered later too.
    pub fn prefix(prefix: impl Into<String>) -> Self {
        Self::default().or_prefix(prefix)
    }

    /// Adds a [`name`](Self::name).
    pub fn or_name(mut self, name: impl Into<String>) -> Self {
        self.names.push(name.into());
        self
    }

    /// Adds a [`prefix`](Self::prefix).
    pub fn or_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefixes.push(prefix.into());
        self
    }

    /// Its rank among the exact listeners where a name matches, and among those by prefix, which
    /// all come later, where only a prefix does. A member's name counts for nothing if one of the prefixes covers it.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.priority = priority;
        self
    }

    /// Each name and prefix must match something that is granted to the audience.
    pub(super) fn check(
        &self,
        catalogue: &Catalogue,
        audience: Option<&'static str>,
    ) -> Result<(), Error> {
        let is_granted = |event: &&Declaration| event.is_granted_to(audience);
        let granted = || catalogue.iter().filter(is_granted).map(Declaration::name);
        let refusal = |name: &str| Error::NotGranted {
            name: name.to_owned(),
            audience: audience.unwrap_or_default(),
        };
        for name in &self.names {
            match catalogue.lookup(name) {
                Some((event, _)) if is_granted(&event) => {}
                Some(_) => return Err(refusal(name)),
                None => return Err(unknown("event", name, granted())),
            }
        }
        for prefix in &self.prefixes {
            let alone = Self::prefix(prefix);
            let mut matches = catalogue
                .iter()
                .filter(|event| alone.matching(event).is_some())
                .peekable();
            if matches.peek().is_none() {
                let starts = granted().flat_map(|name| {
                    (name.match_indices('.').map(|(dot, _)| &name[..dot])).chain([name])
                });
                return Err(unknown("prefix of events", prefix, starts));
            }
            matches.find(is_granted).ok_or_else(|| refusal(prefix))?;
        }
        Ok(())
    }

    fn matching(&self, event: &Declaration) -> Option<(Tier, Watch)> {
        let name = event.name();
        if self.names.iter().any(|wanted| wanted == name) {
            return Some((Tier::Exact, Watch::Whole));
        }
        let is_covered = self.prefixes.iter().any(|prefix| is_within(name, prefix));
        let members = |wanted: &'_ [String]| {
            let members = wanted.iter().filter_map(|wanted| below(wanted, name));
            let mut members =
                Vec::from_iter(members.filter(|_| event.is_family()).map(Member::from));
            members.sort_unstable();
            members.dedup();
            members
        };
        let (mut names, prefixes) = (members(&self.names), members(&self.prefixes));
        let prefixes = Vec::from_iter(prefixes.iter().map(Member::to_string));
        names.retain(|name| {
            !prefixes
                .iter()
                .any(|prefix| is_within(name.as_str(), prefix))
        });
        match is_covered {
            true => Some((Tier::Prefix, Watch::Whole)),
            false if names.is_empty() && prefixes.is_empty() => None,
            false => Some((Tier::Exact, Watch::Members { names, prefixes })),
        }
    }
}

/// The part of one type that a watcher wants.
enum Watch {
    Whole,
    /// No name lies within a prefix.
    Members {
        names: Vec<Member>,
        prefixes: Vec<String>,
    },
}

pub(super) struct Watcher {
    topics: Topics,
    audience: Option<&'static str>,
    /// The ids of the types that it listens to, and its tier in each.
    pub(super) types: Vec<(usize, Tier)>,
}

impl Watcher {
    pub(super) fn new(topics: Topics, audience: Option<&'static str>) -> Self {
        let types = Vec::new();
        Self {
            topics,
            audience,
            types,
        }
    }

    /// Adds the watcher as a listener of a type, if the type matches its topics.
    fn meet<W: 'static>(&mut self, seat: Seat, types: &mut Types<W>, id: usize) {
        let event = &types.declarations[id];
        let matching = self.topics.matching(event);
        let Some((tier, watch)) = matching.filter(|_| event.is_granted_to(self.audience)) else {
            return;
        };
        let (seat, event) = (Seat { tier, ..seat }, event.clone());
        let kind = types.all[id].column.get_mut().kind();
        let link = || link_to(seat.id, kind, &event);
        match watch {
            _ if event.is_batched() => types.add_listener(id, seat, None, batch_link_to(seat.id)),
            Watch::Whole if event.is_family() && tier == Tier::Prefix => {
                types.add_prefixes(id, seat, vec![String::new()]);
            }
            Watch::Whole => types.add_listener(id, seat, None, link()),
            Watch::Members { names, prefixes } => {
                for member in names {
                    types.add_listener(id, seat, Some(member), link());
                }
                if !prefixes.is_empty() {
                    types.add_prefixes(id, seat, prefixes);
                }
            }
        }
        self.types.push((id, tier));
    }
}

fn link_to<W: 'static>(
    watcher: ListenerId,
    kind: &'static Kind,
    event: &Declaration,
) -> OwnedLink<W> {
    let raw_type = event.raw_type().map(|_| Box::new(event.clone()));
    OwnedLink::untyped(
        kind,
        event.raw_type(),
        #[inline(always)]
        move |cx, content| {
            let event = match content.raw().zip(raw_type.as_ref()) {
                Some((raw, declaration)) => AnyEvent::of_raw(declaration, raw.bytes()),
                None => AnyEvent::of_content(content, &[]),
            };
            event.is_some_and(|event| {
                !is_any_gone(cx.core, event) && cx.call_watcher(watcher, &event)
            })
        },
    )
}

fn batch_link_to<W: 'static>(watcher: ListenerId) -> OwnedLink<W> {
    OwnedLink::typed(move |cx: &mut Context<'_, W>, column: &Column| {
        let events = column.iter().filter_map(|it| AnyEvent::of_content(it, &[]));
        let call = |cx: &mut Context<'_, W>, event| _ = cx.call_watcher(watcher, &event);
        each_living(
            cx,
            (watcher, column.kind().name()),
            events,
            is_any_gone,
            call,
        );
    })
}

impl<W: 'static> Context<'_, W> {
    /// The closure is stored in the core and also borrows it, so it is taken out for the call. Returns whether it was there.
    #[inline(never)]
    pub(super) fn call_watcher(&mut self, id: ListenerId, event: &AnyEvent<'_>) -> bool {
        let Some(mut closure) = self.core.subscriptions.watcher(id).and_then(Option::take) else {
            return false;
        };
        self.core.loops.listener = id.index;
        closure(self, event);
        match self.core.subscriptions.watcher(id) {
            Some(place) => *place = Some(closure),
            None => self.core.drop_watcher(Some(closure)),
        }
        true
    }
}

impl<W: 'static> Dispatcher<W> {
    pub(super) fn add_watcher(&mut self, seat: Seat, mut watcher: Watcher) {
        Core::route_own_events(self);
        (0..self.types.all.len()).for_each(|id| watcher.meet(seat, &mut self.types, id));
        self.watchers.insert(seat.number, (seat, watcher));
    }

    pub(super) fn show_to_watchers(&mut self, id: usize) {
        for (seat, watcher) in self.watchers.values_mut() {
            watcher.meet(*seat, &mut self.types, id);
        }
    }
}
