//! The timer wheel against a sorted list.

use std::collections::BTreeMap;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::Index;
use tickwright::{Expiry, Kernel, TimerId};

use crate::support::*;

const MILLISECOND_ISH: u64 = 1 << 20;

#[derive(Clone, Debug)]
enum Action {
    /// `count` timers, `gap` apart. Each may cancel another when it fires.
    Schedule {
        delay: u64,
        gap: u64,
        count: u64,
        period: Option<u64>,
        victim: Option<Index>,
    },
    Cancel {
        first: Index,
        count: usize,
    },
    Step(u64),
}

/// From nanoseconds to years, and so on every level of the wheel.
fn span(max_bits: u32) -> impl Strategy<Value = u64> {
    (0..max_bits, any::<u64>()).prop_map(|(bits, noise)| noise % (1 << bits))
}

fn action() -> impl Strategy<Value = Action> {
    let count = prop_oneof![20 => 1..4_u64, 4 => 1..80_u64, 1 => 1000..1500_u64];
    let period = prop::option::weighted(0.15, span(40).prop_map(|period| period + 1));
    let delay = prop_oneof![span(34), span(62)];
    prop_oneof![
        5 => (delay, span(30), count, period, any::<Option<Index>>()).prop_map(
            |(delay, gap, count, period, victim)| Action::Schedule { delay, gap, count, period, victim }
        ),
        2 => (any::<Index>(), span(12)).prop_map(|(first, count)| Action::Cancel { first, count: 1 + count as usize }),
        4 => prop_oneof![8 => span(32), 1 => span(57)].prop_map(Action::Step),
    ]
}

#[derive(Default)]
struct World {
    handles: Vec<TimerId>,
    /// The due time and number of each timer that fired.
    fired: Vec<(u64, usize)>,
}

#[derive(Default)]
struct Model {
    now: u64,
    /// By deadline and number, the period and the victim.
    sorted: BTreeMap<(u64, usize), (Option<u64>, Option<usize>)>,
    deadlines: Vec<u64>,
}

impl Model {
    fn cancel(&mut self, number: usize) -> bool {
        self.sorted
            .remove(&(self.deadlines[number], number))
            .is_some()
    }

    fn step(&mut self, nanos: u64, cap: usize) -> Vec<(u64, usize)> {
        self.now += nanos;
        let mut fired = Vec::new();
        while fired.len() < cap
            && let Some(first) = self
                .sorted
                .first_entry()
                .filter(|first| first.key().0 <= self.now)
        {
            let ((due, number), (period, victim)) = first.remove_entry();
            fired.push((due, number));
            if let Some(nanos) = period {
                self.deadlines[number] = due + nanos;
                self.sorted.insert((due + nanos, number), (period, victim));
            }
            victim.map(|victim| self.cancel(victim));
        }
        fired
    }

    fn due_by(&self, time: u64) -> usize {
        self.sorted.range(..=(time, usize::MAX)).count()
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_wheel_behaves_like_a_sorted_list(
        cap in prop::sample::select(&[3_u32, 500, 5000]),
        actions in prop::collection::vec(action(), 0..150),
    ) {
        let builder = Kernel::<World>::builder().timer_cap(cap).max_elapsed(Duration::MAX);
        let (mut kernel, mut world, mut model) = (builder.build().unwrap(), World::default(), Model::default());
        let kind = kernel.add_timer_kind("model", |cx, timer: Expiry<(usize, Option<usize>)>| {
            let (number, victim) = *timer.payload;
            cx.world.fired.push((timer.due.since_start().as_nanos() as u64, number));
            victim.map(|victim| cx.cancel(cx.world.handles[victim]));
        }).unwrap();

        for action in actions {
            match action {
                Action::Schedule { delay, gap, count, period, victim } => {
                    for nanos in (0..count).map(|nth| delay + nth * gap) {
                        let number = world.handles.len();
                        let victim = victim.map(|victim| victim.index(number + 1));
                        let (delay, payload) = (Duration::from_nanos(nanos), (number, victim));
                        world.handles.push(match period.map(Duration::from_nanos) {
                            Some(period) => kernel.schedule_repeating(kind, delay, period, payload),
                            None => kernel.schedule(kind, delay, payload),
                        }.unwrap());
                        model.deadlines.push(model.now + nanos);
                        model.sorted.insert((model.now + nanos, number), (period, victim));
                    }
                }
                Action::Cancel { first, count } => {
                    let all = world.handles.len();
                    for number in (first.index(all + 1)..all).take(count) {
                        prop_assert_eq!(kernel.cancel(world.handles[number]), model.cancel(number));
                    }
                }
                Action::Step(nanos) => {
                    let backlog = kernel.step(&mut world, Duration::from_nanos(nanos)).timer_backlog;
                    prop_assert_eq!(std::mem::take(&mut world.fired), model.step(nanos, cap as usize));
                    prop_assert_eq!(kernel.stats().timers_pending, model.sorted.len());
                    let due = model.due_by(model.now);
                    let nearly_due = if due == 0 { 0 } else { model.due_by(model.now + MILLISECOND_ISH) };
                    prop_assert!((due..=nearly_due).contains(&backlog));
                    tickwright::__private::tests::check_invariants(&mut kernel);
                }
            }
        }
        let pending = kernel.pending_timers(kind).map(|t| (t.due.since_start().as_nanos() as u64, t.payload.0));
        let mut pending = Vec::from_iter(pending);
        pending.sort_unstable();
        prop_assert_eq!(pending, Vec::from_iter(model.sorted.into_keys()));
    }
}
