//! Kinds that take a step's expiries as a slice.

use std::io::Cursor;
use std::sync::Arc;

use tickwright::{
    ClockId, Context, Delay, EndedTimer, Expiries, Expiry, JournalConfig, Kernel, KernelBuilder,
    ObjectId, Replay, Rng, Ticks, TimerConfig, TimerId, TimerKind,
};

use crate::journal::Shared;
use crate::support::*;

fn spelt(timers: &Expiries<char>) -> String {
    timers.timers.iter().map(|timer| timer.payload).collect()
}

/// It says each slice as one word.
fn spelling(
    kernel: &mut Kernel<Words>,
    config: impl Into<TimerConfig<Words, char>>,
) -> TimerKind<char> {
    let kind = kernel.add_batched_timer_kind(config, |cx, due| cx.world.push(spelt(&due)));
    kind.unwrap()
}

/// Runs `work` in an ordinary timer's callback, after the others that are due in the next step.
fn later(kernel: &mut Kernel<Words>, mut work: impl FnMut(&mut Context<Words>) + Send + 'static) {
    let kind = kernel.add_timer_kind("later", move |cx, _: Expiry<()>| work(cx));
    kernel.schedule(kind.unwrap(), Ticks(1), ()).unwrap();
}

#[test]
fn slices_are_in_exact_order_and_follow_the_other_timers_kind_by_kind() {
    let mut kernel = kernel::<Words>();
    let [first, second] = ["first", "second"].map(|name| spelling(&mut kernel, name));
    let timers = [
        (second, 2, 'y'),
        (first, 9, 'c'),
        (second, 1, 'x'),
        (first, 3, 'a'),
        (first, 3, 'b'),
    ];
    for (kind, delay, letter) in timers {
        kernel.schedule(kind, ms(delay), letter).unwrap();
    }
    later(&mut kernel, |cx| cx.world.push("plain".into()));
    assert_eq!([(); 2].map(|()| said(&mut kernel)), ["plain abc xy", ""]);
}

#[test]
fn batched_timers_take_their_turns_under_the_cap() {
    let (mut kernel, mut log) = (kernel::<Log>(), Log::new());
    let each = logging_kind(&mut kernel);
    let batched = kernel.add_batched_timer_kind("batched", |cx, due: Expiries<u32>| {
        cx.world
            .extend(due.timers.iter().map(|timer| timer.payload));
    });
    let kinds = [batched.unwrap(), each];
    for number in 0..1200 {
        (kernel.schedule(kinds[number as usize % 2], Ticks(1), number)).unwrap();
    }
    for (numbers, backlog) in [(0..500, 700), (500..1000, 200), (1000..1200, 0)] {
        let report = step(&mut kernel, &mut log);
        let (odd, even): (Log, Log) = numbers.partition(|number| number % 2 == 1);
        assert_eq!(
            (report.counts.timers_expired as usize, report.timer_backlog),
            (log.len(), backlog)
        );
        assert_eq!(std::mem::take(&mut log), [odd, even].concat());
    }
}

#[test]
fn a_timer_that_is_cancelled_or_moved_before_its_slice_is_left_out_and_frees_its_turn() {
    let mut kernel = Kernel::<Words>::builder().timer_cap(4).build().unwrap();
    let kind = spelling(&mut kernel, "letters");
    let [_, b, c] = ['a', 'b', 'c'].map(|it| kernel.schedule(kind, ms(1), it).unwrap());
    later(&mut kernel, move |cx| {
        assert!(cx.reschedule(c, Ticks(1)) && cx.cancel(b))
    });
    for letter in ['d', 'e', 'f'] {
        kernel.schedule(kind, Ticks(1), letter).unwrap();
    }
    assert_eq!([(); 2].map(|()| said(&mut kernel)), ["a de", "fc"]);
    assert_eq!(kernel.stats().timers_pending, 0);
}

#[test]
fn a_clock_that_is_held_before_the_slice_keeps_its_timers() {
    let mut kernel = kernel::<Words>();
    let kind = spelling(
        &mut kernel,
        TimerConfig::new("game").clock(ClockId::GAME).transient(),
    );
    let pause = kernel.add_timer_kind(
        TimerConfig::new("pause").clock(ClockId::GAME).transient(),
        |cx, _: Expiry<()>| cx.hold(ClockId::GAME, "menu").unwrap(),
    );
    for letter in ['a', 'b'] {
        kernel.schedule(kind, ms(1), letter).unwrap();
    }
    kernel.schedule(pause.unwrap(), ms(2), ()).unwrap();
    assert_eq!(said(&mut kernel), "");
    tickwright::__private::tests::check_invariants(&mut kernel);
    kernel.release(ClockId::GAME, "menu").unwrap();
    assert_eq!(said(&mut kernel), "ab");
}

