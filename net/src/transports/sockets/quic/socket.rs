//! The UDP socket under QUIC, which moves many packets in each call.

use std::io::{self, ErrorKind, IoSliceMut};
use std::net::SocketAddr;
use std::time::Duration;

use mio::net::UdpSocket;
use mio::{Interest, Registry};
use parking_lot::Mutex;
use quinn_proto::Transmit;
use quinn_udp::{EcnCodepoint, RecvMeta, UdpSocketState};

use super::bad_network::BadNetwork;
use super::clock::QuicClock;
use super::outbox::{Outbox, packets_in};
use crate::protocol::transport::LinkConditions;
use crate::transports::sockets::cannot_bind;
use crate::transports::sockets::poller::UDP;

/// What one call may receive. A socket that only makes connections has fewer slots.
const BATCH: usize = 32;
const CLIENT_BATCH: usize = 8;
// Or every batch would be a short one.
const _: () = assert!(!cfg!(target_os = "linux") || BATCH <= quinn_udp::BATCH_SIZE);
/// The system may join packets from one sender, up to the size of one UDP datagram.
const SLOT_BYTES: usize = 64 << 10;
/// Slots that one update fills, so that a flood cannot keep the thread from sending.
const MAX_SLOTS_PER_UPDATE: usize = 1024;
/// The most packets for one peer that the system is left to cut apart.
const MAX_SEGMENTS: usize = 16;
/// Asked for, each way, so that a burst from or for many clients survives.
const SYSTEM_BUFFER_BYTES: usize = 2 << 20;

pub(super) struct Packet<'a> {
    pub(super) meta: &'a RecvMeta,
    pub(super) bytes: &'a [u8],
}

pub(super) struct Socket {
    udp: UdpSocket,
    state: UdpSocketState,
    pub(super) clock: QuicClock,
    /// No two threads ever want it, since a bad link is driven without the pool.
    bad_network: Option<Mutex<BadNetwork>>,
    /// It is bound to all of the machine's addresses, so each packet must say which it is from.
    pub(super) has_many_addresses: bool,
    /// The last receive left packets behind, for which no new readiness will come.
    pub(super) has_more: bool,
}

impl Socket {
    pub(super) fn bind(address: SocketAddr, registry: &Registry) -> io::Result<Self> {
        let mut udp =
            UdpSocket::bind(address).map_err(|error| cannot_bind("UDP", address, error))?;
        registry.register(&mut udp, UDP, Interest::READABLE)?;
        let state = UdpSocketState::new((&udp).into())?;
        // The default size works too.
        let _ = state.set_recv_buffer_size((&udp).into(), SYSTEM_BUFFER_BYTES);
        let _ = state.set_send_buffer_size((&udp).into(), SYSTEM_BUFFER_BYTES);
        Ok(Self {
            udp,
            state,
            clock: QuicClock::new(),
            bad_network: None,
            has_more: false,
            has_many_addresses: address.ip().to_canonical().is_unspecified(),
        })
    }

    pub(super) fn new_buffer(is_server: bool) -> Vec<u8> {
        vec![0; SLOT_BYTES * if is_server { BATCH } else { CLIENT_BATCH }]
    }

    pub(super) fn local_address(&self) -> io::Result<SocketAddr> {
        self.udp.local_addr()
    }

    pub(super) fn may_fragment(&self) -> bool {
        self.state.may_fragment()
    }

    pub(super) fn condition(&mut self, conditions: LinkConditions, seed: u64) {
        match &mut self.bad_network {
            Some(network) => network.get_mut().conditions = conditions,
            None if conditions == LinkConditions::default() => {}
            None => self.bad_network = Some(BadNetwork::new(conditions, seed).into()),
        }
    }

    pub(super) fn is_conditioned(&self) -> bool {
        self.bad_network.is_some()
    }

    /// How many packets a message may hold. A bad link must get each by itself.
    pub(super) fn max_segments(&self) -> usize {
        match self.bad_network {
            Some(_) => 1,
            None => self.state.max_gso_segments().min(MAX_SEGMENTS),
        }
    }

