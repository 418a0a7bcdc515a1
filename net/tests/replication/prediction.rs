//! A controlled object, through real kernels and endpoints.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwright::{Kernel, Receiver, Rng, Tick, Ticks};
use tickwright_net::*;

use crate::rig::{A, latency};

const CREDIT: Ticks = Ticks(30);

#[derive(Pack, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Runner {
    x: f32,
    presses: u32,
    steps: u32,
}

impl Controlled for Runner {
    const NAME: &str = "runner";
    type Input = bool;
}

pub fn step(runner: &mut Runner, next: &Move<bool>) {
    let is_pressed = next.input;
    runner.x = runner.x * 0.999 + f32::from(is_pressed);
    runner.presses += u32::from(is_pressed);
    runner.steps += 1;
}

struct Truth {
    runner: Runner,
    authority: Authority<Runner>,
    idle_moves: u32,
    last_view: Moment,
    desyncs: Vec<u64>,
}

struct Party<W> {
    kernel: Kernel<W>,
    world: W,
    endpoint: Endpoint,
    link: Conditioned<MemoryTransport>,
}

impl<W: 'static> Party<W> {
    fn update(&mut self, now: Duration) {
        self.endpoint.update(&mut self.link, now).unwrap();
    }

    fn step(&mut self, now: Duration) {
        self.update(now);
        assert_eq!(
            self.kernel
                .step(&mut self.world, self.kernel.period())
                .faults,
            []
        );
        self.update(now);
    }
}

struct Race {
    server: Party<Truth>,
    client: Party<Predictor<Runner>>,
    period: Duration,
    now: Duration,
}

impl Race {
    fn new(hertz: u32, conditions: LinkConditions) -> Self {
        let builder = || Endpoint::builder(Schema::new().controlled::<Runner>());
        let (mut server, mut client) = (
            Kernel::<Truth>::builder().build().unwrap(),
            Kernel::<Predictor<Runner>>::builder().build().unwrap(),
        );
        server.on(|cx, moves: &Moves<Runner>| cx.world.authority.receive(moves));
        let run = |cx: &mut tickwright::Context<'_, Truth>| {
            let (tick, truth) = (cx.tick(), &mut *cx.world);
            let desync = truth.authority.run(&mut truth.runner, |runner, next| {
                truth.idle_moves += u32::from(next.number.is_none());
                truth.last_view = next.view;
                step(runner, next);
            });
            truth.desyncs.extend(desync.map(|desync| desync.number.0));
            let confirmation = truth.authority.confirmation(tick, &truth.runner);
            cx.send(A, confirmation).unwrap();
        };
        server.add_module("runner", run).unwrap();
        client
            .on(|cx, confirmation: &Confirmation<Runner>| _ = cx.world.confirm(confirmation, step));
        let (listener, mut link) = (MemoryTransport::new(), MemoryTransport::new());
        link.connect(&listener.address());
        let truth = Truth {
            runner: Runner::default(),
            authority: Authority::new(Ticks(CREDIT.0 * u64::from(hertz) / 60)),
            idle_moves: 0,
            last_view: Moment::default(),
            desyncs: Vec::new(),
        };
        let mut race = Self {
            server: Party {
                endpoint: builder().server(&mut server, |_, _, _| {}).unwrap(),
                kernel: server,
                world: truth,
                link: Conditioned::new(listener, LinkConditions::default(), 1),
            },
            client: Party {
                endpoint: builder().client(&mut client).unwrap(),
                kernel: client,
                world: Predictor::new(),
                link: Conditioned::new(link, LinkConditions::default(), 2),
            },
            period: Duration::from_secs(1) / hertz,
            now: Duration::ZERO,
        };
        while !race.client.world.is_ready() {
            race.tick_with(0, false, step);
        }
        // The client takes its time to begin.
        (0..50).for_each(|_| race.tick_with(0, false, step));
        race.set_links(conditions);
        race
    }

    fn set_links(&mut self, conditions: LinkConditions) {
        self.server.link.set_conditions(conditions);
        self.client.link.set_conditions(conditions);
    }

    /// One period, in which the client makes that many moves.
    fn tick_with(&mut self, moves: u32, is_pressed: bool, step: impl Fn(&mut Runner, &Move<bool>)) {
        self.now += self.period;
        let view = Moment::from_ticks(self.now.as_secs_f64());
        (0..moves).for_each(|_| _ = self.client.world.apply(is_pressed, view, &step));
        self.client
            .world
            .moves()
            .for_each(|moves| self.client.kernel.send(Receiver::Server, moves).unwrap());
        self.client.step(self.now);
        self.server.step(self.now);
    }

    fn run(&mut self, ticks: u32, is_pressed: bool) {
        (0..ticks).for_each(|_| self.tick_with(1, is_pressed, step));
    }

    /// Until the server has run all moves, and the client knows.
    #[track_caller]
    fn assert_converges(&mut self) {
        for _ in 0..300 {
            self.tick_with(0, false, step);
            if self.client.world.state() == Some(&self.server.world.runner) {
                return;
            }
        }
        panic!(
            "{:?}, but {:?}",
            self.client.world.state(),
            self.server.world.runner
        );
    }
}

