//! From the kernel to the broker.

use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use async_nats::connection::State;
use async_nats::{Client, Subject};
use tickwright::AnyEvent;
use tickwright::{FromBroker, ToBroker};

use super::link::LinkTask;
use super::stats::add;
use super::subjects::{MAX_SUBJECT_BYTES, subject_of};

/// The word of the inbox at which a probe comes back.
pub(super) const PROBE: &str = "probe";

/// Whoever subscribes to every subject swallows probes.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Publication {
    subject: Subject,
    json: String,
    /// For a request: its type's index among the asked, and its ticket.
    asks: Option<(usize, u64)>,
}

impl LinkTask {
    /// Ends when the kernel has.
    pub(super) async fn collect(&self) {
        while !self.take_outgoing() {
            // A kernel that is stepped without a pause must not keep the thread.
            tokio::task::yield_now().await;
            poll_fn(|cx| self.end.borrow_mut().poll_ready(cx)).await;
        }
    }

    /// Returns whether the kernel has ended.
    pub(super) fn take_outgoing(&self) -> bool {
        self.end.borrow_mut().drain(|outgoing| match outgoing {
            ToBroker::Event(event) => _ = self.publish(event, None),
            // It would be stale by the time that it could be sent.
            ToBroker::Question(ticket, _) if !self.is_connected() => {
                self.pass_in(FromBroker::unheard(ticket), 0)
            }
            ToBroker::Question(ticket, request) => {
                if !self.publish(request, Some((self.index_of(request), ticket))) {
                    self.pass_in(FromBroker::unanswered(ticket), 0);
                }
            }
            ToBroker::Answer(ticket, answer) => {
                self.answer(ticket, answer.to_json().map_err(|error| error.to_string()))
            }
            ToBroker::Unanswered(ticket) => {
                self.answer(ticket, Err("the server failed".to_owned()))
            }
        })
    }

    /// Returns whether the event was queued.
    fn publish(&self, event: AnyEvent<'_>, asks: Option<(usize, u64)>) -> bool {
        let name = event.declaration().name();
        let subject = subject_of(&self.settings.config.prefix, event);
        let json = match event.to_json() {
            _ if !event.declaration().is_brokered() => {
                Err(format!("{name} is not declared `brokered`"))
            }
            _ if subject.len() > MAX_SUBJECT_BYTES => Err(format!(
                "a subject of {name} is over {MAX_SUBJECT_BYTES} bytes"
            )),
            json => json.map_err(|error| error.to_string()),
        };
        let queued = json.map(|json| {
            self.queue(Publication {
                subject: subject.into(),
                json,
                asks,
            })
        });
        queued.map_err(|cause| self.reject(cause)).is_ok()
    }

    fn index_of(&self, request: AnyEvent<'_>) -> usize {
        let (mut asked, request) = (self.asked.borrow_mut(), request.declaration());
        asked
            .iter()
            .position(|known| known.name() == request.name())
            .unwrap_or_else(|| {
                asked.push(request.clone());
                asked.len() - 1
            })
    }

    fn answer(&self, ticket: u64, json: Result<String, String>) {
        match self.askers.borrow_mut().remove(&ticket) {
            Some(asker) => self.reply(asker, json),
            None => _ = add(&self.counters.dropped, 1),
        }
    }

    pub(super) fn reply(&self, subject: Subject, json: Result<String, String>) {
        let json = json.unwrap_or_else(|cause| serde_json::json!({ "error": cause }).to_string());
        self.queue(Publication {
            subject,
            json,
            asks: None,
        });
    }

    fn queue(&self, publication: Publication) {
        let text_bytes = publication.subject.len() + publication.json.len();
        add(
            &self.counters.dropped,
            self.outgoing.push(publication, text_bytes),
        );
        self.counters.waiting.store(self.outgoing.len(), Relaxed);
    }

    /// Core NATS confirms nothing, so messages are followed by a *probe*: a request that nobody serves. The broker's
    /// "no responders" then says that it has read them.
    pub(super) async fn send(&self, client: &Client, inbox: &str) {
        let (nobody, mut probed, mut probed_at) = (client.new_inbox(), 0, Instant::now());
        loop {
            let is_connected = self.is_connected() && client.connection_state() == State::Connected;
            let may_probe = probed <= self.settled.get() || probed_at.elapsed() > PROBE_TIMEOUT;
            if is_connected && may_probe && self.settled.get() < self.published() {
                probed = self.published();
                probed_at = Instant::now();
                let _ = client
                    .publish_with_reply(
                        nobody.clone(),
                        format!("{inbox}.{PROBE}.{probed}"),
                        "".into(),
                    )
                    .await;
            }
            match is_connected.then(|| self.outgoing.pop()).flatten() {
                Some(publication) => self.send_one(client, inbox, publication).await,
                None => self.outgoing.has_news.notified().await,
            }
        }
    }

    async fn send_one(
        &self,
        client: &Client,
        inbox: &str,
        Publication {
            subject,
            json,
            asks,
        }: Publication,
    ) {
        let sent = match asks {
            Some((index, ticket)) => {
                client
                    .publish_with_reply(subject, format!("{inbox}.{index}.{ticket}"), json.into())
                    .await
            }
            None => client.publish(subject, json.into()).await,
        };
        self.counters.waiting.store(self.outgoing.len(), Relaxed);
        match sent {
            Ok(()) => _ = add(&self.counters.published, 1),
            Err(error) => {
                self.reject(error);
                asks.into_iter()
                    .for_each(|(_, ticket)| self.pass_in(FromBroker::unanswered(ticket), 0));
            }
        }
    }
}
