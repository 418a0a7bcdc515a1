//! What the public interface cannot show: the wheel's books, and how much it does in a step.

use super::*;
use crate::base::rng::Rng;
use crate::base::time::ExpiryPlan;
use crate::tick::timers::{Repeat, TimerConfig, TimerId, TimerKind, Timers};

const MILLISECOND: u64 = 1_000_000;

/// The real clock's wheel, with the clock itself left at zero so that delays are deadlines.
struct Rig(Timers, TimerKind<()>);

fn wheel() -> Rig {
    let mut timers = Timers::new(1 << 24, 0, crate::base::brand::Brand::ANY);
    let kind = timers
        .add_kind(&mut TimerConfig::<(), ()>::new("test").transient())
        .unwrap();
    Rig(timers, kind)
}

fn plan(delay_nanos: u64) -> ExpiryPlan {
    ExpiryPlan {
        delay_nanos,
        is_immediate: false,
        is_held: false,
    }
}

impl Rig {
    fn insert(&mut self, deadline: u64) -> Option<TimerId> {
        (self.0).schedule(self.1, plan(deadline), Repeat::NEVER, false, ())
    }

    fn cancel(&mut self, id: TimerId) -> bool {
        self.0.cancel(id, &mut false)
    }

    fn wheel(&self) -> &Wheel {
        &self.0.tracks[0].wheel
    }

    /// Expires what is due, and returns the deadlines and orders.
    fn turn(&mut self, now: u64, step_nanos: u64) -> Vec<(u64, u64)> {
        let (timers, mut expired) = (&mut self.0, Vec::new());
        timers.tracks[0].horizon = now;
        while let Some((spot, _)) = timers.find_next_due(0) {
            timers.tracks[0].wheel.near.pop();
            let (key, timing) = timers.store.inspect(spot.index()).unwrap().1.unwrap();
            timers.free(key);
            expired.push((timing.deadline, timing.order()));
        }
        timers.tracks[0].wheel.spread(&mut timers.store, step_nanos);
        expired
    }

    fn backlog(&mut self, now: u64) -> usize {
        self.0.free_cancelled();
        (self.0.tracks[0].wheel).backlog(&mut self.0.store, now, self.0.next_order)
    }

    fn timings(&self) -> impl Iterator<Item = TimerHeader> {
        self.0.store.keys(|_| true).map(|(_, timing)| timing)
    }

    fn entries(&self) -> usize {
        self.spots_by_level().iter().sum::<usize>() + self.wheel().near.entries()
    }

    fn spots_by_level(&self) -> [usize; LEVELS] {
        std::array::from_fn(|level| {
            let buckets = level * LEVEL_BUCKETS..(level + 1) * LEVEL_BUCKETS;
            let chunks = buckets.flat_map(|bucket| self.wheel().buckets.chunks(bucket));
            chunks.map(<[_]>::len).sum()
        })
    }

    fn check_books(&mut self) {
        self.0.free_cancelled();
        self.0.check_invariants();
        let earliest = self.0.tracks[0].wheel.earliest(&mut self.0.store);
        assert_eq!(earliest, self.timings().map(|timing| timing.deadline).min());
    }
}

#[test]
fn the_books_balance_through_bursts_cancels_moves_and_jumps() {
    let (mut wheel, mut rng, mut now, mut keys) = (wheel(), Rng::new(1), 0, Vec::new());
    for _ in 0..300 {
        let spread = 1_u64 << rng.below(56);
        let start = now + rng.next_u64() % (1 << rng.below(40));
        for _ in 0..rng.below(1500) {
            keys.extend(wheel.insert(start + rng.next_u64() % spread));
        }
        for _ in 0..rng.below(keys.len() as u32) {
            wheel.cancel(keys.swap_remove(rng.below(keys.len() as u32) as usize));
        }
        for &key in keys.iter().take(200) {
            wheel
                .0
                .reschedule(key, plan(start + rng.next_u64() % spread));
        }
        let step_nanos = rng.next_u64() % (1 << rng.below(42));
        now += step_nanos;
        if rng.chance(0.3) {
            let backlog = wheel.backlog(now);
            assert_eq!(
                backlog,
                wheel
                    .timings()
                    .filter(|t| t.granule() <= now >> GRANULE_BITS)
                    .count()
            );
        }
        assert!(wheel.turn(now, step_nanos).is_sorted());
        wheel.check_books();
    }
}

#[test]
fn cancelled_and_moved_timers_do_not_pile_up() {
    // In the heap, in a bucket that overflows, and on three levels.
    for deadline in [0, 5 * MILLISECOND, 10_000 * MILLISECOND, 1 << 50] {
        let mut wheel = wheel();
        wheel.turn(1, 1);
        let mut keys: Vec<_> = (0..2000).flat_map(|_| wheel.insert(deadline)).collect();
        for turn in 0..200_000 {
            if turn < 100_000 {
                assert!(wheel.cancel(keys[turn % 2000]));
                keys[turn % 2000] = wheel.insert(deadline).unwrap();
            } else {
                assert!(wheel.0.reschedule(keys[turn % 2000], plan(deadline)));
            }
            if turn % 997 == 0 {
                let entries = wheel.entries();
                assert!(entries < 3 * 2000 + SWEEP_SLACK, "{entries}");
            }
        }
        wheel.check_books();
    }
}

