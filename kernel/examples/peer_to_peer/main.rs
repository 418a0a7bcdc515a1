//! Two processes play one game of 100,000 objects through GGRS, over a loopback link with latency and loss.
//!
//! ```sh
//! cargo run --release -p tickwright --features ggrs --example peer_to_peer
//! cargo run --release -p tickwright --features ggrs --example peer_to_peer -- --desync 100
//! ```
//!
//! The first ends on one hash. In the second, one peer goes wrong in frame 100, and the two find that frame and the object.

mod game;
mod link;

use std::error::Error;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, UdpSocket};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use tickwright::ggrs::{DesyncDetection, GgrsEvent, PlayerType, SessionBuilder, SessionState};
use tickwright::{Kernel, Rng, Save, Tick};

use game::{FRAMES, Rules, World};
use link::BadLink;

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// A peer that is done answers for so long, in case the other lacks its last inputs.
const LINGERING: Duration = Duration::from_secs(2);

fn main() -> Outcome<()> {
    let arguments = Vec::from_iter(env::args().skip(1));
    let desync = match &Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] | ["--guest"] => None,
        ["--desync", frame] => Some(Tick(frame.parse()?)),
        _ => return Err("the only option is --desync FRAME".into()),
    };
    if arguments == ["--guest"] {
        return be_the_guest(100_000, io::stdin().lock(), io::stdout().lock());
    }
    let mut guest = Command::new(env::current_exe()?);
    let mut guest = guest
        .arg("--guest")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let (from_guest, to_guest) = guest
        .stdout
        .take()
        .zip(guest.stdin.take())
        .ok_or("no pipes")?;
    println!(
        "{}",
        be_the_host(100_000, desync, BufReader::new(from_guest), to_guest)?
    );
    guest
        .wait()?
        .success()
        .then_some(())
        .ok_or("the guest failed".into())
}

// The pipes stand in for a lobby. They carry the addresses, and afterwards what it takes to compare the two games.

fn be_the_host(
    objects: u32,
    desync: Option<Tick>,
    mut from_guest: impl BufRead,
    mut to_guest: impl Write,
) -> Outcome<String> {
    let mut peer = Peer::new(objects, desync)?;
    let alarm = peer.play(0, &mut from_guest, &mut to_guest)?;
    let hashes = read_line(&mut from_guest)?;
    let is_the_same = |(own, other): &(&u64, &str)| other.parse() == Ok(**own);
    let frame = peer
        .hashes
        .iter()
        .zip(hashes.split(' '))
        .take_while(is_the_same)
        .count();
    let (Some(alarm), true) = (alarm, frame <= FRAMES) else {
        return match frame > FRAMES {
            true => Ok(format!(
                "both peers end on {:016x}, after {} rollbacks here",
                peer.hashes[FRAMES], peer.rollbacks
            )),
            false => Err(format!(
                "the peers differ from frame {frame} on, and GGRS has not said so"
            )
            .into()),
        };
    };
    writeln!(to_guest, "{frame}")?;
    let mut bytes = Vec::new();
    from_guest.read_to_end(&mut bytes)?;
    let (own, other) = (peer.save_of(frame)?, Save::from_bytes(&bytes)?);
    let differences = Vec::from_iter(
        peer.kernel
            .differences(&own, &other)
            .iter()
            .map(ToString::to_string),
    );
    Ok(format!(
        "GGRS saw a desync by frame {alarm}; it began in frame {frame}, at {}",
        differences.join(", ")
    ))
}

fn be_the_guest(objects: u32, mut from_host: impl BufRead, mut to_host: impl Write) -> Outcome<()> {
    let mut peer = Peer::new(objects, None)?;
    peer.play(1, &mut from_host, &mut to_host)?;
    writeln!(
        to_host,
        "{}",
        Vec::from_iter(peer.hashes.iter().map(u64::to_string)).join(" ")
    )?;
    if let Ok(frame) = read_line(&mut from_host)?.parse() {
        to_host.write_all(&peer.save_of(frame)?.to_bytes())?;
    }
    Ok(to_host.flush()?)
}

