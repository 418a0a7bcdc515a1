//! What the public interface cannot show: the wheel's books, and how much it does in a step.

use super::*;
use crate::Rng;

const MILLISECOND: u64 = 1_000_000;

fn wheel() -> Wheel {
    let mut wheel = Wheel::new();
    wheel.store.add_shelf::<()>();
    wheel
}

impl Wheel {
    /// Expires what is due, and returns the deadlines and orders.
    fn turn(&mut self, now: u64, step_nanos: u64) -> Vec<(u64, u64)> {
        let (horizon, mut expired) = (self.horizon(now), Vec::new());
        while let Some(timer) = self.first_due(horizon) {
            self.finish(timer);
            expired.push((timer.timing.deadline, timer.timing.order()));
        }
        self.spread(step_nanos);
        expired
    }

    fn entries(&self) -> usize {
        self.level_lens.iter().sum::<usize>() + self.near.entries()
    }

    fn check_books(&mut self) {
        assert_eq!(self.len(), self.store.iter::<()>(0).count());
        let (mut level_lens, mut spent_keys) = ([0; LEVELS], 0);
        for bucket in 0..BUCKETS {
            for &key in self.buckets.chunks(bucket).flatten() {
                let (level, (is_pending, timing)) = (bucket / LEVEL_BUCKETS, self.store.peek(key));
                level_lens[level] += 1;
                spent_keys += usize::from(!is_pending);
                let is_in_place =
                    timing.granule() >= self.cursor && bucket == bucket_at(level, timing.granule());
                assert!(!is_pending || is_in_place);
            }
        }
        assert_eq!((level_lens, spent_keys), (self.level_lens, self.spent_keys));
        let timings = self.store.iter::<()>(0).map(|(_, timing, ())| timing);
        let early = timings.filter(|t| t.is_in_heap() && t.granule() >= self.cursor);
        assert_eq!(early.count(), self.early_total);
        assert_eq!(self.early.iter().sum::<u32>() as usize, self.early_total);
    }
}

#[test]
fn the_books_balance_through_crowds_cancels_and_jumps() {
    let (mut wheel, mut rng, mut now, mut keys) = (wheel(), Rng::new(1), 0, Vec::new());
    for _ in 0..300 {
        let spread = 1_u64 << rng.below(56);
        let start = now + rng.next_u64() % (1 << rng.below(40));
        for _ in 0..rng.below(1500) {
            keys.extend(wheel.insert(0, start + rng.next_u64() % spread, ()));
        }
        for _ in 0..rng.below(keys.len() as u32) {
            wheel.cancel(keys.swap_remove(rng.below(keys.len() as u32) as usize));
        }
        let step_nanos = rng.next_u64() % (1 << rng.below(42));
        now += step_nanos;
        if rng.chance(0.3) {
            wheel.backlog(wheel.horizon(now));
        }
        assert!(wheel.turn(now, step_nanos).is_sorted());
        wheel.check_books();
    }
}

#[test]
fn cancelled_timers_do_not_pile_up() {
    // In the heap, in a crowd, and on three levels.
    for deadline in [0, 5 * MILLISECOND, 10_000 * MILLISECOND, 1 << 50] {
        let mut wheel = wheel();
        wheel.turn(1, 1);
        let mut keys: Vec<_> = (0..2000)
            .flat_map(|_| wheel.insert(0, deadline, ()))
            .collect();
        for turn in 0..200_000 {
            assert!(wheel.cancel(keys[turn % 2000]));
            keys[turn % 2000] = wheel.insert(0, deadline, ()).unwrap();
            assert!(
                wheel.entries() < 3 * 2000 + SWEEP_SLACK,
                "{}",
                wheel.entries()
            );
        }
        wheel.check_books();
    }
}

#[test]
fn a_shared_far_deadline_moves_inward_over_many_steps() {
    const TIMERS: usize = 100_000;
    let (mut wheel, step_nanos, deadline) = (wheel(), 16 * MILLISECOND, 200_000 * MILLISECOND);
    (0..TIMERS).for_each(|_| assert!(wheel.insert(0, deadline, ()).is_some()));
    for now in (1..deadline / step_nanos).map(|step| step * step_nanos) {
        let before = wheel.level_lens;
        assert_eq!(wheel.turn(now, step_nanos), []);
        let moved: usize = (before.iter().zip(wheel.level_lens))
            .map(|(old, new)| old.saturating_sub(new))
            .sum();
        assert!(moved <= TIMERS / 12, "{moved} timers moved at {now}");
    }
    assert_eq!(wheel.level_lens, [RUN_LIMIT, 0, 0, 0, 0, 0]);
}

#[test]
fn a_timer_too_old_for_a_sort_key_keeps_its_place() {
    let mut wheel = wheel();
    let deadline = 50 * MILLISECOND;
    wheel.insert(0, deadline + 1, ());
    wheel.insert(0, deadline, ());
    wheel.next_order = 1 << 40;
    wheel.insert(0, deadline, ());
    let expected = [(deadline, 1), (deadline, 1 << 40), (deadline + 1, 0)];
    assert_eq!(wheel.turn(2 * deadline, 2 * deadline), expected);
    wheel.check_books();
}
