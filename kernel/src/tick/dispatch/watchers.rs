//! Listeners by name and by prefix.
//!
//! A *watcher* is one closure for many types. Each type that it matches gets an ordinary listener
//! that calls it, when it subscribes or when the type is registered, so delivery compares no names.

use std::cell::RefCell;
use std::rc::Rc;

use super::Priority;
use super::batches::each_living;
use super::links::OwnedLink;
use super::members::Part;
use super::subscriptions::Seat;
use super::targets::is_any_gone;
use super::types::Types;
use crate::base::error::Error;
use crate::base::names::{below, is_within, unknown};
use crate::event::catalogue::{AnyEvent, Catalogue, Declaration};
use crate::tick::context::Context;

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

fn add_once(topics: &mut Vec<String>, topic: String) {
    if !topics.contains(&topic) {
        topics.push(topic);
    }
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
        add_once(&mut self.names, name.into());
        self
    }

    /// Adds a [`prefix`](Self::prefix).
    pub fn or_prefix(mut self, prefix: impl Into<String>) -> Self {
        add_once(&mut self.prefixes, prefix.into());
        self
    }

    /// Its rank among the exact listeners where a name matches, and among those by prefix, which
    /// all come later, where only a prefix does. A member's name counts for nothing if one of the prefixes covers it.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.priority = priority;
        self
    }

    /// The same for the same topics, in any run. It starts with a star, as no event's name does.
    pub(super) fn in_words(&self) -> String {
        format!("*{};{}", self.names.join(","), self.prefixes.join(","))
    }

    /// Each name and prefix must match something that is granted to the audience.
    pub(super) fn check(
        &self,
        catalogue: &Catalogue,
        audience: Option<&'static str>,
    ) -> Result<(), Error> {
        let is_granted = |event: &&Declaration| event.is_granted_to(audience);
        let granted = || catalogue.iter().filter(is_granted).map(Declaration::name);
        for name in &self.names {
            match catalogue.lookup(name) {
                Some((event, _)) if is_granted(&event) => {}
                Some(_) => return Err(not_granted(name, audience)),
                None => return Err(unknown("event", name, granted())),
            }
        }
        for prefix in &self.prefixes {
            let alone = Self::prefix(prefix);
            let is_match = |event: &Declaration| !alone.matching(event).is_empty();
            if !catalogue.iter().any(is_match) {
                let starts = granted().flat_map(|name| {
                    (name.match_indices('.').map(|(dot, _)| &name[..dot])).chain([name])
                });
                return Err(unknown("prefix of events", prefix, starts));
            } else if !catalogue.iter().filter(is_granted).any(is_match) {
                return Err(not_granted(prefix, audience));
            }
        }
        Ok(())
    }

    /// The parts of a type that it wants, where `None` is the whole type.
    fn matching(&self, event: &Declaration) -> Vec<Option<Part>> {
        let name = event.name();
        if self.names.iter().any(|wanted| wanted == name) {
            return vec![None];
        } else if self.prefixes.iter().any(|prefix| is_within(name, prefix)) {
            return vec![Some(Part::Prefix(String::new()))];
        }
        let member_in = |wanted| below(wanted, name).filter(|_| event.is_family());
        let prefixes = (self.prefixes.iter()).filter_map(|prefix| member_in(prefix));
        let members = (self.names.iter().filter_map(|wanted| member_in(wanted)))
            .filter(|member| !prefixes.clone().any(|prefix| is_within(member, prefix)));
        let parts = (members.map(|member| Part::Member(member.into())))
            .chain(prefixes.clone().map(|prefix| Part::Prefix(prefix.into())));
        parts.map(Some).collect()
    }
}

pub(super) fn not_granted(name: &str, audience: Option<&'static str>) -> Error {
    let (name, audience) = (name.to_owned(), audience.unwrap_or_default());
    Error::NotGranted { name, audience }
}

type AnyListener<W> = dyn FnMut(&mut Context<'_, W>, AnyEvent<'_>) + Send;

/// A watcher's closure, which all its links share.
pub(super) struct Shared<W>(pub(super) Rc<RefCell<AnyListener<W>>>);

// SAFETY: the closure is `Send`, and all its owners are in one kernel, which changes threads only as a whole.
#[allow(unsafe_code)]
unsafe impl<W> Send for Shared<W> {}

impl<W> Shared<W> {
    #[inline(always)]
    fn call(&self, cx: &mut Context<'_, W>, event: AnyEvent<'_>) {
        self.0.borrow_mut()(cx, event);
    }
}

pub(crate) struct Watcher<W> {
    pub(super) topics: Topics,
    pub(super) audience: Option<&'static str>,
    pub(super) listener: Shared<W>,
}

impl<W: 'static> Watcher<W> {
    /// Adds the watcher as a listener of a type, if the type matches its topics.
    pub(super) fn meet(&self, types: &mut Types<W>, id: usize, seat: Seat) {
        if !types.declarations[id].is_granted_to(self.audience) {
            return;
        }
        let kind = types.all[id].column().kind();
        for part in self.topics.matching(&types.declarations[id]) {
            let (listener, event) = (Shared(self.listener.0.clone()), &types.declarations[id]);
            let link = match event.is_batched() {
                false => OwnedLink::untyped(kind, event.clone(), move |cx, event| {
                    listener.call(cx, event)
                }),
                true => OwnedLink::for_slices(
                    |_, _| true,
                    move |cx, column| {
                        let events = column.iter().filter_map(|it| AnyEvent::of_content(it, &[]));
                        let call = |cx: &mut Context<'_, W>, event| listener.call(cx, event);
                        each_living(cx, (seat.id, kind.name()), events, is_any_gone, call);
                    },
                ),
            };
            types.add_listener(id, seat, part, link);
        }
    }
}
