//! A match's scripted clients on real sockets, which stand in for players on other machines.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tickwright_net::{Conditioned, Transport};

use super::settling::{ClientResults, settle};
use crate::client::scripted::ScriptedClient;
use crate::game::send_rate::throng_hertz;
use crate::host::usage::thread_time;
use crate::network::{NetworkSetup, OpenPort};
use crate::world::World;

/// With a thousand at once, some wait for the server until they time out.
const MAX_HANDSHAKES: usize = 64;
/// Well within what a client makes up after a stall.
const MAX_STEPS_AT_ONCE: u32 = 4;

type SocketClient = ScriptedClient<Conditioned<Box<dyn Transport>>>;

pub struct SocketScripts {
    pub port: OpenPort,
    playing: Option<Playing>,
    /// Clients that have stopped playing. They stay connected until the server has shut down.
    resting: Vec<SocketClient>,
    start: Instant,
    setup: NetworkSetup,
}

struct Playing {
    /// Dropping it stops the clients.
    keep_playing: mpsc::Sender<()>,
    /// It hangs up when each client has been admitted, or one has failed.
    joining: mpsc::Receiver<()>,
    /// Returns the clients that are still connected, and the thread's processor time.
    thread: JoinHandle<io::Result<(Vec<SocketClient>, Duration)>>,
}

impl SocketScripts {
    pub fn new(port: OpenPort, setup: NetworkSetup) -> Self {
        Self {
            port,
            playing: None,
            resting: Vec::new(),
            start: Instant::now(),
            setup,
        }
    }

    /// Each client has a socket of its own, and all share a thread.
    pub fn start(&mut self) -> io::Result<()> {
        let (setup, start, invite) = (self.setup, self.start, self.port.invite);
        if setup.clients == 0 {
            return Ok(());
        }
        let connect = |number| {
            ScriptedClient::numbered(number, self.port.connect()?, invite.r#match, setup)
                .map_err(io::Error::other)
        };
        let mut clients = (0..setup.clients)
            .map(connect)
            .collect::<io::Result<Vec<_>>>()?;
        let ((keep_playing, playing), (is_joining, joining)) = (mpsc::channel(), mpsc::channel());
        let thread = thread::Builder::new()
            .name("clients".into())
            .spawn(move || {
                // The handshake's timeout ends this if the server does not answer.
                while let Some(first) = clients.iter().position(|client| client.stats().is_none()) {
                    (clients.iter_mut().take(first + MAX_HANDSHAKES))
                        .try_for_each(|client| client.play(start.elapsed()))?;
                    thread::sleep(Duration::from_millis(2));
                }
                drop(is_joining);
                // A client that nobody watches need not wake between two of its packets.
                let pause = throng_hertz(clients.len()).map(|hertz| Duration::from_secs(1) / hertz);
                let step = setup.rate.period();
                let period = (pause.unwrap_or(step)).clamp(step, MAX_STEPS_AT_ONCE * step);
                play(&mut clients, start, period, &playing);
                Ok((clients, thread_time().unwrap_or_default()))
            })?;
        self.playing = Some(Playing {
            keep_playing,
            joining,
            thread,
        });
        Ok(())
    }

    pub fn has_everybody(&self) -> bool {
        self.playing
            .as_ref()
            .is_none_or(|playing| playing.joining.try_recv() != Err(TryRecvError::Empty))
    }

    pub fn wait_for_everybody(&self) {
        self.playing
            .iter()
            .for_each(|playing| _ = playing.joining.recv());
    }

    /// `serve` lets the server work.
    pub fn audit(&mut self, world: &World, mut serve: impl FnMut()) -> io::Result<ClientResults> {
        let (played, before) = (self.stop_playing()?, thread_time());
        let verdict = settle(&mut self.resting, world, self.setup, || {
            serve();
            thread::sleep(Duration::from_millis(5));
            self.start.elapsed()
        });
        let settling = thread_time()
            .zip(before)
            .map_or(Duration::ZERO, |(now, before)| now - before);
        Ok(ClientResults {
            processor_time: played + settling,
            ..verdict
        })
    }

    pub fn stop_playing(&mut self) -> io::Result<Duration> {
        let Some(Playing {
            keep_playing,
            thread,
            ..
        }) = self.playing.take()
        else {
            return Ok(Duration::ZERO);
        };
        drop(keep_playing);
        let (clients, time) = thread
            .join()
            .map_err(|_| io::Error::other("the clients' thread panicked"))??;
        self.resting = clients;
        Ok(time)
    }
}

fn play(
    clients: &mut Vec<SocketClient>,
    start: Instant,
    period: Duration,
    playing: &mpsc::Receiver<()>,
) {
    let mut due = start.elapsed();
    while playing.recv_timeout(due.saturating_sub(start.elapsed()))
        == Err(RecvTimeoutError::Timeout)
    {
        // The report shows how many are left.
        clients.retain_mut(|client| client.play(start.elapsed()).is_ok());
        due = (due + period).max(start.elapsed().saturating_sub(period));
    }
}
