//! The moving scene over QUIC on loopback: all that the server's thread does for one client in a tick.

use tickwright_net::{Identity, QuicTransport, SocketConfig};

use super::Mover;
use super::moving::{Measure, Ours, Scene, measuring};
use crate::contest::{Contender, Scale};

pub fn contenders(scale: Scale) -> Vec<Contender> {
    let (any_port, config) = (([127, 0, 0, 1], 0).into(), SocketConfig::default);
    let identity = Identity::generate().expect("randomness");
    let mut port = QuicTransport::listen(any_port, &identity, config()).expect("a free port");
    // QUIC's timers go by the scene's ticks, however fast those run.
    port.simulate_time();
    let ours = Ours::<Mover, _>::start(Scene::moving(scale), port, |port| {
        let mut link = QuicTransport::bind(any_port, config()).expect("a free port");
        link.simulate_time();
        let server = port.local_address().expect("it is bound");
        (link.connect(server, identity.fingerprint())).expect("a good address");
        link
    });
    let measure = Measure::ServersTickForAClient;
    vec![measuring("tickwright", ours, measure, scale)]
}