#[test]
fn each_scope_has_a_slice_within_it_unless_it_has_ended() {
    let mut kernel = kernel::<Words>();
    let maps = ["old", "new", "doomed"].map(|name| kernel.open_scope::<Game>(name).unwrap());
    let kind = kernel.add_batched_timer_kind("letters", move |cx, due: Expiries<char>| {
        let map = maps.iter().position(|map| Some(map.id()) == cx.scope_id());
        cx.world.push(format!("{map:?}:{}", spelt(&due)));
    });
    let kind = kind.unwrap();
    for (map, letter) in [(1, 'x'), (0, 'a'), (2, '!'), (1, 'y'), (0, 'b')] {
        let mut map = kernel.within(maps[map]).unwrap();
        map.schedule(kind, ms(1), letter).unwrap();
    }
    kernel.schedule(kind, ms(2), 'r').unwrap();
    later(&mut kernel, move |cx| assert!(cx.end_scope(maps[2])));
    assert_eq!(said(&mut kernel), "None:r Some(0):ab Some(1):xy");
}

#[test]
fn timers_of_dead_objects_are_left_out_and_cleanups_follow_the_slice() {
    type Payload = (char, ObjectId);
    let mut kernel = kernel::<Words>();
    let config = TimerConfig::new("owned")
        .transient()
        .objects(|it: &Payload| [it.1]);
    let config = config.cleanup(|cx: &mut Context<Words>, ended: EndedTimer<Payload>| {
        cx.world
            .push(format!("{}:{:?}", ended.payload.0, ended.reason));
    });
    let kind = kernel.add_batched_timer_kind(config, |cx, due| {
        cx.world
            .push(due.timers.iter().map(|it| it.payload.0).collect());
        due.timers[0].payload.0.make_ascii_uppercase();
    });
    let (kind, [alive, dead]) = (
        kind.unwrap(),
        [(); 2].map(|()| kernel.create_object().unwrap()),
    );
    kernel.schedule(kind, ms(1), ('a', alive)).unwrap();
    kernel
        .schedule_repeating(kind, ms(1), ms(1), ('b', dead))
        .unwrap();
    kernel.schedule(kind, ms(1), ('c', alive)).unwrap();
    kernel.schedule(kind, Ticks(2), ('d', dead)).unwrap();
    later(&mut kernel, move |cx| assert!(cx.destroy_object(dead)));
    assert_eq!(
        [(); 2].map(|()| said(&mut kernel)),
        ["ac A:Fired b:Skipped c:Fired", "d:Skipped"]
    );
}

#[test]
fn repeaters_keep_their_own_payloads_in_a_shuffled_slice_and_catch_up_in_further_slices() {
    let (mut kernel, mut words) = (kernel::<Words>(), Words::new());
    let kind = kernel.add_batched_timer_kind("counted", |cx, due: Expiries<(char, u64)>| {
        let said = due
            .timers
            .iter()
            .map(|it| format!("{}{}", it.payload.0, it.payload.1));
        cx.world.push(said.collect());
        due.timers.reverse();
        for timer in due.timers {
            timer.payload.1 += 1 + timer.missed;
            assert!(timer.payload != ('a', 4) || cx.cancel(timer.id));
        }
    });
    let kind = kind.unwrap();
    kernel
        .schedule_repeating(kind, ms(10), ms(10), ('a', 0))
        .unwrap();
    kernel
        .schedule_coalescing(kind, ms(11), ms(5), ('b', 0))
        .unwrap();
    for _ in 0..2 {
        assert_eq!(kernel.step(&mut words, ms(30)).faults, []);
    }
    assert_eq!(words, ["a0b0", "a1", "a2", "b4a3"]);
}

#[test]
fn the_cap_ends_a_slice_that_schedules_itself_at_once() {
    let mut kernel = kernel::<u32>();
    let kind = kernel.add_batched_timer_kind("loop", |cx, due: Expiries<()>| {
        *cx.world += 1;
        cx.schedule(due.kind, Delay::IMMEDIATE, ()).unwrap();
    });
    kernel.schedule(kind.unwrap(), Ticks(1), ()).unwrap();
    let mut calls = 0;
    assert_eq!(
        (step(&mut kernel, &mut calls).timer_backlog, calls),
        (1, 500)
    );
}

#[test]
fn a_panic_is_one_fault_and_loses_no_payload_whether_the_kernel_halts_or_not() {
    for (mut kernel, faults) in [(kernel::<()>(), 2), (Kernel::builder().build().unwrap(), 1)] {
        let token = Arc::new(());
        for name in ["first", "second"] {
            let config = TimerConfig::new(name).transient();
            let kind =
                kernel.add_batched_timer_kind(config, |_, _: Expiries<Arc<()>>| panic!("slice"));
            let kind = kind.unwrap();
            kernel.schedule(kind, Ticks(1), token.clone()).unwrap();
            kernel
                .schedule_repeating(kind, Ticks(1), Ticks(1), token.clone())
                .unwrap();
        }
        assert_eq!(step(&mut kernel, &mut ()).faults.len(), faults);
        assert_eq!(undropped(&token), 4 - faults);
        tickwright::__private::tests::check_invariants(&mut kernel);
        drop(kernel);
        assert_eq!(undropped(&token), 0);
    }
}

