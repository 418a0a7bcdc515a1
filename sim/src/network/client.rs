//! A scripted player, on a small kernel of its own. It sees nothing of the world but what the server
//! announces: it runs, jumps and fires by its dice.

use std::io;
use std::time::Duration;

use glam::Vec2;
use tickwright::{Catalogue, Context, Error, Kernel, LaneConfig, Outbox, Received, Receiver, Side};
use tickwright_net::{PeerId, Transport, TransportEvent};

use super::protocol::{self, Input, Moves};
use crate::body::Heading;
use crate::game::announcements::{Announcements, Killed, Welcomed};
use crate::rules::Rate;

const TURNS_PER_SECOND: f32 = 0.7;
const JUMPS_PER_SECOND: f32 = 1.5;

#[derive(Default)]
struct Script {
    heading: Heading,
    moves: Moves,
}

pub struct ScriptedClient<T> {
    transport: T,
    server: Option<PeerId>,
    kernel: Kernel<Script>,
    script: Script,
    outbox: Outbox,
    /// All that the server may send.
    allowed: Catalogue,
    /// The start of a message whose end has yet to come.
    stream: Vec<u8>,
    bytes: Vec<u8>,
}

impl<T: Transport> ScriptedClient<T> {
    /// `transport` has started connecting.
    pub fn new(transport: T, rate: Rate, seed: u64) -> Result<Self, Error> {
        let mut kernel = Kernel::<Script>::builder()
            .tick_rate(rate.hertz)
            .seed(seed)
            .max_objects(1)
            .build()?;
        // Any client until the server says which.
        kernel.set_side(tickwright::ClientId(u64::MAX));
        kernel.on(|cx, welcome: &Welcomed| cx.set_side(welcome.client));
        kernel.on(|cx, killed: &Killed| {
            if killed.victim.map(Side::Client) == Some(cx.side()) {
                cx.world.heading = Heading::Still;
            }
        });
        kernel.add_module("script", move |cx| make_a_move(cx, rate.step_seconds()))?;
        Ok(Self {
            transport,
            server: None,
            outbox: kernel.open_outbox(LaneConfig::new("server").capacity_bytes(1024))?,
            kernel,
            script: Script::default(),
            allowed: Catalogue::of::<Announcements>()?,
            stream: Vec::new(),
            bytes: Vec::new(),
        })
    }

    /// Moves bytes in and out, and says whether it is connected.
    ///
    /// # Errors
    /// The connection has ended, or the server has sent nonsense.
    pub fn listen(&mut self, now: Duration) -> io::Result<bool> {
        self.transport.update(now)?;
        while let Some(event) = self.transport.receive(&mut self.bytes) {
            match event {
                TransportEvent::Connected(server) => self.server = Some(server),
                TransportEvent::Stream(_) => self.read_stream()?,
                TransportEvent::Closed(_, reason) => return Err(io::Error::other(reason)),
                _ => {}
            }
        }
        Ok(self.server.is_some())
    }

    /// Runs one step, and sends its move.
    pub fn play(&mut self, now: Duration) -> io::Result<()> {
        self.listen(now)?;
        let Some(server) = self.server else {
            return Ok(());
        };
        self.kernel.step(&mut self.script, self.kernel.period());
        self.outbox.drain(|_, event| {
            if protocol::write(event, &mut self.bytes).is_ok() {
                // On a congested link the next datagram repeats this move.
                let _ = self.transport.send_datagram(server, &self.bytes);
            }
        });
        self.transport.update(now)
    }

    fn read_stream(&mut self) -> io::Result<()> {
        self.stream.extend(&self.bytes);
        let mut rest = &self.stream[..];
        while let Some(message) = protocol::next_message(&mut rest) {
            let event = protocol::read(&self.allowed, message).map_err(io::Error::other)?;
            (self.kernel.publish(Received::from(Side::Server, event)))
                .map_err(|refused| io::Error::other(refused.reason))?;
        }
        self.stream.drain(..self.stream.len() - rest.len());
        Ok(())
    }
}

fn make_a_move(cx: &mut Context<'_, Script>, seconds: f32) {
    if cx.world.heading == Heading::Still || cx.rng().chance(TURNS_PER_SECOND * seconds) {
        cx.world.heading = Heading::of(cx.rng().between(-1.0..1.0));
    }
    let (heading, jumps) = (
        cx.world.heading,
        cx.rng().chance(JUMPS_PER_SECOND * seconds),
    );
    let aim = Vec2::new(heading.sign(), cx.rng().between(-0.1..0.1));
    cx.world.moves.add(Input::new(heading, jumps, Some(aim)));
    // The next step repeats a move that found no room.
    let _ = cx.send(Receiver::Server, cx.world.moves);
}

#[cfg(test)]
mod tests {
    use tickwright::{ClientId, ObjectId, Origin};
    use tickwright_net::MemoryTransport;

    use super::*;
    use crate::network::gateway::Gateway;

    #[test]
    fn each_client_gets_what_is_addressed_to_it_and_its_moves_come_with_its_id() {
        let (mut transport, mut server) =
            (MemoryTransport::new(), Kernel::builder().build().unwrap());
        server.on(|cx: &mut Context<'_, Vec<Origin>>, _: &Moves| cx.world.push(cx.origin()));
        let mut gateway = Gateway::new(server.open_outbox("out").unwrap()).unwrap();
        let (mut lane, mut origins) = (server.lane("in").unwrap(), Vec::new());
        let mut clients = [0, 1].map(|seed| {
            let mut link = MemoryTransport::new();
            link.connect(&transport.address());
            ScriptedClient::new(link, Rate { hertz: 60 }, seed).unwrap()
        });
        let (client, body) = (ClientId(1), ObjectId::NULL);
        server.send(client, Welcomed { client, body }).unwrap();
        for _ in 0..2 {
            server.step(&mut origins, server.period());
            gateway.pump(&mut transport, &mut lane);
            clients
                .iter_mut()
                .for_each(|client| client.play(Duration::ZERO).unwrap());
        }
        assert_eq!(
            clients.map(|client| client.kernel.side()),
            [u64::MAX, 1].map(|id| ClientId(id).into())
        );
        gateway.pump(&mut transport, &mut lane);
        server.step(&mut origins, server.period());
        assert_eq!(
            origins,
            [0, 1, 0, 1].map(|id| Origin::Network(ClientId(id).into()))
        );
    }
}