#[test]
fn with_no_outside_force_nothing_is_corrected_on_a_clean_link_or_a_bad_one() {
    let bad = latency(75)
        .loss(0.2)
        .duplication(0.1)
        .jitter(Duration::from_millis(30));
    for (hertz, link) in [(60, latency(0)), (60, bad), (128, latency(230).loss(0.05))] {
        let mut race = Race::new(hertz, link);
        for tick in 0..600 {
            let before = race.client.world.state().unwrap().presses;
            race.run(1, tick % 3 == 0);
            assert_eq!(
                race.client.world.state().unwrap().presses,
                before + u32::from(tick % 3 == 0)
            );
        }
        let last_view = Moment::from_ticks(race.now.as_secs_f64());
        race.assert_converges();
        let truth = &race.server.world;
        assert_eq!(
            (
                race.client.world.corrections(),
                truth.idle_moves,
                truth.runner.presses
            ),
            (0, 0, 200)
        );
        assert_eq!((truth.last_view, &*truth.desyncs), (last_view, &[][..]));
    }
}

#[test]
fn c1_one_correction_from_beyond_the_clients_tick_is_enough_to_converge() {
    // The server has run 52 moves of a client that has since gone back to its 50th.
    let (mut authority, mut truth) = (Authority::<Runner>::new(CREDIT), Runner::default());
    let [mut ahead, mut client] = [(); 2].map(|()| Predictor::new());
    for tick in 0..=52 {
        for predictor in [&mut ahead, &mut client]
            .into_iter()
            .take(if tick <= 50 { 2 } else { 1 })
        {
            predictor.apply(true, Moment::default(), step);
        }
        ahead.moves().for_each(|moves| authority.receive(&moves));
        assert_eq!(authority.run(&mut truth, step), None);
        ahead.confirm(&authority.confirmation(Tick(tick), &truth), step);
        if tick < 45 {
            client.confirm(&authority.confirmation(Tick(tick), &truth), step);
        }
    }
    truth.x += 7.0;
    let correction = authority.confirmation(Tick(52), &truth);
    assert_eq!(
        (client.state().unwrap().steps, correction.ran),
        (50, MoveNumber(52))
    );
    assert!(client.confirm(&correction, step).is_some());

    for tick in 53..80 {
        assert_eq!(
            client.apply(tick % 2 == 0, Moment::default(), step),
            Some((MoveNumber(tick), ()))
        );
        client.moves().for_each(|moves| authority.receive(&moves));
        assert_eq!(authority.run(&mut truth, step), None);
        assert_eq!(client.state(), Some(&truth));
    }
}

#[test]
fn c2_at_15_hz_each_of_a_thousand_one_tick_presses_is_applied_once() {
    for link in [
        latency(0),
        latency(200),
        latency(200).loss(0.3).duplication(0.3),
    ] {
        let mut race = Race::new(15, link);
        (0..2000).for_each(|tick| race.run(1, tick % 2 == 0));
        (0..100).for_each(|_| race.tick_with(0, false, step));
        assert_eq!(race.server.world.runner.presses, 1000);
    }
}

