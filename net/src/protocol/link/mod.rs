//! Numbered packets, and one verdict for each, in order: delivered or lost.
//!
//! The receiver reads packets in the order of their numbers and never goes back, so its verdicts are
//! final: a packet that is reported lost has had no effect, and never will.

mod header;
mod reorder;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::Duration;

pub(crate) use header::Header;
use header::Losses;
pub(crate) use reorder::Arrival;
use reorder::WaitingRoom;

use crate::protocol::bits::{BitReader, BitWriter, Extras, Malformed};

/// The most packets without a verdict. At 128 Hz and a round trip of 500 ms that is 16 a tick.
pub(crate) const WINDOW: usize = 1024;
/// How long an acknowledgement waits for a packet that would go out anyway.
const ACK_DELAY: Duration = Duration::from_millis(25);
/// How often a sender with nothing new asks for the verdicts that it lacks.
const PROBE_PERIOD: Duration = Duration::from_millis(50);

/// No link that works at all loses this many in a row.
const HOPELESS_LOSSES: u32 = 64;

/// The packets of one connection. `R` is what the sender remembers of each.
pub(crate) struct Link<R> {
    /// The number of our last packet that has its verdict. The first packet is 1.
    settled: u64,
    /// The packets that have no verdict yet, with their times of sending.
    in_flight: VecDeque<(Duration, R)>,
    last_sent: Duration,
    streak: LossStreak,
    /// The number of the peer's last packet that has its verdict, and when it came.
    resolved: u64,
    resolved_arrival: Duration,
    /// The lost ones among those whose verdicts the peer may lack, with when each was first missed.
    losses: VecDeque<(u64, Duration)>,
    ack_due: Option<Duration>,
    room: WaitingRoom,
    pub(crate) meter: Meter,
}

/// Our packets that were lost since one was last delivered.
#[derive(Default)]
struct LossStreak {
    packets: u32,
    /// From the first to the last, without what any pause had beyond a second.
    span: Duration,
    last_sent: Duration,
}

