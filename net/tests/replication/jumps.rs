//! The client's clock and prediction, when the server's time jumps or runs at another rate.

use std::collections::VecDeque;
use std::time::Duration;

use tickwright::{Kernel, Rng, Tick, Ticks};
use tickwright_net::*;

use crate::prediction::{Runner, step};

const PERIOD: Duration = Duration::from_millis(10);

/// Frames of a quarter of a tick, on a steady link.
struct Viewer {
    clock: ServerClock,
    now: Duration,
    tick: u64,
}

impl Viewer {
    /// Returns the view in each frame.
    fn watch(&mut self, ticks: u32) -> Vec<f64> {
        let frames = (0..4 * ticks).map(|frame| {
            self.now += PERIOD / 4;
            self.tick += u64::from(frame % 4 == 0);
            self.clock.observe(Tick(self.tick), self.now);
            self.clock.advance(self.now).as_ticks()
        });
        frames.collect()
    }
}

#[test]
fn a_few_ticks_after_any_pause_skip_or_rollback_the_view_is_even_and_as_fresh_as_before() {
    let (clock, mut rng) = (ServerClock::new(PERIOD), Rng::new(1));
    let mut viewer = Viewer {
        clock,
        now: Duration::ZERO,
        tick: 1 << 20,
    };
    for round in 0..300 {
        let reach = [10, 60, 3000][rng.below(3) as usize];
        let (sort, ticks) = (rng.below(3), 3 + rng.below(reach));
        match sort {
            0 => viewer.now += PERIOD * ticks,
            1 => viewer.tick += u64::from(ticks),
            _ => viewer.tick -= u64::from(ticks),
        }
        viewer.watch(10);
        let views = viewer.watch(1 + rng.below(200));
        let case = format!("round {round}, sort {sort}, {ticks} ticks");
        let is_even = |pair: &[f64]| (0.2..0.3).contains(&(pair[1] - pair[0]));
        assert!(views.windows(2).all(is_even), "{case}: {views:?}");
        let present = viewer.clock.present(viewer.now).unwrap().as_ticks();
        assert!((present - viewer.tick as f64 - 0.75).abs() < 0.1, "{case}");
        assert!(viewer.clock.delay() < 2 * PERIOD, "{case}");
    }
}

#[test]
fn ticks_that_were_held_up_or_overtaken_are_no_jump() {
    let (mut clock, mut view) = (ServerClock::new(PERIOD), Moment::default());
    for tick in 10..400_u32 {
        let now = PERIOD
            * if (200..230).contains(&tick) {
                230
            } else {
                tick
            };
        clock.observe(Tick(tick.into()), now);
        clock.observe(Tick(u64::from(tick) - 3), now);
        let earlier = std::mem::replace(&mut view, clock.advance(now));
        let error = clock.present(now).unwrap().as_ticks() - now.div_duration_f64(PERIOD);
        assert!(view >= earlier && error.abs() < 0.1, "{tick}");
    }
}

#[test]
fn a_client_that_makes_no_moves_learns_of_a_rollback() {
    let (mut authority, mut truth) = (Authority::new(Ticks(30)), Runner::default());
    let (mut predictor, mut saved) = (Predictor::new(), None);
    for tick in 0..30 {
        match tick {
            10 => saved = Some((authority.clone(), truth)),
            25 => (authority, truth) = saved.take().unwrap(),
            _ => {}
        }
        if tick < 20 {
            predictor.apply(true, Moment::default(), step);
        }
        predictor
            .moves()
            .for_each(|moves| authority.receive(&moves));
        assert_eq!(authority.run(&mut truth, step), None);
        predictor.confirm(&authority.confirmation(Tick(tick), &truth), step);
    }
    assert_eq!(predictor.state(), Some(&truth));
    assert_eq!(predictor.moves().count(), 0);
}

#[test]
fn a_ghost_that_came_and_went_in_the_frame_of_a_rollback_is_never_shown() {
    let (mut clock, mut track) = (ServerClock::new(PERIOD), Track::new(Ticks(6)));
    for tick in 1..200 {
        clock.observe(Tick(tick.into()), PERIOD * tick);
        clock.advance(PERIOD * tick);
    }
    track.push(Tick(200), 1.0_f32);
    track.end(Tick(202));
    clock.observe(Tick(202), PERIOD * 202);
    for tick in 100..300 {
        let now = PERIOD * (tick + 102);
        clock.observe(Tick(tick.into()), now);
        assert_eq!(track.advance(clock.advance(now)), None, "at {tick}");
    }
}

