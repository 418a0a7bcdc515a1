use std::net::SocketAddr;
use std::time::{Duration, Instant};

use tickwright_net::*;

pub fn loopback() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

pub fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// A transport, and all that it has received.
pub struct End {
    pub transport: Box<dyn Transport>,
    pub events: Vec<TransportEvent>,
    pub datagrams: Vec<Vec<u8>>,
    pub stream: Vec<u8>,
}

impl End {
    pub fn new(transport: impl Transport + 'static) -> Self {
        let (events, datagrams, stream) = Default::default();
        Self {
            transport: Box::new(transport),
            events,
            datagrams,
            stream,
        }
    }

    pub fn turn(&mut self, now: Duration) {
        self.transport.update(now).unwrap();
        let mut bytes = vec![0xff];
        while let Some(event) = self.transport.receive(&mut bytes) {
            match event {
                TransportEvent::Datagram(_) => self.datagrams.push(bytes.clone()),
                TransportEvent::Stream(_) => self.stream.extend(&bytes),
                event => self.events.push(event),
            }
        }
    }

    /// The first peer that connected.
    pub fn peer(&self) -> PeerId {
        match self.events[0] {
            TransportEvent::Connected(peer) => peer,
            ref other => panic!("{other:?}"),
        }
    }
}

/// Drives the ends in real time until `is_done`. The limit only keeps a failure from hanging.
#[track_caller]
pub fn drive<const N: usize>(ends: &mut [End; N], mut is_done: impl FnMut(&mut [End; N]) -> bool) {
    let start = Instant::now();
    while !is_done(ends) {
        assert!(start.elapsed() < Duration::from_secs(60), "never happened");
        ends[0].transport.wait(ms(1)).unwrap();
        ends.iter_mut().for_each(|end| end.turn(start.elapsed()));
    }
}

pub fn all_have_events<const N: usize>(count: usize) -> impl Fn(&mut [End; N]) -> bool {
    move |ends| ends.iter().all(|end| end.events.len() >= count)
}

pub const PROTOCOLS: [Protocol; 2] = [Protocol::Quic, Protocol::Tcp];

pub struct Server {
    pub identity: Identity,
    pub address: SocketAddr,
}

impl Server {
    /// With `None`, for both protocols.
    pub fn start(
        protocol: impl Into<Option<Protocol>>,
        config: SocketConfig,
    ) -> (Self, Box<dyn Transport>) {
        let identity = Identity::generate().unwrap();
        macro_rules! listen {
            ($transport:ty) => {{
                let transport = <$transport>::listen(loopback(), &identity, config).unwrap();
                let address = transport.local_address().unwrap();
                (Self { identity, address }, Box::new(transport))
            }};
        }
        match protocol.into() {
            Some(Protocol::Quic) => listen!(QuicTransport),
            Some(_) => listen!(TcpTransport),
            None => listen!(DualServer),
        }
    }

    pub fn client(&self, protocol: Protocol) -> Box<dyn Transport> {
        let (config, pin) = (SocketConfig::default(), self.identity.fingerprint());
        if protocol == Protocol::Quic {
            let mut client = QuicTransport::bind(loopback(), config).unwrap();
            client.connect(self.address, pin).unwrap();
            return Box::new(client);
        }
        let mut client = TcpTransport::new(config).unwrap();
        client.connect(self.address, pin).unwrap();
        Box::new(client)
    }

    pub fn dual_client(&self, fallback_delay: Duration) -> DualClient {
        let config = SocketConfig::default().fallback_delay(fallback_delay);
        DualClient::connect(self.address, self.identity.fingerprint(), config).unwrap()
    }
}
