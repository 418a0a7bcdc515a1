//! The UDP socket under QUIC, with batched receiving.

use std::io::{self, ErrorKind, IoSliceMut};
use std::net::SocketAddr;
use std::time::Duration;

use mio::net::UdpSocket;
use mio::{Interest, Registry};
use quinn_proto::Transmit;
use quinn_udp::{EcnCodepoint, RecvMeta, UdpSocketState};

use super::bad_network::BadNetwork;
use super::clock::QuicClock;
use crate::protocol::transport::LinkConditions;
use crate::transports::sockets::cannot_bind;
use crate::transports::sockets::poller::UDP;

const BATCH: usize = 8;
// Or every batch would be a short one.
const _: () = assert!(!cfg!(target_os = "linux") || BATCH <= quinn_udp::BATCH_SIZE);
/// The system may join packets from one sender, up to the size of one UDP datagram.
const SLOT_BYTES: usize = 64 << 10;
/// Batches in one update, so that a flood cannot keep the thread from sending.
const MAX_BATCHES: usize = 128;
/// Asked for, so that a burst from many clients survives the thread being busy.
const SYSTEM_BUFFER_BYTES: usize = 2 << 20;

pub(super) struct Packet<'a> {
    pub(super) meta: &'a RecvMeta,
    pub(super) bytes: &'a [u8],
}

pub(super) struct Socket {
    udp: UdpSocket,
    state: UdpSocketState,
    pub(super) clock: QuicClock,
    bad_network: Option<BadNetwork>,
    /// The last receive left packets behind, for which no new readiness will come.
    has_more: bool,
    pub(super) dropped: u64,
}

impl Socket {
    pub(super) fn bind(address: SocketAddr, registry: &Registry) -> io::Result<Self> {
        let mut udp =
            UdpSocket::bind(address).map_err(|error| cannot_bind("UDP", address, error))?;
        registry.register(&mut udp, UDP, Interest::READABLE)?;
        let state = UdpSocketState::new((&udp).into())?;
        // The default size works too.
        let _ = state.set_recv_buffer_size((&udp).into(), SYSTEM_BUFFER_BYTES);
        Ok(Self {
            udp,
            state,
            clock: QuicClock::new(),
            bad_network: None,
            has_more: false,
            dropped: 0,
        })
    }

    pub(super) fn new_buffer() -> Vec<u8> {
        vec![0; BATCH * SLOT_BYTES]
    }

    pub(super) fn local_address(&self) -> io::Result<SocketAddr> {
        self.udp.local_addr()
    }

    pub(super) fn may_fragment(&self) -> bool {
        self.state.may_fragment()
    }

    pub(super) fn condition(&mut self, conditions: LinkConditions, seed: u64) {
        match &mut self.bad_network {
            Some(network) => network.conditions = conditions,
            None if conditions == LinkConditions::default() => {}
            None => self.bad_network = Some(BadNetwork::new(conditions, seed)),
        }
    }

    /// How long, up to `timeout`, it has nothing to do without news from the system.
    pub(super) fn patience(&self, timeout: Duration) -> Duration {
        match self.bad_network.as_ref().and_then(BadNetwork::next_arrival) {
            _ if self.has_more => Duration::ZERO,
            Some(due) => timeout.min(due.saturating_sub(self.clock.elapsed())),
            None => timeout,
        }
    }

    /// Hands over what has arrived. `buffer` is from `new_buffer`.
    pub(super) fn receive(
        &mut self,
        buffer: &mut [u8],
        mut each: impl FnMut(&mut Self, Packet<'_>),
    ) -> io::Result<()> {
        let mut slots = buffer.chunks_mut(SLOT_BYTES);
        let mut slots: [_; BATCH] =
            std::array::from_fn(|_| IoSliceMut::new(slots.next().unwrap_or_default()));
        let mut metas = [RecvMeta::default(); BATCH];
        self.has_more = true;
        for _ in 0..MAX_BATCHES {
            let count = match (self.udp)
                .try_io(|| self.state.recv((&self.udp).into(), &mut slots, &mut metas))
            {
                Ok(count) => count,
                Err(error) => match error.kind() {
                    ErrorKind::WouldBlock => {
                        self.has_more = false;
                        break;
                    }
                    // Some systems report an earlier packet's bounce here; QUIC's timeouts decide.
                    ErrorKind::ConnectionReset
                    | ErrorKind::ConnectionRefused
                    | ErrorKind::Interrupted => 0,
                    _ => return Err(error),
                },
            };
            for (meta, slot) in metas.iter().zip(&slots).take(count) {
                for bytes in slot[..meta.len].chunks(meta.stride.max(1)) {
                    each(self, Packet { meta, bytes });
                }
            }
            // Linux gives a short batch only when it has no more, and signals each later packet anew.
            if cfg!(target_os = "linux") && (1..BATCH).contains(&count) {
                self.has_more = false;
                break;
            }
        }
        Ok(())
    }

    /// A packet that the system refuses is counted, and is to QUIC like any other that was lost.
    pub(super) fn send(&mut self, transmit: &Transmit, buffer: &[u8]) {
        let bytes = &buffer[..transmit.size];
        let is_sent = match &mut self.bad_network {
            Some(network) => network.carry(self.clock.elapsed(), transmit, bytes),
            None => try_send(&self.udp, &self.state, transmit, bytes),
        };
        self.dropped += u64::from(!is_sent);
    }

    /// Sends what a bad link has held back until now.
    pub(super) fn send_delayed(&mut self) {
        self.release(|clock| clock.elapsed());
    }

    fn release(&mut self, until: impl FnOnce(&QuicClock) -> Duration) {
        if let Some(network) = &mut self.bad_network {
            network.release(until(&self.clock), |transmit, bytes| {
                self.dropped += u64::from(!try_send(&self.udp, &self.state, transmit, bytes));
            });
        }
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