#[test]
fn c3_a_wrong_prediction_raises_no_alarm_but_an_altered_state_names_its_tick() {
    for millis in [0, 40] {
        let mut race = Race::new(60, latency(millis));
        for number in 1..=60 {
            if race.server.world.runner.steps == 17 {
                race.server.world.runner.x += 5.0;
            }
            race.tick_with(1, true, |runner, input| {
                runner.x += if number == 30 { 0.001 } else { 0.0 };
                step(runner, input);
            });
            if number == 29 {
                assert_eq!(
                    (
                        race.client.world.corrections(),
                        race.server.world.desyncs.len()
                    ),
                    (1, 0)
                );
            }
        }
        race.assert_converges();
        assert_eq!(
            (race.client.world.corrections(), &*race.server.world.desyncs),
            (2, &[30][..])
        );
    }
}

#[test]
fn an_excuse_silences_the_alarm_for_its_steps_only() {
    let mut race = Race::new(60, latency(0));
    race.run(5, true);
    race.server.world.authority.excuse(Ticks(10));
    for _ in 0..2 {
        race.tick_with(1, true, |runner, _| runner.x = -1.0);
        race.run(9, true);
    }
    assert_eq!(
        (race.client.world.corrections(), &*race.server.world.desyncs),
        (2, &[16][..])
    );
}

#[test]
fn a_client_that_moves_five_times_a_tick_gains_nothing_and_loses_no_move() {
    let mut race = Race::new(60, latency(20));
    (0..200).for_each(|_| race.tick_with(5, true, step));
    assert!((195..=200).contains(&race.server.world.runner.steps));
    assert!(race.client.world.pending() >= 255 && race.client.world.period_factor() == 2.0);
    race.assert_converges();
    assert_eq!(race.client.world.corrections(), 0);
}

#[test]
fn late_moves_are_made_up_at_once_and_beyond_the_credit_the_object_idles() {
    for (silence, idle_moves) in [(28, 0..=0), (45, 15..=17)] {
        let mut race = Race::new(60, latency(0));
        race.run(10, true);
        race.client.link.set_conditions(latency(0).loss(1.0));
        race.run(silence, true);
        race.set_links(latency(0));
        race.run(5, true);
        let truth = &race.server.world;
        assert!(truth.runner.steps == 15 + silence && idle_moves.contains(&truth.idle_moves));
        race.assert_converges();
        assert_eq!(
            (
                race.server.world.runner.presses,
                race.server.world.desyncs.len()
            ),
            (15 + silence, 0)
        );
    }
}

#[test]
fn a_client_that_keeps_the_pace_drains_an_outages_queue_and_outlasts_a_drifting_clock() {
    for drift in [0.98, 1.0, 1.02] {
        let (mut race, mut owed, mut idle_moves) = (Race::new(60, latency(100)), 0.0, 0);
        for tick in 0..3000 {
            race.set_links(latency(100).loss(f32::from((100..220).contains(&tick))));
            owed += drift / race.client.world.period_factor();
            race.tick_with(owed as u32, true, step);
            owed = owed.fract();
            match tick {
                ..600 => idle_moves = race.server.world.idle_moves,
                _ => assert!(
                    race.client.world.pending() <= 18,
                    "{:?} at {tick}",
                    race.client.world
                ),
            }
        }
        assert_eq!(race.server.world.idle_moves, idle_moves);
    }
}

#[test]
fn a_server_that_is_rolled_back_and_a_client_that_starts_afresh_find_each_other_again() {
    let mut race = Race::new(60, latency(30));
    race.run(20, true);
    let saved = (
        race.server.world.runner,
        race.server.world.authority.clone(),
    );
    race.run(40, true);
    (race.server.world.runner, race.server.world.authority) = saved;
    race.run(20, true);
    race.assert_converges();

    race.client.world = Predictor::new();
    race.run(60, true);
    race.assert_converges();
    assert_eq!(race.server.world.desyncs, [0_u64; 0]);
}