#[test]
fn corrections_in_flight_from_before_a_rollback_raise_no_alarm() {
    for seed in 0..40 {
        let (mut authority, mut truth) = (Authority::new(Ticks(30)), Runner::default());
        let (mut predictor, mut saved, mut rng) = (Predictor::new(), None, Rng::new(seed));
        let (mut up, mut down) = (VecDeque::new(), VecDeque::new());
        let one_way = 1 + rng.below(8) as usize;
        for tick in 0..200 {
            match tick {
                40 => saved = Some((authority.clone(), truth)),
                100 => (authority, truth) = saved.take().unwrap(),
                // An outside force.
                60..100 => step(
                    &mut truth,
                    &Move::new(true, MoveNumber(0), Moment::default()),
                ),
                _ => {}
            }
            predictor.apply(rng.chance(0.5), Moment::default(), step);
            up.push_back(Vec::from_iter(
                predictor.moves().filter(|_| rng.chance(0.7)),
            ));
            (up.drain(..up.len().saturating_sub(one_way)).flatten())
                .for_each(|moves| authority.receive(&moves));
            assert_eq!(authority.run(&mut truth, step), None, "seed {seed}");
            down.push_back(authority.confirmation(Tick(tick), &truth));
            (down.drain(..down.len().saturating_sub(one_way)))
                .for_each(|confirmation| _ = predictor.confirm(&confirmation, step));
        }
        // The moves that were in flight still queue, since this client does not keep the pace.
        assert!(
            predictor.corrections() > 0 && predictor.pending() < 4 * one_way + 16,
            "{one_way}: {predictor:?}"
        );
    }
}

#[test]
fn nor_does_one_from_before_a_rollback_that_the_moves_do_not_betray() {
    let (mut authority, mut truth) = (Authority::new(Ticks(30)), Runner::default());
    let mut predictor = Predictor::new();
    predictor.confirm(&authority.confirmation(Tick(0), &truth), step);
    (0..4).for_each(|_| _ = predictor.apply(true, Moment::default(), step));
    (predictor.moves()).for_each(|moves| authority.receive(&moves));
    assert_eq!(authority.run(&mut truth, step), None);

    // An outside force, in a time that is then undone.
    let mut undone = truth;
    step(
        &mut undone,
        &Move::new(true, MoveNumber(0), Moment::default()),
    );
    predictor.confirm(&authority.confirmation(Tick(1), &undone), step);
    assert_eq!(predictor.corrections(), 1);

    (predictor.moves()).for_each(|moves| authority.receive(&moves));
    for _ in 0..3 {
        assert_eq!(authority.run(&mut truth, step), None);
    }
    predictor.confirm(&authority.confirmation(Tick(4), &truth), step);
    assert!(predictor.state() == Some(&truth));
}

#[test]
fn a_client_that_is_always_wrong_raises_the_same_alarms_when_its_moves_are_replayed_from_a_snapshot()
 {
    type World = (Authority<Runner>, Runner);
    let mut kernel = Kernel::<World>::builder().build().unwrap();
    (kernel.add_section("all", |world| world, |world| world)).unwrap();
    let mut live = (Authority::new(Ticks(30)), Runner::default());
    let (mut replayed, mut predictor) = (live.clone(), Predictor::new());
    let other_step =
        |runner: &mut Runner, next: &Move<bool>| (0..2).for_each(|_| step(runner, next));
    let mut alarms = 0;
    for tick in 0..60 {
        if tick == 20 {
            let snapshot = kernel.snapshot(&live).unwrap();
            kernel.restore(&mut replayed, &snapshot).unwrap();
        }
        predictor.confirm(&live.0.confirmation(Tick(tick), &live.1), other_step);
        predictor.apply(true, Moment::default(), other_step);
        let inputs = Vec::from_iter(predictor.moves());
        let [first, second] = [&mut live, &mut replayed].map(|(authority, truth)| {
            inputs.iter().for_each(|moves| authority.receive(moves));
            authority.run(truth, step)
        });
        assert_eq!(first, second, "{tick}");
        alarms += u32::from(first.is_some());
    }
    assert_eq!(alarms, 60);
}

/// How a client at 25 Hz fares with a server at 50.
fn ending_at_half_the_rate(server: EndpointBuilder, client: EndpointBuilder) -> Option<Ending> {
    let [mut fast, mut slow] = [50, 25].map(|hertz| {
        let builder = Kernel::<Option<Ending>>::builder();
        builder.tick_rate(hertz).build().unwrap()
    });
    slow.on(|cx, closed: &Closed| *cx.world = Some(closed.reason.clone()));
    let mut server = server.server(&mut fast, |_, _, _| {}).unwrap();
    let mut client = client.client(&mut slow).unwrap();
    let (mut port, mut link, mut ending) = (MemoryTransport::new(), MemoryTransport::new(), None);
    link.connect(&port.address());
    for tick in 0..5 {
        client.update(&mut link, PERIOD * tick).unwrap();
        server.update(&mut port, PERIOD * tick).unwrap();
        slow.step(&mut ending, PERIOD);
    }
    assert_eq!(server.peers().count(), usize::from(ending.is_none()));
    ending
}

#[test]
fn a_predicting_client_at_another_tick_rate_is_refused_with_both_rates() {
    let predicting = || Endpoint::builder(Schema::new().controlled::<Runner>());
    let ending = ending_at_half_the_rate(predicting(), predicting());
    assert!(
        matches!(&ending, Some(Ending::Mismatch(cause)) if cause.contains("50 Hz") && cause.contains("25 Hz")),
        "{ending:?}"
    );
    let watching = || Endpoint::builder(Schema::new());
    assert_eq!(ending_at_half_the_rate(watching(), watching()), None);
    assert_eq!(
        ending_at_half_the_rate(predicting(), predicting().any_tick_rate()),
        None
    );
}
