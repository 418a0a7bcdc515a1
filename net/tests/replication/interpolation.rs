//! The server's clock, tracks and histories.

use std::time::Duration;

use tickwright::{ObjectId, Rng, Tick, Ticks};
use tickwright_net::{History, Moment, ServerClock, Track};

const PERIOD: Duration = Duration::from_millis(10);
const ONE_WAY: Duration = Duration::from_millis(80);
/// The server had run this long when the client's own time began.
const HEAD_START: u64 = 5000;

/// A client that draws an object at x = tick, once a millisecond.
struct Watcher {
    clock: ServerClock,
    track: Track<f64>,
    rng: Rng,
    now: Duration,
    /// In the order of sending, with their times of arrival.
    in_flight: std::collections::VecDeque<(Duration, Tick)>,
    shown: f64,
}

impl Watcher {
    fn new() -> Self {
        let mut clock = ServerClock::new(PERIOD);
        clock.set_round_trip(2 * ONE_WAY);
        Self {
            clock,
            track: Track::new(Ticks(20)),
            rng: Rng::new(1),
            now: Duration::ZERO,
            in_flight: [].into(),
            shown: 0.0,
        }
    }

    /// Returns the share of frames in which the object did not move at about its speed.
    fn watch(&mut self, millis: u32, loss: f32, jitter_millis: u32) -> f64 {
        let mut jerks = 0;
        for _ in 0..millis {
            self.now += Duration::from_millis(1);
            let millis = self.now.as_millis() as u64;
            if millis.is_multiple_of(10) && !self.rng.chance(loss) {
                let jitter = Duration::from_millis(self.rng.below(jitter_millis + 1).into());
                self.in_flight
                    .push_back((self.now + ONE_WAY + jitter, Tick(HEAD_START + millis / 10)));
            }
            while let Some((_, tick)) = self.in_flight.pop_front_if(|(due, _)| *due <= self.now) {
                self.clock.observe(tick, self.now);
                self.track.push(tick, tick.0 as f64);
            }
            let shown = self
                .track
                .advance(self.clock.advance(self.now))
                .unwrap_or(0.0);
            assert!(shown >= self.shown);
            jerks += u32::from(!(0.08..0.12).contains(&(shown - self.shown)));
            self.shown = shown;
        }
        f64::from(jerks) / f64::from(millis)
    }
}

#[test]
fn the_delay_grows_with_jitter_and_loss_and_shrinks_after_them_while_ghosts_move_evenly() {
    let mut watcher = Watcher::new();
    for (loss, jitter_millis, delay_millis, most_jerks) in [
        (0.0, 0, 10..15, 0.0),
        (0.1, 40, 45..90, 0.02),
        (0.0, 0, 10..15, 0.0),
    ] {
        watcher.watch(5000, loss, jitter_millis);
        let jerks = watcher.watch(10_000, loss, jitter_millis);
        let delay = watcher.clock.delay();
        assert!(
            delay_millis.contains(&delay.as_millis()) && jerks <= most_jerks,
            "{delay:?}, {jerks}"
        );
        let present = watcher.clock.present(watcher.now).unwrap().as_ticks();
        let truth = HEAD_START as f64 + watcher.now.div_duration_f64(PERIOD);
        assert!((present - truth).abs() < 0.5, "{present}, but {truth}");
    }
}

#[test]
fn the_view_waits_out_a_silence_and_follows_a_server_that_goes_back() {
    let mut watcher = Watcher::new();
    watcher.watch(2000, 0.0, 0);
    watcher.watch(3000, 1.0, 0);
    assert_eq!(watcher.shown, (HEAD_START + 200) as f64);
    watcher.watch(200, 0.0, 0);
    assert_eq!(watcher.watch(1000, 0.0, 0), 0.0);

    watcher.clock.observe(Tick(100), watcher.now);
    assert_eq!(watcher.clock.advance(watcher.now).tick(), Tick(98));
}

#[test]
fn a_ghost_that_has_rested_sets_off_from_where_it_stood() {
    let mut track = Track::new(Ticks(4));
    track.push(Tick(1), 0.0_f32);
    track.push(Tick(100), 8.0);
    assert_eq!(
        [50.0, 96.0, 97.0].map(|ticks| track.advance(Moment::from_ticks(ticks))),
        [0.0, 0.0, 2.0].map(Some)
    );
}

#[test]
fn a_history_has_targets_only_while_they_were_there_across_skipped_ticks_and_a_rollback() {
    let [old, heir, other] = [1 << 32, 2 << 32, 1 << 32 | 1].map(ObjectId::from_bits);
    let mut history = History::new(Ticks(10));
    assert_eq!(history.at(old, Moment::default()), None);
    history.record(Tick(1), [(other, 0.0_f32), (old, 1.0)]);
    history.record(Tick(5), [(other, 8.0), (heir, 2.0)]);
    let all_at = |history: &History<f32>, tick| Vec::from_iter(history.all_at(Tick(tick).into()));
    assert_eq!(all_at(&history, 2), [(old, 1.0), (other, 2.0)]);
    assert_eq!(history.at(heir, Tick(2).into()), None);
    assert_eq!(all_at(&history, u64::MAX), [(heir, 2.0), (other, 8.0)]);

    history.record(Tick(3), [(other, 1.0)]);
    assert_eq!(all_at(&history, 5), [(other, 1.0)]);
    history.record(Tick(23), [(other, 21.0)]);
    assert_eq!(all_at(&history, 0), [(other, 11.0)]);
}
