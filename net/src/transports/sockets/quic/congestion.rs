//! Quinn's Cubic, with two changes for games.
//!
//! Cubic takes every loss for congestion. A radio link loses a few packets in a hundred however little is sent,
//! and the window then shrinks below what even a game needs. So Cubic is not told of a loss that nothing else
//! points to: the loss is light, no queue has formed, no router has marked a packet, and the window is a game's.
//!
//! Quinn also holds back even the packet that closes a connection while other data waits for the window,
//! so a busy peer would never learn the reason. A closed connection sends nothing else.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use quinn_proto::congestion::{Controller, ControllerFactory, CubicConfig};
use quinn_proto::{Connection, RttEstimator};

/// The share of bytes beyond which loss counts as congestion by itself.
const MAX_LIGHT_LOSS: f64 = 0.1;
/// The same for a window no larger than a new connection's, which few lines are too slow for. Cubic would take
/// it down to two packets.
const MAX_LOSS_OF_A_SMALL_WINDOW: f64 = 0.3;
/// That share is of about so many of the latest packets.
const LOSS_MEMORY_PACKETS: f64 = 128.0;
/// A round trip this much longer than the shortest shows a queue.
const MIN_QUEUE_DELAY: Duration = Duration::from_millis(50);
/// A window that allows more than this is a download's, which must yield to its neighbours as TCP would. It is
/// twice the default send rate, since a window is not used evenly.
const MAX_GAME_BYTES_PER_SECOND: f64 = (512 << 10) as f64;
/// QUIC's default, for which a packet stays in the window beyond its round trip.
const MAX_ACK_DELAY: Duration = Duration::from_millis(25);

pub(super) struct Factory;

impl ControllerFactory for Factory {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        let cubic = Arc::new(CubicConfig::default()).build(now, mtu);
        Box::new(GameCubic {
            cubic,
            signs: CongestionSigns::new(mtu),
            is_lifted: Arc::default(),
        })
    }
}

/// What tells congestion from chance.
#[derive(Clone, Copy)]
struct CongestionSigns {
    /// Both fade with each acknowledged packet.
    acked_bytes: f64,
    lost_bytes: f64,
    round_trip: Duration,
    queue_delay: Duration,
}

impl CongestionSigns {
    fn new(mtu: u16) -> Self {
        Self {
            // A clean past, or one loss among the first few packets would be heavy.
            acked_bytes: LOSS_MEMORY_PACKETS / 4.0 * f64::from(mtu),
            lost_bytes: 0.0,
            round_trip: Duration::ZERO,
            queue_delay: Duration::ZERO,
        }
    }

    fn note_ack(&mut self, bytes: u64, rtt: &RttEstimator) {
        let fading = 1.0 - 1.0 / LOSS_MEMORY_PACKETS;
        self.acked_bytes = self.acked_bytes * fading + bytes as f64;
        self.lost_bytes *= fading;
        self.round_trip = rtt.get();
        self.queue_delay = rtt.get().saturating_sub(rtt.min());
    }

    fn show_congestion(&self, cubic: &dyn Controller) -> bool {
        let window_bytes = cubic.window();
        let max_loss = match window_bytes <= cubic.initial_window() {
            true => MAX_LOSS_OF_A_SMALL_WINDOW,
            false => MAX_LIGHT_LOSS,
        };
        let in_flight_for = (self.round_trip + MAX_ACK_DELAY).as_secs_f64();
        self.lost_bytes > max_loss * (self.lost_bytes + self.acked_bytes)
            || self.queue_delay > MIN_QUEUE_DELAY
            || window_bytes as f64 > MAX_GAME_BYTES_PER_SECOND * in_flight_for
    }
}

struct GameCubic {
    cubic: Box<dyn Controller>,
    signs: CongestionSigns,
    /// Shared, since quinn gives out only clones. Relaxed, since one thread drives a connection.
    is_lifted: Arc<AtomicBool>,
}

/// Lifts the limit on a connection that has been closed.
pub(super) fn lift(connection: &Connection) {
    if let Ok(controller) = connection
        .congestion_state()
        .clone_box()
        .into_any()
        .downcast::<GameCubic>()
    {
        controller.is_lifted.store(true, Relaxed);
    }
}

impl Controller for GameCubic {
    fn window(&self) -> u64 {
        if self.is_lifted.load(Relaxed) {
            u64::MAX
        } else {
            self.cubic.window()
        }
    }

    fn initial_window(&self) -> u64 {
        self.cubic.initial_window()
    }

    fn on_sent(&mut self, now: Instant, bytes: u64, last_packet: u64) {
        self.cubic.on_sent(now, bytes, last_packet);
    }

    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, idle: bool, rtt: &RttEstimator) {
        self.signs.note_ack(bytes, rtt);
        self.cubic.on_ack(now, sent, bytes, idle, rtt);
    }

    fn on_end_acks(&mut self, now: Instant, in_flight: u64, idle: bool, largest: Option<u64>) {
        self.cubic.on_end_acks(now, in_flight, idle, largest);
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, persists: bool, lost: u64) {
        self.signs.lost_bytes += lost as f64;
        let is_marked = lost == 0;
        if persists || is_marked || self.signs.show_congestion(&*self.cubic) {
            self.cubic.on_congestion_event(now, sent, persists, lost);
        }
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.cubic.on_mtu_update(mtu);
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self {
            cubic: self.cubic.clone_box(),
            signs: self.signs,
            is_lifted: self.is_lifted.clone(),
        })
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}
