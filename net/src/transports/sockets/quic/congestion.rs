//! Quinn's congestion control, made to let a closing packet through.
//!
//! Quinn holds back even the packet that closes a connection while other data waits for the window,
//! so a busy peer would never learn the reason. A closed connection sends nothing else.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use quinn_proto::congestion::{Controller, ControllerFactory, CubicConfig};
use quinn_proto::{Connection, RttEstimator};

pub(super) struct Factory;

impl ControllerFactory for Factory {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        let cubic = Arc::new(CubicConfig::default()).build(now, mtu);
        Box::new(Liftable {
            cubic,
            is_lifted: Arc::default(),
        })
    }
}

struct Liftable {
    cubic: Box<dyn Controller>,
    /// Shared, since quinn gives out only clones. Relaxed, since one thread drives a connection.
    is_lifted: Arc<AtomicBool>,
}

/// Lifts the limit on a connection that has been closed.
pub(super) fn lift(connection: &Connection) {
    if let Ok(controller) = connection
        .congestion_state()
        .clone_box()
        .into_any()
        .downcast::<Liftable>()
    {
        controller.is_lifted.store(true, Relaxed);
    }
}

impl Controller for Liftable {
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
        self.cubic.on_ack(now, sent, bytes, idle, rtt);
    }

    fn on_end_acks(&mut self, now: Instant, in_flight: u64, idle: bool, largest: Option<u64>) {
        self.cubic.on_end_acks(now, in_flight, idle, largest);
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, persists: bool, lost: u64) {
        self.cubic.on_congestion_event(now, sent, persists, lost);
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.cubic.on_mtu_update(mtu);
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        let (cubic, is_lifted) = (self.cubic.clone_box(), self.is_lifted.clone());
        Box::new(Self { cubic, is_lifted })
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}