fn read_line(input: &mut impl BufRead) -> io::Result<String> {
    input.lines().next().unwrap_or(Ok(String::new()))
}

struct Peer {
    kernel: Kernel<World>,
    world: World,
    /// By frame, as it was last run.
    hashes: Vec<u64>,
    rollbacks: u32,
}

impl Peer {
    fn new(objects: u32, desync: Option<Tick>) -> Outcome<Self> {
        let (mut kernel, mut world) = game::start(objects, desync)?;
        let hashes = vec![kernel.running_hash(&mut world)?.value()];
        Ok(Self {
            kernel,
            world,
            hashes,
            rollbacks: 0,
        })
    }

    /// Returns the first frame for which GGRS reports a desync. A report may be lost, so that need not be where it began.
    fn play(
        &mut self,
        player: usize,
        from_other: &mut impl BufRead,
        to_other: &mut impl Write,
    ) -> Outcome<Option<i32>> {
        let socket = UdpSocket::bind("127.0.0.1:0")?;
        writeln!(to_other, "{}", socket.local_addr()?)?;
        let other: SocketAddr = read_line(from_other)?.parse()?;
        let mut session = SessionBuilder::<Rules>::new()
            .with_desync_detection_mode(DesyncDetection::On { interval: 1 })
            .with_disconnect_timeout(Duration::from_secs(30))
            .add_player(PlayerType::Local, player)?
            .add_player(PlayerType::Remote(other), 1 - player)?
            .start_p2p_session(BadLink::new(socket, player as u64)?)?;

        let (mut hand, mut alarm) = (Rng::new(player as u64), None);
        while session.confirmed_frame().min(session.current_frame() - 1) < FRAMES as i32 {
            thread::sleep(self.kernel.period());
            if session.current_state() == SessionState::Running {
                session.add_local_input(player, hand.below(4) as u8)?;
                session
                    .advance_frame()?
                    .into_iter()
                    .try_for_each(|request| self.serve(request))?;
            } else {
                session.poll_remote_clients();
            }
            for event in session.events() {
                match event {
                    GgrsEvent::DesyncDetected { frame, .. } => {
                        alarm = Some(frame.min(alarm.unwrap_or(frame)))
                    }
                    GgrsEvent::Disconnected { .. } => return Err("the other peer is gone".into()),
                    _ => {}
                }
            }
        }
        let done = Instant::now();
        while done.elapsed() < LINGERING {
            thread::sleep(self.kernel.period());
            session.poll_remote_clients();
        }
        self.hashes.truncate(FRAMES + 1);
        Ok(alarm)
    }

    fn serve(&mut self, request: tickwright::ggrs::GgrsRequest<Rules>) -> Outcome<()> {
        let tick = self.kernel.tick();
        if let Some(report) = self.kernel.serve_ggrs(&mut self.world, request)? {
            report.faults.iter().for_each(|fault| eprintln!("{fault}"));
            self.hashes.truncate(report.tick.0 as usize);
            self.hashes
                .push(self.kernel.running_hash(&mut self.world)?.value());
        }
        self.rollbacks += u32::from(self.kernel.tick() < tick);
        Ok(())
    }

    fn save_of(&mut self, frame: usize) -> Outcome<Save> {
        let then = self
            .kernel
            .checkpoint_at(Tick(frame as u64))
            .ok_or("that frame is too old")?;
        self.kernel.roll_back(&mut self.world, then)?;
        Ok(self.kernel.save(&self.world)?)
    }
}

#[cfg(test)]
mod tests {
    use tickwright::ggrs::{GgrsError, SyncTestSession};

    use super::*;

