//! Every encoding and interpolation at the ends of its range, and with numbers that are not finite.

use std::cell::Cell;
use std::time::Duration;

use proptest::num::{f32 as floats, f64 as doubles};
use proptest::prelude::*;
use serde::{Deserialize, Serialize};
use tickwright::{DirtyMask, ObjectId, Tick, Ticks};
use tickwright_net::*;

use crate::encodings::seeded;

/// What arrives of `value`, by an encoding that is chosen as the test runs.
fn sent<T: Copy + Send + 'static, E: Encoding<T> + Copy + 'static>(encoding: E, value: T) -> T {
    thread_local!(static ENCODING: Cell<Option<Box<dyn std::any::Any>>> = const { Cell::new(None) });
    fn chosen<E: Copy + 'static>() -> E {
        let encoding = *ENCODING.take().unwrap().downcast::<E>().unwrap();
        ENCODING.set(Some(Box::new(encoding)));
        encoding
    }
    #[derive(Clone)]
    struct Field<T, E>(Option<T>, std::marker::PhantomData<fn(E)>);
    impl<T, E> Default for Field<T, E> {
        fn default() -> Self {
            Self(None, Default::default())
        }
    }
    impl<T: Copy + Send + 'static, E: Encoding<T> + Copy + 'static> Ghost for Field<T, E> {
        const NAME: &str = "field";
        const PARTS: &[Part] = &[Part::new(DirtyMask(1))];

        fn pack_part(&self, _: usize, writer: &mut BitWriter) {
            Each(chosen::<E>()).pack(&self.0, writer);
        }

        fn unpack_part(&mut self, _: usize, reader: &mut BitReader<'_>) -> Result<(), Malformed> {
            Each(chosen::<E>())
                .unpack(reader)
                .map(|value| self.0 = value)
        }

        fn describe_part(_: usize) -> String {
            chosen::<E>().describe()
        }
    }
    ENCODING.set(Some(Box::new(encoding)));
    let field = Field::<T, E>(Some(value), Default::default());
    field.as_received(false).unwrap().0.unwrap()
}

fn any_float() -> impl Strategy<Value = f32> {
    prop_oneof![floats::ANY, Just(f32::MAX), Just(f32::MIN), -9.0..9.0_f32]
}

fn any_integer() -> impl Strategy<Value = i64> {
    prop_oneof![any::<i64>(), Just(i64::MIN), Just(i64::MAX), -3..3_i64]
}

#[derive(Ghost, Clone, Default)]
#[ghost(name = "whole")]
struct Whole(f32, f64, i64, u64, i8, Moment);

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_quantised_float_keeps_to_its_range_and_both_ends_arrive_exactly(
        (low, width, step) in (-5000..5000, 1..5000, 1..400),
        scale in prop::sample::select(vec![1.0, 10.0, 1000.0, 1024.0]),
        share in 0.0..=1.0,
        wild in doubles::ANY,
    ) {
        let [min, max, step] = [low, low + width, step].map(|number| f64::from(number) / scale);
        let encoding = Quantised::new(min, max, step);
        prop_assert_eq!([min, max].map(|end| sent(encoding, end)), [min, max]);
        prop_assert_eq!([min, max].map(|end| sent(encoding, end as f32)), [min as f32, max as f32]);
        for value in [min + (max - min) * share, max - step * share, max + step * share, wild] {
            let once = sent(encoding, value);
            let meant = if value.is_nan() { min } else { value.clamp(min, max) };
            prop_assert!((min..=max).contains(&once) && (once - meant).abs() <= step * 0.500_001);
            prop_assert_eq!(sent(encoding, once), once);
        }
    }

    #[test]
    fn an_integer_arrives_as_it_is_or_as_the_nearest_end_of_its_range(
        (one, other, value) in (any_integer(), any_integer(), any_integer()),
    ) {
        let (min, max) = (one.min(other), one.max(other));
        prop_assert_eq!(sent(Ranged::new(min, max), value), value.clamp(min, max));
        let (unsigned, max) = (value as u64, max.max(0));
        prop_assert_eq!(sent(Ranged::new(min.min(0), max), unsigned), unsigned.min(max as u64));
        prop_assert_eq!((sent(Varint, value), sent(Varint, unsigned)), (value, unsigned));
        prop_assert_eq!((sent(Varint, value as i8), sent(Varint, value as u32)), (value as i8, value as u32));
    }

    #[test]
    fn a_whole_number_keeps_all_its_bits(float in any_float(), double in doubles::ANY, integer in any_integer()) {
        let bits = |it: &Whole| (it.0.to_bits(), it.1.to_bits(), it.2, it.3, it.4, it.5);
        let whole = Whole(float, double, integer, integer as u64, integer as i8, Moment::from_ticks(double));
        prop_assert_eq!(bits(&whole.as_received(false).unwrap()), bits(&whole));
    }

    #[test]
    fn a_blend_starts_and_ends_exactly_and_stays_between(
        (from, to) in (any_float(), any_float()),
        share in prop_oneof![0.0..1.0_f32, any_float()],
    ) {
        prop_assert_eq!([0.0, 1.0].map(|share| from.blend(&to, share).to_bits()), [from, to].map(f32::to_bits));
        let (wide_from, wide_to) = (f64::from(from) * 5e269, f64::from(to) * 5e269);
        let (narrow, wide) = (from.blend(&to, share), wide_from.blend(&wide_to, share));
        if from.is_finite() && to.is_finite() {
            prop_assert!((from.min(to)..=from.max(to)).contains(&narrow));
            prop_assert!((wide_from.min(wide_to)..=wide_from.max(wide_to)).contains(&wide));
        } else if share < 1.0 {
            prop_assert_eq!(narrow.to_bits(), from.to_bits());
        }
    }

    #[test]
    fn tracks_and_histories_give_a_state_between_their_own_at_any_tick_and_view(
        (first, second) in (any_integer(), any_integer()),
        view in doubles::ANY,
        reach in any_integer(),
    ) {
        let (object, reach) = (ObjectId::from_bits(1 << 32), Ticks(reach as u64));
        let (mut track, mut history) = (Track::new(reach), History::new(reach));
        for (tick, state) in [(first, f32::MIN), (second, f32::MAX)] {
            track.push(Tick(tick as u64), state);
            history.record(Tick(tick as u64), [(object, state)]);
        }
        let view = Moment::from_ticks(view);
        prop_assert!(track.advance(view).is_none_or(f32::is_finite));
        prop_assert!(history.at(object, view).is_none_or(f32::is_finite));
    }

    #[test]
    fn no_correction_leaves_the_picture_off_for_good(
        (predicted, corrected) in (any_float(), any_float()),
        max_distance in prop_oneof![Just(f32::INFINITY), any_float()],
    ) {
        let mut smoothing = Smoothing::new(Duration::ZERO, max_distance);
        smoothing.absorb([predicted], [corrected]);
        smoothing.advance(Duration::ZERO);
        prop_assert!(smoothing.shown([0.0])[0].is_finite());
        smoothing.advance(Duration::MAX);
        prop_assert_eq!(smoothing.shown([1.0]), [1.0]);
    }
}