#[test]
fn a_shared_far_deadline_moves_inward_over_many_steps() {
    const TIMERS: usize = 100_000;
    let (mut wheel, step_nanos, deadline) = (wheel(), 16 * MILLISECOND, 200_000 * MILLISECOND);
    (0..TIMERS).for_each(|_| assert!(wheel.insert(deadline).is_some()));
    for now in (1..deadline / step_nanos).map(|step| step * step_nanos) {
        let before = wheel.wheel().level_chunks;
        assert_eq!(wheel.turn(now, step_nanos), []);
        let moved: usize = (before.iter().zip(wheel.wheel().level_chunks))
            .map(|(old, new)| old.saturating_sub(new) * CHUNK_SPOTS)
            .sum();
        assert!(moved <= TIMERS / 12, "{moved} timers moved at {now}");
    }
    assert_eq!(wheel.spots_by_level(), [SORT_LIMIT, 0, 0, 0, 0, 0]);
}

#[test]
fn looking_for_the_earliest_timer_drops_the_spent_spots_before_it() {
    let mut wheel = wheel();
    let keys = Vec::from_iter((1..5000).flat_map(|nth| wheel.insert(nth * MILLISECOND)));
    keys[..4998].iter().for_each(|&key| _ = wheel.cancel(key));
    wheel.check_books();
    assert_eq!(wheel.entries(), 1);
}

#[test]
fn a_timer_is_not_held_up_by_the_spent_one_that_it_left_with_the_same_rank() {
    let mut wheel = wheel();
    wheel.turn(1, 1);
    let key = wheel.insert(2).unwrap().0;
    let timing = wheel.0.withdraw(key).unwrap();
    wheel.0.put(key, timing.moved(TimerStage::Running, 2));
    assert_eq!(wheel.turn(2, 1), [(2, 0)]);
}

#[test]
fn a_timer_too_old_for_a_sort_key_keeps_its_place() {
    let mut wheel = wheel();
    let deadline = 50 * MILLISECOND;
    wheel.insert(deadline + 1);
    wheel.insert(deadline);
    wheel.0.next_order = 1 << 40;
    wheel.insert(deadline);
    let expected = [(deadline, 1), (deadline, 1 << 40), (deadline + 1, 0)];
    assert_eq!(wheel.turn(2 * deadline, 2 * deadline), expected);
    wheel.check_books();
}

/// One timer is in the heap, and one far away in a bucket. `corrupt` gets the far one.
fn corrupted(corrupt: impl FnOnce(&mut Timers, TimerId)) -> Timers {
    let mut rig = wheel();
    rig.turn(1, 1);
    rig.insert(2);
    let far = rig.insert(10_000 * MILLISECOND).unwrap();
    rig.check_books();
    corrupt(&mut rig.0, far);
    rig.0
}

#[test]
#[should_panic = "in the wrong bucket"]
fn the_check_finds_a_timer_that_would_expire_late() {
    let hasten = |timers: &mut Timers, far: TimerId| {
        timers
            .store
            .peek_mut(far.0.first_spot())
            .unwrap()
            .1
            .deadline /= 2;
    };
    corrupted(hasten).check_invariants();
}

#[test]
#[should_panic = "in the wrong bucket"]
fn the_check_finds_a_bucket_that_the_cursor_has_passed() {
    corrupted(|timers, _| timers.tracks[0].wheel.cursor = 20_000).check_invariants();
}

#[test]
#[should_panic = "in no wheel"]
fn the_check_finds_a_timer_that_would_never_expire() {
    corrupted(|timers, _| timers.tracks[0].wheel = Wheel::starting_at(0)).check_invariants();
}

#[test]
#[should_panic = "the near timers are miscounted"]
fn the_check_finds_a_cancel_that_the_wheel_was_not_told_of() {
    let remove_near = |timers: &mut Timers, far: TimerId| {
        let near = timers.all().into_iter().find(|&id| id != far).unwrap();
        timers.store.remove(near.0, drop);
    };
    corrupted(remove_near).check_invariants();
}

#[test]
#[should_panic = "early timers are miscounted"]
fn the_check_finds_a_miscount_that_would_falsify_the_backlog() {
    corrupted(|timers, _| timers.tracks[0].wheel.early[7] += 1).check_invariants();
}

#[test]
#[cfg(debug_assertions)]
#[should_panic = "early timers are miscounted"]
fn a_debug_build_checks_in_a_step() {
    let mut kernel = crate::kernel::Kernel::<()>::builder().build().unwrap();
    kernel.add_timer_kind::<()>("idle", |_, _| {}).unwrap();
    kernel.core.timers.tracks[0].wheel.early[100] += 1;
    kernel.step(&mut (), kernel.period());
}
