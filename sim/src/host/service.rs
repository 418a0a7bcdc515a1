//! What makes a dedicated server a service: its identity, its log, and its goodbye.

use std::io;
use std::thread;
use std::time::{Duration, Instant};

use tickwright::{Kernel, Receiver, Side};
use tickwright_net::{Closed, Disconnect, Established, Identity};

use super::failure::Failure;
use super::links::Links;
use super::options::service::ServiceOptions;
use super::stopping::REASON;
use super::terminal::Printer;
use crate::network::MIN_PEERS;
use crate::world::World;

/// For the clients to hear why the game ends.
const MAX_GOODBYE: Duration = Duration::from_secs(2);
const RESERVED_DESCRIPTORS: u64 = 128;
/// Its journal, the lock of its state, the reserve for its save, and that save.
const DESCRIPTORS_PER_MATCH: u64 = 4;
const MAX_PEERS: u64 = 1 << 14;

/// A file named by `--identity` must work. If the default file cannot be made, the server starts with a temporary identity.
pub fn identity(options: &ServiceOptions, printer: &Printer) -> Result<Identity, Failure> {
    if let Some(path) = &options.identity {
        return Identity::load_or_create(path).map_err(Failure::Identity);
    }
    let path = dirs::data_local_dir().map(|folder| folder.join("tickwright-arena/identity.pem"));
    match path.as_ref().map_or(
        Err(io::ErrorKind::NotFound.into()),
        Identity::load_or_create,
    ) {
        Err(error) if !path.is_some_and(|path| path.exists()) => {
            printer.warn(format_args!(
                "the invite will change with each start, unless --identity names a file: {error}"
            ));
            Identity::generate()
        }
        loaded => loaded,
    }
    .map_err(Failure::Identity)
}

/// Raises the limit on open files as far as it goes, and returns how many peers leave enough of it for
/// saves, probes and the scripted clients.
pub fn claim_descriptors(scripted: u32, places: u32, matches: u32) -> usize {
    #[cfg(unix)]
    let limit = {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        // If this fails, the old limit holds.
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: maximum,
                maximum,
            },
        );
        getrlimit(Resource::Nofile).current
    };
    #[cfg(not(unix))]
    let limit: Option<u64> = None;
    let spare = limit.unwrap_or(u64::MAX).saturating_sub(
        RESERVED_DESCRIPTORS + 3 * u64::from(scripted) + DESCRIPTORS_PER_MATCH * u64::from(matches),
    );
    spare
        .min(u64::from(2 * places).clamp(MIN_PEERS as u64, MAX_PEERS))
        .max(scripted.max(1).into()) as usize
}

pub fn log_connections(kernel: &mut Kernel<World>, printer: &Printer) {
    let (joins, departures) = (printer.clone(), printer.clone());
    kernel.on(move |cx, joined: &Established| {
        let (tick, client) = (cx.tick().0, joined.client.0);
        joins.log(move |r#match| tracing::info!(r#match, tick, client, "joined"));
    });
    kernel.on(move |cx, closed: &Closed| {
        if let (Side::Client(client), true) = (closed.peer, closed.was_established) {
            let (tick, client, reason) = (cx.tick().0, client.0, closed.reason.to_string());
            departures.log(move |r#match| tracing::info!(r#match, tick, client, reason, "left"));
        }
    });
}

/// Tells the clients why the game ends, and waits until all but the `scripted` ones have heard.
pub fn say_goodbye(
    kernel: &mut Kernel<World>,
    world: &mut World,
    links: &mut Links,
    scripted: usize,
    printer: &Printer,
) {
    kernel.pause();
    // Only a halted kernel refuses, and its clients learn of that from the transport.
    let is_said = kernel
        .send(
            Receiver::all_but([Side::Server]),
            Disconnect(REASON.to_owned()),
        )
        .is_ok();
    let deadline = Instant::now() + MAX_GOODBYE;
    while is_said && world.players.len() > scripted && Instant::now() < deadline {
        let faults = kernel.step(world, kernel.period()).faults;
        faults.iter().for_each(|fault| printer.warn(fault));
        links.turn();
        thread::sleep(Duration::from_millis(2));
    }
}