#[test]
fn a_range_that_is_no_whole_number_of_steps_ends_at_its_maximum() {
    assert_eq!(sent(Quantised::new(0.0, 2.1, 0.3), 9.0_f32), 2.1);
    assert_eq!(sent(Quantised::new(-1.0, 1.0, 0.003), 1.0_f32), 1.0);
    assert_eq!(sent(Quantised::new(-4.0, 10.1, 0.25), 0.0_f32), 0.0);
    assert_eq!(
        sent(Quantised::new(0.0, 1e40, 1e35), f32::INFINITY),
        f32::MAX
    );
}

#[test]
#[should_panic = "no u8 is from 300 to 400"]
fn a_range_that_its_field_cannot_hold_is_refused_with_the_schema() {
    Encoding::<u8>::describe(&Ranged::new(300, 400));
}

#[test]
fn a_clock_takes_the_longest_times_and_the_last_ticks() {
    for period in [Duration::ZERO, Duration::from_millis(10), Duration::MAX] {
        let mut clock = ServerClock::new(period);
        clock.set_round_trip(Duration::MAX);
        for (tick, now) in [(u64::MAX, 0), (0, 1), (u64::MAX, u64::MAX), (5, u64::MAX)] {
            let now = Duration::from_secs(now);
            clock.observe(Tick(tick), now);
            assert!(clock.advance(now) <= Tick(tick).into() && clock.present(now).is_some());
        }
    }
}

#[derive(Pack, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Coarse(#[pack(with = Quantised::new(-100.0, 100.0, 0.03))] f32);

#[derive(Pack, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Boat {
    exact: f32,
    coarse: Coarse,
}

impl Controlled for Boat {
    const NAME: &str = "boat";
    type Input = Coarse;
}

#[derive(Ghost, Clone, Default)]
#[ghost(name = "wire")]
struct OnTheWire(Option<Moves<Boat>>, Option<Confirmation<Boat>>);

#[test]
fn inputs_and_states_that_the_wire_rounds_are_predicted_as_the_server_has_them() {
    let step = |boat: &mut Boat, next: &Move<Coarse>| {
        boat.coarse.0 += next.input.0 * 0.37;
        boat.exact += next.input.0 + boat.coarse.0;
    };
    let (mut authority, mut truth) = (Authority::new(Ticks(30)), Boat::default());
    let mut predictor = Predictor::new();
    for tick in 0..120 {
        truth.coarse.0 += if tick == 60 { 0.5123 } else { 0.0 };
        let input = [f32::NAN, 1e9].get(tick as usize % 50).copied();
        predictor.apply(
            Coarse(input.unwrap_or((tick as f32).sin())),
            Moment::default(),
            step,
        );
        let moves = OnTheWire(predictor.moves().next(), None).as_received(false);
        (moves.unwrap().0.iter()).for_each(|moves| authority.receive(moves));
        assert_eq!(authority.run(&mut truth, step), None);
        let confirmation = OnTheWire(None, Some(authority.confirmation(Tick(tick), &truth)));
        predictor.confirm(&confirmation.as_received(false).unwrap().1.unwrap(), step);
    }
    assert_eq!(
        (predictor.state(), predictor.corrections()),
        (Some(&truth), 1)
    );
}

#[test]
fn the_pellets_of_one_move_get_their_own_ghosts_in_whatever_order_those_come() {
    let (mut pellets, cause) = (Spawns::new(Ticks(10)), MoveNumber(5));
    let ghost = |nth: usize| ObjectId::from_bits(1 << 32 | nth as u64);
    pellets.predict(MoveNumber(4), 9);
    [-1, 0, 1]
        .into_iter()
        .for_each(|spread| pellets.predict(cause, spread));
    assert_eq!(pellets.match_ghost(cause, ghost(2)), None);
    for (nth, mut spread) in [(2, 1), (0, -1), (1, 0)] {
        assert_eq!(
            pellets.match_nth_ghost(cause, nth, ghost(nth)),
            Some(&mut spread)
        );
        assert_eq!(pellets.remove(ghost(nth)), Some(spread));
    }
    assert_eq!(pellets.match_ghost(MoveNumber(4), ghost(7)), Some(&mut 9));
}