impl LossStreak {
    fn note(&mut self, sent: Duration, is_lost: bool) {
        let pause =
            (sent - std::mem::replace(&mut self.last_sent, sent)).min(Duration::from_secs(1));
        if is_lost {
            self.packets = self.packets.saturating_add(1);
            self.span += pause;
        } else {
            self.packets = 0;
            self.span = Duration::ZERO;
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Meter {
    pub(crate) round_trip: Option<Duration>,
    pub(crate) loss: f32,
    pub(crate) packets_lost: u64,
}

/// The number nearest to `near` that has these low bits. `None` if that is below zero.
fn widen(low: u16, near: u64) -> Option<u64> {
    near.checked_add_signed((low.wrapping_sub(near as u16) as i16).into())
}

impl<R> Link<R> {
    pub(crate) fn new(now: Duration) -> Self {
        Self {
            settled: 0,
            in_flight: VecDeque::new(),
            last_sent: now,
            streak: LossStreak::default(),
            resolved: 0,
            resolved_arrival: now,
            losses: VecDeque::new(),
            ack_due: None,
            room: WaitingRoom::default(),
            meter: Meter::default(),
        }
    }

    pub(crate) fn has_window(&self) -> bool {
        self.in_flight.len() < WINDOW
    }

    /// When the oldest packet without a verdict was sent.
    pub(crate) fn waiting_since(&self) -> Option<Duration> {
        self.in_flight.front().map(|&(sent, _)| sent)
    }

    /// Whether verdicts come, but for this long none has been of a delivery.
    pub(crate) fn is_black_hole(&self, timeout: Duration) -> bool {
        self.streak.packets >= HOPELESS_LOSSES && self.streak.span >= timeout
    }

    /// After an outage, which is not held against the peer.
    pub(crate) fn forgive_silence(&mut self, now: Duration) {
        (self.in_flight.iter_mut()).for_each(|(sent, _)| *sent = now);
        self.streak = LossStreak::default();
    }

    /// When a packet must go out, if only a bare header.
    pub(crate) fn header_due(&self, keep_alive: Duration) -> Duration {
        let silence = if self.in_flight.is_empty() {
            keep_alive
        } else {
            PROBE_PERIOD.min(keep_alive)
        };
        self.ack_due
            .unwrap_or(Duration::MAX)
            .min(self.last_sent + silence)
    }

    /// When [`next_to_read`](Self::next_to_read) stops waiting for a missing packet.
    pub(crate) fn reading_due(&self) -> Duration {
        self.room.deadline()
    }

    /// Starts the next packet, or a bare header, which takes no number and gets no verdict.
    pub(crate) fn write_header(&self, has_body: bool, now: Duration, writer: &mut BitWriter) {
        let unsettled = self.in_flight.len() + usize::from(has_body);
        let mut losses = Losses::default();
        self.losses
            .iter()
            .for_each(|&(number, _)| losses.insert((self.resolved - number) as usize));
        let header = Header {
            has_body,
            number: (self.settled + unsettled as u64) as u16,
            unsettled: unsettled as u16,
            acknowledged: self.resolved as u16,
            delay: now.saturating_sub(self.resolved_arrival),
            losses,
        };
        header.write(writer);
    }

    /// Follows `write_header`, with a record if there was a body.
    pub(crate) fn note_sent(&mut self, record: Option<R>, now: Duration) {
        self.in_flight.extend(record.map(|record| (now, record)));
        self.last_sent = now;
        self.ack_due = None;
    }

    /// Takes in a packet, and hands out the verdicts that it brings. Its body waits for its turn.
    pub(crate) fn accept(
        &mut self,
        bytes: &[u8],
        now: Duration,
        mut verdict: impl FnMut(R, bool),
    ) -> Result<(), Malformed> {
        let (mut words, mut extras) = (self.room.words_of(bytes), Extras::default());
        let mut reader = BitReader::new(&words, 0..bytes.len() * 8, &mut extras);
        let header = Header::read(&mut reader)?;
        let body = reader.position()..bytes.len() * 8;
        if !header.has_body && body.len() >= 8 {
            return Err(Malformed::new("bytes follow a bare header"));
        }
        self.settle(&header, now, &mut verdict)?;
        let number = widen(header.number, self.resolved).filter(|&number| {
            number
                .checked_sub(header.unsettled.into())
                .is_some_and(|settled| settled <= self.resolved)
        });
        let number =
            number.ok_or_else(|| Malformed::new("a packet's number is outside the window"))?;
        if header.unsettled > 0 {
            self.ack_due.get_or_insert(now + ACK_DELAY);
        }
        if number > self.resolved {
            let (words, body) = (std::mem::take(&mut words), header.has_body.then_some(body));
            self.room.add(
                Arrival {
                    number,
                    time: now,
                    words,
                    body,
                },
                self.resolved,
            );
        } else if let Ok(place) = self
            .losses
            .binary_search_by_key(&number, |&(number, _)| number)
            && header.has_body
        {
            self.room.learn(now.saturating_sub(self.losses[place].1));
        }
        self.room.recycle(words);
        let known = number - u64::from(header.unsettled);
        while self
            .losses
            .pop_front_if(|(number, _)| *number <= known)
            .is_some()
        {}
        Ok(())
    }

    fn settle(
        &mut self,
        header: &Header,
        now: Duration,
        verdict: &mut impl FnMut(R, bool),
    ) -> Result<(), Malformed> {
        let newest = widen(header.acknowledged, self.settled)
            .filter(|&newest| newest <= self.settled + self.in_flight.len() as u64);
        let newest =
            newest.ok_or_else(|| Malformed::new("it acknowledges a packet that was never sent"))?;
        while let Some((sent, record)) = self.in_flight.pop_front_if(|_| self.settled < newest) {
            self.settled += 1;
            let is_lost = header.losses.contains((newest - self.settled) as usize);
            let meter = &mut self.meter;
            self.streak.note(sent, is_lost);
            meter.packets_lost += u64::from(is_lost);
            meter.loss += (f32::from(is_lost) - meter.loss) / 64.0;
            if self.settled == newest && !is_lost {
                let sample = now.saturating_sub(sent).saturating_sub(header.delay);
                meter.round_trip = Some(
                    meter
                        .round_trip
                        .map_or(sample, |mean| (mean * 7 + sample) / 8),
                );
            }
            verdict(record, !is_lost);
        }
        Ok(())
    }

    /// The next packet whose turn has come. It counts as delivered, and all before it as lost.
    pub(crate) fn next_to_read(&mut self, now: Duration, may_give_up: bool) -> Option<Arrival> {
        loop {
            let (arrival, missed_at) = self.room.take_next(self.resolved, now, may_give_up)?;
            let lost = self.resolved + 1..arrival.number + u64::from(arrival.body.is_none());
            self.losses.extend(lost.map(|number| (number, missed_at)));
            self.resolved = arrival.number;
            self.resolved_arrival = arrival.time;
            self.ack_due.get_or_insert(now + ACK_DELAY);
            match arrival.body {
                Some(_) => return Some(arrival),
                None => self.recycle(arrival),
            }
        }
    }

    pub(crate) fn recycle(&mut self, arrival: Arrival) {
        self.room.recycle(arrival.words);
    }
}