/// The latest handle of each number, and the numbers in the order of expiry.
type Churn = (Vec<TimerId>, Log);

/// Each timer starts again, and some move another that is not due.
fn churning(builder: KernelBuilder<Churn>, is_batched: bool) -> (Kernel<Churn>, TimerKind<u32>) {
    let expire = |cx: &mut Context<Churn>, kind, number: u32| {
        let mut dice = Rng::new(cx.tick().0 << 32 | u64::from(number));
        let (delay, other) = (ms(1 + dice.next_u64() % 900), dice.below(1000) as usize);
        cx.world.1.push(number);
        cx.world.0[number as usize] = cx.schedule(kind, delay, number).unwrap();
        let other = cx.world.0[other];
        cx.prefetch_timer(other);
        if cx.remaining(other).is_some_and(|left| !left.is_zero()) {
            assert!(cx.reschedule(other, delay));
        }
    };
    let mut kernel = saving(builder);
    let kind = match is_batched {
        true => kernel.add_batched_timer_kind("churn", move |cx, due: Expiries<u32>| {
            (due.timers.iter()).for_each(|timer| expire(cx, due.kind, timer.payload));
        }),
        false => kernel.add_timer_kind("churn", move |cx, due| expire(cx, due.kind, *due.payload)),
    };
    (kernel, kind.unwrap())
}

fn started(is_batched: bool) -> (Kernel<Churn>, Churn) {
    let (mut kernel, kind) = churning(Kernel::builder(), is_batched);
    let start = |number: u32| kernel.schedule(kind, ms(number.into()), number).unwrap();
    let world = ((0..1000).map(start).collect(), Log::new());
    (kernel, world)
}

fn run(kernel: &mut Kernel<Churn>, world: &mut Churn, steps: usize) {
    (0..steps).for_each(|_| assert_eq!(step(kernel, world).faults, []));
}

#[test]
fn a_kind_expires_the_same_timers_in_either_form_and_a_save_of_one_loads_into_the_other() {
    let (mut each, mut expected) = started(false);
    run(&mut each, &mut expected, 80);
    assert!(expected.1.len() > 1000);

    for is_batched_first in [true, false] {
        let (mut first, mut world) = started(is_batched_first);
        run(&mut first, &mut world, 40);
        let save = first.save(&world).unwrap();
        let (mut second, _) = churning(Kernel::builder(), !is_batched_first);
        let mut world = Churn::default();
        second.load(&mut world, &save).unwrap();
        run(&mut second, &mut world, 40);
        assert_eq!(world.1, expected.1);
    }
}

#[test]
fn a_run_with_slices_rolls_back_and_replays() {
    let ((mut kernel, mut world), file) = (started(true), Shared::default());
    let config = JournalConfig::default().hash_every(Ticks(1));
    kernel.record_into(&world, file.clone(), config).unwrap();
    run(&mut kernel, &mut world, 20);
    let snapshot = kernel.snapshot(&world).unwrap();
    run(&mut kernel, &mut world, 20);
    kernel.stop_recording(&world).unwrap();
    let hash = kernel.state_hash(&world).unwrap();

    kernel.restore(&mut world, &snapshot).unwrap();
    run(&mut kernel, &mut world, 20);
    assert_eq!(kernel.state_hash(&world).unwrap(), hash);

    let mut replay = Replay::from_reader(Cursor::new(file.bytes())).unwrap();
    let ((mut kernel, _), mut world) = (churning(replay.builder(), true), Churn::default());
    assert!(replay.run(&mut kernel, &mut world).unwrap().hashes_checked >= 40);
    assert_eq!(kernel.state_hash(&world).unwrap(), hash);
}

#[test]
fn a_callback_cancels_the_repeating_timers_of_its_own_slice_by_object() {
    let mut kernel = kernel::<Words>();
    let [cured, other] = [(); 2].map(|()| kernel.create_object().unwrap());
    let config = TimerConfig::new("poison").transient();
    let config = config.objects(|&(victim, _): &(ObjectId, char)| [victim, victim]);
    let poison = kernel.add_batched_timer_kind(config, move |cx, due| {
        let letters: String = due.timers.iter().map(|timer| timer.payload.1).collect();
        let counts = [(); 2].map(|()| cx.cancel_for_object(cured));
        cx.world.push(format!("{letters} {counts:?}"));
    });
    let poison = poison.unwrap();
    for (first, dose) in [
        (1, (cured, 'a')),
        (1, (other, 'b')),
        (1, (cured, 'c')),
        (2, (cured, 'd')),
    ] {
        (kernel.schedule_repeating(poison, Ticks(first), Ticks(1), dose)).unwrap();
    }
    let mut words = Words::new();
    for _ in 0..2 {
        kernel.step(&mut words, kernel.period());
    }
    assert_eq!(words, ["abc [3, 0]", "b [0, 0]"]);
}