    /// How long, up to `timeout`, it has nothing to do without news from the system.
    pub(super) fn patience(&self, timeout: Duration) -> Duration {
        match (self.bad_network.as_ref()).and_then(|network| network.lock().next_arrival()) {
            _ if self.has_more => Duration::ZERO,
            Some(due) => timeout.min(due.saturating_sub(self.clock.elapsed())),
            None => timeout,
        }
    }

    /// Hands over what has arrived, and returns whether there may be more. `buffer` is from `new_buffer`.
    pub(super) fn receive(
        &self,
        buffer: &mut [u8],
        mut each: impl FnMut(Packet<'_>),
    ) -> io::Result<bool> {
        let batch = buffer.len() / SLOT_BYTES;
        let mut slots = buffer.chunks_mut(SLOT_BYTES);
        let mut slots: [_; BATCH] =
            std::array::from_fn(|_| IoSliceMut::new(slots.next().unwrap_or_default()));
        let (slots, mut metas) = (&mut slots[..batch], [RecvMeta::default(); BATCH]);
        for _ in 0..MAX_SLOTS_PER_UPDATE / batch {
            let received =
                (self.udp).try_io(|| self.state.recv((&self.udp).into(), slots, &mut metas));
            let count = match received {
                Ok(count) => count,
                Err(error) => match error.kind() {
                    ErrorKind::WouldBlock => return Ok(false),
                    // Some systems report an earlier packet's bounce here; QUIC's timeouts decide.
                    ErrorKind::ConnectionReset
                    | ErrorKind::ConnectionRefused
                    | ErrorKind::Interrupted => 0,
                    _ => return Err(error),
                },
            };
            for (meta, slot) in metas.iter().zip(&*slots).take(count) {
                for bytes in slot[..meta.len].chunks(meta.stride.max(1)) {
                    each(Packet { meta, bytes });
                }
            }
            // Linux gives a short batch only when it has no more, and signals each later packet anew.
            if cfg!(target_os = "linux") && (1..batch).contains(&count) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Empties the outbox.
    pub(super) fn send(&self, outbox: &mut Outbox) {
        let (mut done, mut dropped) = (0, 0);
        while done < outbox.len() {
            #[cfg(target_os = "linux")]
            if outbox.len() - done > 1 && !self.is_conditioned() {
                use std::os::fd::AsFd;
                done += super::sendmmsg::send(self.udp.as_fd(), outbox.messages(done));
            }
            // One that a batch has stopped at goes alone, by which quinn learns what the system cannot do.
            if let Some((transmit, bytes)) = outbox.messages(done).next() {
                let is_sent = match &self.bad_network {
                    Some(network) => network.lock().carry(self.clock.elapsed(), transmit, bytes),
                    None => try_send(&self.udp, &self.state, transmit, bytes),
                };
                dropped += if is_sent { 0 } else { packets_in(transmit) };
                done += 1;
            }
        }
        outbox.dropped += dropped;
        outbox.clear();
    }

    /// Sends what a bad link has held back until then. Returns how many packets the system has refused.
    pub(super) fn release(&mut self, until: impl FnOnce(&QuicClock) -> Duration) -> u64 {
        let mut dropped = 0;
        if let Some(network) = &mut self.bad_network {
            (network.get_mut()).release(until(&self.clock), |transmit, bytes| {
                dropped += u64::from(!try_send(&self.udp, &self.state, transmit, bytes));
            });
        }
        dropped
    }
}

/// A real network would still deliver what is on its way, such as a goodbye.
impl Drop for Socket {
    fn drop(&mut self) {
        self.release(|_| Duration::MAX);
    }
}

fn try_send(udp: &UdpSocket, state: &UdpSocketState, transmit: &Transmit, bytes: &[u8]) -> bool {
    let transmit = quinn_udp::Transmit {
        destination: transmit.destination,
        ecn: transmit
            .ecn
            .and_then(|ecn| EcnCodepoint::from_bits(ecn as u8)),
        contents: bytes,
        segment_size: transmit.segment_size,
        src_ip: transmit.src_ip,
    };
    state.try_send(udp.into(), &transmit).is_ok()
}