    fn sync_test(kernel: &mut Kernel<World>, world: &mut World) -> Result<(), GgrsError> {
        let mut session: SyncTestSession<Rules> = SessionBuilder::new()
            .with_check_distance(7)
            .start_synctest_session()?;
        let mut hands = Rng::new(1);
        for _ in 0..FRAMES {
            (0..2).try_for_each(|player| session.add_local_input(player, hands.below(4) as u8))?;
            for request in session.advance_frame()? {
                assert!(
                    (kernel.serve_ggrs(world, request).unwrap())
                        .is_none_or(|report| report.faults.is_empty())
                );
            }
        }
        Ok(())
    }

    #[test]
    fn the_sync_test_passes_with_timers_spawns_and_deaths_and_each_sound_plays_once() {
        let (mut kernel, mut world) = game::start(300, None).unwrap();
        sync_test(&mut kernel, &mut world).unwrap();
        assert!(world.deaths > 100 && world.units.len() != 300);
        assert_eq!(world.sounds_played, world.deaths);
    }

    #[test]
    fn the_sync_test_fails_for_state_that_is_in_no_section() {
        let (mut kernel, mut world) = game::start(300, None).unwrap();
        (kernel.add_module("cheating", |cx| cx.world.deaths += cx.world.sounds_played)).unwrap();
        assert!(matches!(
            sync_test(&mut kernel, &mut world),
            Err(GgrsError::MismatchedChecksum { .. })
        ));
    }

    #[test]
    fn a_spectator_sees_the_game_that_is_played() {
        let sockets = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        let [at_host, at_spectator] = sockets
            .each_ref()
            .map(|socket| socket.local_addr().unwrap());
        let [hosts_link, spectators_link] = sockets.map(|socket| BadLink::new(socket, 2).unwrap());
        let patient =
            || SessionBuilder::<Rules>::new().with_disconnect_timeout(Duration::from_secs(30));
        let seats = [
            PlayerType::Local,
            PlayerType::Local,
            PlayerType::Spectator(at_spectator),
        ];
        let seated = (seats.into_iter().zip(0..)).try_fold(patient(), |all, (seat, handle)| {
            all.add_player(seat, handle)
        });
        let mut playing = seated.unwrap().start_p2p_session(hosts_link).unwrap();
        let mut watching = patient().start_spectator_session(at_host, spectators_link);
        let [mut host, mut spectator] = [(); 2].map(|()| Peer::new(300, None).unwrap());

        for round in 0..3000 {
            thread::sleep(Duration::from_millis(5));
            playing.poll_remote_clients();
            if playing.current_state() == SessionState::Running && playing.current_frame() < 50 {
                (0..2).for_each(|player| playing.add_local_input(player, round as u8 % 4).unwrap());
                (playing.advance_frame().unwrap().into_iter())
                    .for_each(|request| host.serve(request).unwrap());
            }
            // It refuses while it has to wait for the host.
            (watching.advance_frame().into_iter().flatten())
                .for_each(|request| spectator.serve(request).unwrap());
            if spectator.hashes.len() > 40 {
                break;
            }
        }
        assert_eq!(spectator.hashes[..=40], host.hashes[..=40]);
    }

    fn on_two_threads(desync: Option<Tick>) -> String {
        let [(from_guest, to_host), (from_host, to_guest)] = [(); 2].map(|()| io::pipe().unwrap());
        let guest =
            thread::spawn(move || be_the_guest(1000, BufReader::new(from_host), to_host).unwrap());
        let verdict = be_the_host(1000, desync, BufReader::new(from_guest), to_guest).unwrap();
        guest.join().unwrap();
        verdict
    }

    #[test]
    fn two_peers_end_on_one_hash() {
        let verdict = on_two_threads(None);
        assert!(
            verdict.starts_with("both peers end on") && !verdict.contains(" 0 rollbacks"),
            "{verdict}"
        );
    }

    #[test]
    fn a_planted_desync_names_its_frame_object_and_field() {
        let verdict = on_two_threads(Some(Tick(100)));
        assert!(
            verdict.contains("began in frame 100, at units[ObjectId(")
                && verdict.contains(")].place[0]: "),
            "{verdict}"
        );
    }
}
