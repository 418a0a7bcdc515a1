//! A UDP socket that is late with what it sends, and loses some.

use std::collections::VecDeque;
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use tickwright::Rng;
use tickwright::ggrs::{Message, NonBlockingSocket};

const LATENCY: Duration = Duration::from_millis(40);
const LOSS: f32 = 0.05;

pub struct BadLink {
    socket: UdpSocket,
    dice: Rng,
    delayed: VecDeque<(Instant, SocketAddr, Vec<u8>)>,
}

impl BadLink {
    pub fn new(socket: UdpSocket, seed: u64) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let (dice, delayed) = (Rng::new(seed), VecDeque::new());
        Ok(Self {
            socket,
            dice,
            delayed,
        })
    }
}

impl NonBlockingSocket<SocketAddr> for BadLink {
    fn send_to(&mut self, message: &Message, address: &SocketAddr) {
        if let (Ok(bytes), false) = (postcard::to_stdvec(message), self.dice.chance(LOSS)) {
            (self.delayed).push_back((Instant::now() + LATENCY, *address, bytes));
        }
    }

    fn receive_all_messages(&mut self) -> Vec<(SocketAddr, Message)> {
        while let Some((_, address, bytes)) = self
            .delayed
            .pop_front_if(|(due, ..)| *due <= Instant::now())
        {
            // One that fails is lost like any other.
            let _ = self.socket.send_to(&bytes, address);
        }
        let (mut messages, mut buffer) = (Vec::new(), [0; 4096]);
        while let Ok((len, address)) = self.socket.recv_from(&mut buffer) {
            messages.extend(postcard::from_bytes(&buffer[..len]).map(|message| (address, message)));
        }
        messages
    }
}