#[test]
fn a_step_function_that_always_differs_raises_the_alarm_at_once_or_when_an_excuse_ends() {
    for (millis, excused) in [(0, 0), (100, 0), (100, 60)] {
        let (mut predictor, mut authority, mut truth) =
            (Predictor::new(), Authority::new(CREDIT), Runner::default());
        let (mut confirmations, mut alarms) = (std::collections::VecDeque::new(), Vec::new());
        let wrong = |runner: &mut Runner, _: &Move<bool>| runner.x += 2.0;
        authority.excuse(Ticks(excused));
        for tick in 0..120 {
            alarms.extend(
                authority
                    .run(&mut truth, step)
                    .map(|desync| desync.number.0),
            );
            confirmations.push_back(authority.confirmation(Tick(tick), &truth));
            if confirmations.len() > millis / 16 {
                predictor.confirm(&confirmations.pop_front().unwrap(), wrong);
            }
            predictor.apply(true, Moment::default(), wrong);
            predictor
                .moves()
                .for_each(|moves| authority.receive(&moves));
        }
        let expected = if excused == 0 { 1..=1 } else { 54..=70 };
        assert!(
            expected.contains(&alarms[0]) && alarms.len() > 5,
            "{alarms:?}"
        );
    }
}

#[test]
fn no_run_of_outside_forces_outages_and_losses_raises_the_alarm() {
    let (mut race, mut rng) = (Race::new(60, latency(0)), Rng::new(1));
    for _ in 0..100 {
        race.set_links(latency(rng.below(200).into()).loss([0.0, 0.3, 1.0][rng.below(3) as usize]));
        for _ in 0..rng.below(60) {
            race.server.world.runner.presses ^= u32::from(rng.chance(0.1));
            let moves = u32::from(race.client.world.pending() < 40);
            race.tick_with(moves, rng.chance(0.5), step);
        }
    }
    let counts = (
        race.client.world.corrections(),
        race.server.world.idle_moves,
    );
    assert!(matches!(counts, (100.., 1..)), "{counts:?}");
    assert_eq!(race.server.world.desyncs, [0_u64; 0]);
}

#[test]
fn a_correction_that_a_restore_undoes_raises_no_alarm_but_wrong_moves_still_do() {
    for seed in 0..40 {
        let (mut race, mut rng) = (Race::new(60, latency(80).loss(0.3)), Rng::new(seed));
        let kernel = &mut race.server.kernel;
        (kernel.add_section("runner", |it| &it.runner, |it| &mut it.runner)).unwrap();
        (kernel.add_section("authority", |it| &it.authority, |it| &mut it.authority)).unwrap();
        race.run(20 + rng.below(100), true);
        let push = |race: &mut Race| {
            race.server.world.runner.x += 5.0;
            race.run(1, true);
        };
        push(&mut race);
        let snapshot = race.server.kernel.snapshot(&race.server.world).unwrap();
        (0..=rng.below(3)).for_each(|_| push(&mut race));
        let Party { kernel, world, .. } = &mut race.server;
        kernel.restore(world, &snapshot).unwrap();
        race.run(40, true);
        assert_eq!(race.server.world.desyncs, [0_u64; 0], "{seed}");

        (0..30).for_each(|_| race.tick_with(1, true, |runner, _| runner.x += 2.0));
        assert_ne!(race.server.world.desyncs, [0_u64; 0], "{seed}");
    }
}

#[test]
fn a_step_sends_at_most_two_messages_however_many_moves_are_unconfirmed() {
    let (mut predictor, mut authority) = (Predictor::new(), Authority::new(CREDIT));
    predictor.confirm(&authority.confirmation(Tick(0), &Runner::default()), step);
    while predictor.apply(true, Moment::default(), step).is_some() {}
    for _ in 0..15 {
        assert_eq!(
            predictor
                .moves()
                .inspect(|moves| authority.receive(moves))
                .count(),
            2
        );
    }
    assert_eq!((authority.waiting(), authority.ran()), (256, MoveNumber(0)));
}
