//! A scripted player. It sees nothing of the world: it runs, jumps and fires by its dice.

use std::io;
use std::time::Duration;

use glam::Vec2;
use tickwright::Rng;
use tickwright_net::{PeerId, Transport, TransportEvent};

use super::protocol::{Input, MOVES_PER_DATAGRAM, Moves};
use crate::body::Heading;
use crate::rules::Rate;

const TURNS_PER_SECOND: f32 = 0.7;
const JUMPS_PER_SECOND: f32 = 1.5;

pub struct ScriptedClient<T> {
    transport: T,
    server: Option<PeerId>,
    rate: Rate,
    rng: Rng,
    heading: Heading,
    newest: u32,
    recent: Vec<Input>,
    bytes: Vec<u8>,
}

impl<T: Transport> ScriptedClient<T> {
    /// `transport` has started connecting.
    pub fn new(transport: T, rate: Rate, rng: Rng) -> Self {
        Self {
            transport,
            server: None,
            rate,
            rng,
            heading: Heading::Still,
            newest: 0,
            recent: Vec::new(),
            bytes: Vec::new(),
        }
    }

    /// Moves bytes in and out, and says whether it is connected.
    ///
    /// # Errors
    /// The connection has ended.
    pub fn listen(&mut self, now: Duration) -> io::Result<bool> {
        self.transport.update(now)?;
        while let Some(event) = self.transport.receive(&mut self.bytes) {
            match event {
                TransportEvent::Connected(server) => self.server = Some(server),
                TransportEvent::Closed(_, reason) => return Err(io::Error::other(reason)),
                _ => {}
            }
        }
        Ok(self.server.is_some())
    }

    /// Makes one step's move and sends it.
    pub fn play(&mut self, now: Duration) -> io::Result<()> {
        self.listen(now)?;
        let Some(server) = self.server else {
            return Ok(());
        };
        let input = self.decide();
        if self.recent.len() == MOVES_PER_DATAGRAM {
            self.recent.remove(0);
        }
        self.recent.push(input);
        self.newest = self.newest.saturating_add(1);
        Moves {
            newest: self.newest,
            inputs: &self.recent,
        }
        .write(&mut self.bytes);
        // On a congested link the next datagram repeats this move.
        let _ = self.transport.send_datagram(server, &self.bytes);
        self.transport.update(now)
    }

    fn decide(&mut self) -> Input {
        let (rng, seconds) = (&mut self.rng, self.rate.step_seconds());
        if self.heading == Heading::Still || rng.chance(TURNS_PER_SECOND * seconds) {
            self.heading = Heading::of(rng.between(-1.0..1.0));
        }
        let aim = Vec2::new(self.heading.sign(), rng.between(-0.1..0.1));
        Input::new(
            self.heading,
            rng.chance(JUMPS_PER_SECOND * seconds),
            Some(aim),
        )
    }
}
