//! One kernel's connection, from start to end.
//!
//! ```text
//!        ──▶ collect ──▶ outgoing ──▶ send   ──▶
//! kernel                                         broker
//!        ◀── deliver ◀── incoming ◀── listen ◀──
//! ```
//!
//! The four run as one task, and each waits only for its own side.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, Event, Subject};
use parking_lot::Mutex;
use tickwright::{BrokerEnd, FromBroker};
use tickwright::{Catalogue, Declaration};
use tokio::select;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::buffer::Buffer;
use super::config::{CheckedConfig, delay_after};
use super::sending::Publication;
use super::stats::{Counters, add};
use super::tls::CertificateTrust;

pub(super) const WATCH_PERIOD: Duration = Duration::from_millis(100);
const MAX_FAREWELL: Duration = Duration::from_secs(1);

pub(super) struct LinkTask {
    /// For the log: from 1, in the order of attaching.
    number: u64,
    pub(super) settings: Arc<CheckedConfig>,
    pub(super) end: RefCell<BrokerEnd>,
    pub(super) heard: Catalogue,
    pub(super) counters: Arc<Counters>,
    pub(super) outgoing: Buffer<Publication>,
    pub(super) incoming: Buffer<FromBroker>,
    /// The types of request that the kernel has asked. An answer's subject holds an index.
    pub(super) asked: RefCell<Vec<Declaration>>,
    /// By ticket, where the kernel's answers go.
    pub(super) askers: RefCell<BTreeMap<u64, Subject>>,
    pub(super) tickets: Cell<u64>,
    /// How many of the published messages are confirmed or counted as in doubt.
    pub(super) settled: Cell<u64>,
}

impl LinkTask {
    pub(super) fn new(
        number: u64,
        settings: Arc<CheckedConfig>,
        end: BrokerEnd,
        heard: Catalogue,
        counters: Arc<Counters>,
    ) -> Self {
        let (max_bytes, (asked, askers, tickets, settled)) =
            (settings.config.buffer_bytes, Default::default());
        let (outgoing, incoming) = (Buffer::new(max_bytes), Buffer::new(max_bytes));
        Self {
            number,
            settings,
            end: end.into(),
            heard,
            counters,
            outgoing,
            incoming,
            asked,
            askers,
            tickets,
            settled,
        }
    }

    pub(super) async fn run(self, mut stop: watch::Receiver<()>) {
        let lifetime = async {
            select! {
                () = self.collect() => {}
                _ = stop.changed() => { self.take_outgoing(); }
            }
            let _ = timeout(MAX_FAREWELL, self.farewell()).await;
        };
        select! {
            () = lifetime => {}
            () = self.exchange() => {}
            () = self.deliver() => {}
            () = self.report_losses() => {}
        }
        self.doubt_the_unconfirmed();
        add(
            &self.counters.dropped,
            self.counters.waiting.swap(0, Relaxed) + self.incoming.len(),
        );
        self.counters.is_connected.store(false, Relaxed);
    }

    async fn exchange(&self) {
        let trust = Arc::new(CertificateTrust::new(&self.settings));
        let client = self.connect(&trust).await;
        let inbox = client.new_inbox();
        // First, so that no answer comes before its subscription.
        if let Ok(messages) = self.subscribe(&client, &inbox).await {
            select! {
                () = self.watch(&client) => {}
                () = self.follow_cluster(&client, &trust) => {}
                () = self.send(&client, &inbox) => {}
                () = self.listen(&client, messages, &inbox) => {}
            }
        }
    }

    /// The client could repeat this itself, as it does later on, but would not tell why it fails.
    async fn connect(&self, trust: &Arc<CertificateTrust>) -> Client {
        let (troubles, mut attempts) = (Arc::new(TroubleLog(Mutex::default(), self.number)), 0);
        loop {
            let (later_troubles, counters) = (troubles.clone(), self.counters.clone());
            let options = self.settings.options(trust).event_callback(move |event| {
                match event {
                    Event::Connected => later_troubles.0.lock().clear(),
                    Event::ServerError(error)
                        if error
                            .to_string()
                            .to_lowercase()
                            .contains("permissions violation") =>
                    {
                        add(&counters.rejected, 1);
                        later_troubles.log(error);
                    }
                    Event::ServerError(_) | Event::ClientError(_) => later_troubles.log(event),
                    _ => {}
                }
                std::future::ready(())
            });
            match options.connect(&*self.settings.servers).await {
                Ok(client) => return client,
                Err(error) => troubles.log(error),
            }
            attempts += 1;
            sleep(delay_after(attempts)).await;
        }
    }

    pub(super) fn is_connected(&self) -> bool {
        self.counters.is_connected.load(Relaxed)
    }

    pub(super) fn published(&self) -> u64 {
        self.counters.published.load(Relaxed)
    }

    /// Logs the first, the second, the fourth and so on.
    pub(super) fn reject(&self, cause: impl Display) {
        let count = add(&self.counters.rejected, 1);
        if count.is_power_of_two() {
            tracing::warn!(
                link = self.number,
                count,
                "a message to or from the broker was rejected: {cause}"
            );
        }
    }

    /// The client's events can be dropped, and its state and count cannot.
    async fn watch(&self, client: &Client) {
        loop {
            let is_connected = client.connection_state() == State::Connected;
            let connections = client.statistics().connects.load(Relaxed);
            let is_new = self.counters.connections.swap(connections, Relaxed) != connections;
            let was_connected = self.counters.is_connected.swap(is_connected, Relaxed);
            if was_connected && (is_new || !is_connected) {
                self.doubt_the_unconfirmed();
                tracing::warn!(link = self.number, "the broker is lost");
            }
            if is_connected && (is_new || !was_connected) {
                self.outgoing.has_news.notify_one();
                tracing::info!(
                    link = self.number,
                    dropped = self.counters.dropped.load(Relaxed),
                    "the broker is connected"
                );
            }
            if self.settled.get() < self.published() {
                // It may be time for another probe.
                self.outgoing.has_news.notify_one();
            }
            sleep(if is_connected {
                WATCH_PERIOD
            } else {
                WATCH_PERIOD / 4
            })
            .await;
        }
    }

    fn doubt_the_unconfirmed(&self) {
        add(
            &self.counters.in_doubt,
            self.published() - self.settled.replace(self.published()),
        );
    }

    async fn farewell(&self) {
        while self.outgoing.len() > 0 || self.settled.get() < self.published() {
            sleep(Duration::from_millis(5)).await;
        }
    }
}

/// The last one, which is not logged again, and the link's number.
struct TroubleLog(Mutex<String>, u64);

impl TroubleLog {
    fn log(&self, trouble: impl Display) {
        let words = trouble.to_string();
        if std::mem::replace(&mut *self.0.lock(), words.clone()) != words {
            tracing::warn!(link = self.1, "trouble with the broker: {words:?}");
        }
    }
}
