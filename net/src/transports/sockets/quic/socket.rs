//! The UDP socket under QUIC, with batched receiving.

use std::io::{self, ErrorKind, IoSliceMut};
use std::net::SocketAddr;

use mio::Interest;
use mio::net::UdpSocket;
use quinn_udp::{EcnCodepoint, RecvMeta, UdpSocketState};

use crate::transports::sockets::cannot_bind;
use crate::transports::sockets::poller::{Poller, UDP};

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
    pub(super) poller: Poller,
    /// The last receive left packets behind, for which no new readiness will come.
    pub(super) has_more: bool,
    pub(super) dropped: u64,
}

impl Socket {
    pub(super) fn bind(address: SocketAddr) -> io::Result<Self> {
        let mut udp =
            UdpSocket::bind(address).map_err(|error| cannot_bind("UDP", address, error))?;
        let poller = Poller::new()?;
        poller
            .registry()
            .register(&mut udp, UDP, Interest::READABLE)?;
        let state = UdpSocketState::new((&udp).into())?;
        // The default size works too.
        let _ = state.set_recv_buffer_size((&udp).into(), SYSTEM_BUFFER_BYTES);
        Ok(Self {
            udp,
            state,
            poller,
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

    pub(super) fn wait_through(&mut self, other: &Poller) -> io::Result<()> {
        self.poller.registry().deregister(&mut self.udp)?;
        other
            .registry()
            .register(&mut self.udp, UDP, Interest::READABLE)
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
    pub(super) fn send(&mut self, transmit: &quinn_proto::Transmit, buffer: &[u8]) {
        let transmit = quinn_udp::Transmit {
            destination: transmit.destination,
            ecn: transmit
                .ecn
                .and_then(|ecn| EcnCodepoint::from_bits(ecn as u8)),
            contents: &buffer[..transmit.size],
            segment_size: transmit.segment_size,
            src_ip: transmit.src_ip,
        };
        let sent = self.state.try_send((&self.udp).into(), &transmit);
        self.dropped += u64::from(sent.is_err());
    }
}
