//! From the broker to the kernel.

use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use async_nats::{Client, Message, StatusCode, SubscribeError, Subscriber};
use futures_util::StreamExt;
use futures_util::stream::SelectAll;
use tickwright::Declaration;
use tickwright::FromBroker;
use tokio::time::sleep;

use super::link::LinkTask;
use super::sending::PROBE;
use super::stats::add;
use super::subjects::{name_in, pattern_of};

/// Beyond this many requests that the kernel has yet to answer, the oldest is forgotten.
const MAX_ASKERS: usize = 1 << 16;
/// A link that keeps dropping messages raises one fault in so long.
const LOSS_REPORT_PERIOD: Duration = Duration::from_secs(1);

impl LinkTask {
    pub(super) async fn subscribe(
        &self,
        client: &Client,
        inbox: &str,
    ) -> Result<SelectAll<Subscriber>, SubscribeError> {
        let (prefix, mut all) = (&self.settings.config.prefix, SelectAll::new());
        all.push(client.subscribe(format!("{inbox}.*.*")).await?);
        for event in self.heard.iter() {
            // As a group, so that each request is served once.
            all.push(match event.is_request() {
                true => {
                    client
                        .queue_subscribe(pattern_of(prefix, event), prefix.clone())
                        .await?
                }
                false => client.subscribe(pattern_of(prefix, event)).await?,
            });
        }
        Ok(all)
    }

    /// The client drops messages when its queues are full, and tells of only some. But once those are empty, all that
    /// it has read and not handed over is lost.
    pub(super) async fn listen(
        &self,
        client: &Client,
        mut messages: SelectAll<Subscriber>,
        inbox: &str,
    ) {
        let mut accounted = 0;
        let drain = poll_fn(|cx| {
            while let Poll::Ready(message) = messages.poll_next_unpin(cx) {
                let Some(message) = message else {
                    return Poll::Ready(());
                };
                let heard = match message.subject.strip_prefix(inbox) {
                    Some(words) => self.hear_answer(words, &message),
                    None => self.hear_event(&message),
                };
                heard.unwrap_or_else(|cause| self.reject(cause));
                accounted += 1;
            }
            let read = client.statistics().in_messages.load(Relaxed);
            add(
                &self.counters.dropped,
                read - std::mem::replace(&mut accounted, read),
            );
            Poll::Pending
        });
        // Otherwise tokio would have a queue pretend to be empty.
        tokio::task::unconstrained(drain).await;
    }

    fn hear_event(&self, message: &Message) -> Result<(), String> {
        let name = name_in(&self.settings.config.prefix, &message.subject)
            .ok_or("its subject is not UTF-8")?;
        let asker = message
            .reply
            .clone()
            .filter(|_| self.heard.get(&name).is_ok_and(Declaration::is_request));
        let event = text_of(message).and_then(|json| {
            self.heard
                .decode_json(&name, json)
                .map_err(|error| error.to_string())
        });
        let event = event.inspect_err(|cause| {
            asker
                .iter()
                .for_each(|asker| self.reply(asker.clone(), Err(cause.clone())))
        })?;
        let incoming = match asker {
            Some(asker) => {
                let ticket = self.tickets.replace(self.tickets.get() + 1);
                let mut askers = self.askers.borrow_mut();
                if askers.len() == MAX_ASKERS {
                    askers.pop_first();
                }
                askers.insert(ticket, asker);
                FromBroker::question(ticket, event)
            }
            None => FromBroker::event(event),
        };
        self.pass_in(incoming, message.payload.len());
        Ok(())
    }

    /// `words` is the end of its subject, which `send` chose.
    fn hear_answer(&self, words: &str, message: &Message) -> Result<(), String> {
        let stray = "it answers no request";
        let (sort, number) = words.trim_start_matches('.').split_once('.').ok_or(stray)?;
        let number = number.parse().map_err(|_| stray)?;
        if sort == PROBE {
            self.settled
                .update(|settled| settled.max(self.published().min(number)));
            self.outgoing.has_news.notify_one();
            return Ok(());
        }
        let asked = self.asked.borrow();
        let request = sort
            .parse()
            .ok()
            .and_then(|index: usize| asked.get(index))
            .ok_or(stray)?;
        let answer = match message.status {
            Some(StatusCode::NO_RESPONDERS) => Ok(FromBroker::unheard(number)),
            _ if is_an_error(message) => Ok(FromBroker::unanswered(number)),
            _ => text_of(message).and_then(|json| {
                FromBroker::answer(number, request, json).map_err(|error| error.to_string())
            }),
        };
        let answer = answer.inspect_err(|_| self.pass_in(FromBroker::unanswered(number), 0))?;
        self.pass_in(answer, message.payload.len());
        Ok(())
    }

    pub(super) fn pass_in(&self, incoming: FromBroker, text_bytes: usize) {
        add(
            &self.counters.dropped,
            self.incoming.push(incoming, text_bytes),
        );
    }

    pub(super) async fn deliver(&self) {
        loop {
            while let Some(mut incoming) = self.incoming.pop() {
                let pushed = poll_fn(|cx| self.end.borrow_mut().poll_push(cx, &mut incoming)).await;
                add(
                    if pushed.is_ok() {
                        &self.counters.received
                    } else {
                        &self.counters.dropped
                    },
                    1,
                );
            }
            self.incoming.has_news.notified().await;
        }
    }

    /// It goes past the buffer, which might drop it too.
    pub(super) async fn report_losses(&self) {
        let mut reported = 0;
        loop {
            sleep(LOSS_REPORT_PERIOD).await;
            let dropped = self.counters.dropped.load(Relaxed);
            if let count @ 1.. = dropped - std::mem::replace(&mut reported, dropped) {
                let mut report = FromBroker::dropped(format!(
                    "{count} dropped: more messages waited for the broker, or for this kernel, than buffer_bytes holds"
                ));
                // A kernel that refuses it has gone.
                let _ = poll_fn(|cx| self.end.borrow_mut().poll_push(cx, &mut report)).await;
            }
        }
    }
}

fn text_of(message: &Message) -> Result<&str, String> {
    str::from_utf8(&message.payload).map_err(|_| "its payload is not UTF-8".to_owned())
}

fn is_an_error(message: &Message) -> bool {
    serde_json::from_slice::<serde_json::Value>(&message.payload)
        .is_ok_and(|answer| answer.get("error").is_some())
}
