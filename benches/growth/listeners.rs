//! Listeners of one type, and their scopes.

use tickwright::{Event, Kernel, Member, Priority, Rng, Scope, Subscription, Topics};

use crate::events::{Counted, Unit};
use crate::{Fallible, Round, Row, STEP, counting};

pub const ROWS: &[Row] = &[
    ("a call", 500, |listeners| calls(listeners, 0)),
    ("the same, once most have been replaced", 500, |listeners| {
        calls(listeners, 3 * listeners)
    }),
    ("adding and removing one", 500, |listeners| {
        ranked(listeners, |_| 0)
    }),
    ("the same, ahead of the others", 500, |listeners| {
        ranked(listeners, |number| number)
    }),
    ("the same, at any priority", 500, |listeners| {
        let mut rng = Rng::new(4);
        ranked(listeners, move |_| rng.below(u32::MAX))
    }),
    ("the same, by name", 500, |listeners| {
        subscribing(listeners, |kernel, _| {
            Ok(kernel.on_topics(Topics::name(Counted::NAME), |_, _| {})?)
        })
    }),
    ("the same, with a scope of its own", 500, scopes),
    ("an event for one's own scope", 500, scoped_events),
    ("an event for one's own prefix", 500, prefixed_events),
];

fn calls(listeners: u32, replacements: u32) -> Fallible<Round> {
    let (mut kernel, mut rng) = (Kernel::builder().build()?, Rng::new(6));
    let add = |kernel: &mut Kernel<u64>| kernel.on(|cx, event: &Counted| *cx.world += event.0);
    let mut all = Vec::from_iter((0..listeners).map(|_| add(&mut kernel)));
    for _ in 0..replacements {
        let replaced = &mut all[rng.below(listeners) as usize];
        kernel.off(*replaced);
        *replaced = add(&mut kernel);
    }
    counting(kernel, |kernel, items| {
        (0..20).try_for_each(|_| kernel.publish(Counted(1)))?;
        kernel.step(items, STEP);
        Ok(())
    })
}

/// `subscribe` is given each listener's number.
fn subscribing(
    listeners: u32,
    mut subscribe: impl FnMut(&mut Kernel<u64>, u32) -> Fallible<Subscription> + 'static,
) -> Fallible<Round> {
    let mut kernel = Kernel::builder().build()?;
    kernel.register::<Counted>()?;
    counting(kernel, move |kernel, items| {
        let all = (0..listeners).map(|number| subscribe(kernel, number));
        for listener in all.collect::<Fallible<Vec<_>>>()? {
            *items += u64::from(kernel.off(listener));
        }
        Ok(())
    })
}

fn ranked(listeners: u32, mut priority_of: impl FnMut(u32) -> u32 + 'static) -> Fallible<Round> {
    subscribing(listeners, move |kernel, number| {
        let priority = Priority(priority_of(number).cast_signed());
        Ok(kernel.on_with_priority(priority, |_, _: &Counted| {}))
    })
}

/// Each has one listener.
fn open_scopes(kernel: &mut Kernel<u64>, count: u32) -> Fallible<Vec<Scope<Unit>>> {
    let open = |number| {
        let scope = kernel.open_scope(format!("unit_{number}"))?;
        (kernel.within(scope)?).on(|cx, event: &Counted| *cx.world += event.0);
        Ok(scope)
    };
    (0..count).map(open).collect()
}

fn scopes(listeners: u32) -> Fallible<Round> {
    counting(Kernel::builder().build()?, move |kernel, items| {
        for scope in open_scopes(kernel, listeners)? {
            *items += u64::from(kernel.end_scope(&mut 0, scope));
        }
        Ok(())
    })
}

fn scoped_events(listeners: u32) -> Fallible<Round> {
    let mut kernel = Kernel::builder().build()?;
    let scopes = open_scopes(&mut kernel, listeners)?;
    counting(kernel, move |kernel, items| {
        for &scope in scopes.iter().step_by(scopes.len().div_ceil(500)) {
            kernel.within(scope)?.publish(Counted(1))?;
        }
        kernel.step(items, STEP);
        Ok(())
    })
}

#[derive(Event)]
#[event(name = "growth.channel")]
struct Channel(#[event(member)] Member);

fn prefixed_events(listeners: u32) -> Fallible<Round> {
    let (mut kernel, mut members) = (Kernel::builder().build()?, Vec::new());
    kernel.register::<Channel>()?;
    for number in 0..listeners {
        let prefix = Topics::prefix(format!("{}.unit_{number}", Channel::NAME));
        kernel.on_topics(prefix, |cx, _| *cx.world += 1)?;
        members.push(Member::from(format!("unit_{number}.hit").as_str()));
    }
    counting(kernel, move |kernel, items| {
        for member in members.iter().step_by(members.len().div_ceil(500)) {
            kernel.publish(Channel(member.clone()))?;
        }
        kernel.step(items, STEP);
        Ok(())
    })
}
