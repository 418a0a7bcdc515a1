//! `--matches`: many servers on one port and a fixed set of threads.

mod console;
mod summary;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::thread;
use std::time::{Duration, Instant};

use tickwright::{EndedMatch, Save, Scheduler, Turn};
use tickwright_net::{LineId, Switchboard};

pub use summary::Summary;

use super::failure::Failure;
use super::links::Door;
use super::options::Options;
use super::report::Report;
use super::server::{Host, Server};
use super::stopping::Stopping;
use super::terminal;
use super::terminal::Printer;
use super::usage::Gauge;
use crate::network::{Invite, Listener};

/// After a signal or `quit`, a match that has not ended by now never will.
const MAX_STOPPING: Duration = Duration::from_secs(10);
/// A match that has not been stepped for this long is sent no players.
const MAX_IDLE: Duration = Duration::from_secs(3);
const PLANTED_PANIC_STEP: u64 = 10;
const PLANTED_OVERRUN_PERIODS: u32 = 5;

type Outcomes = BTreeMap<u32, Result<Report, Failure>>;

pub fn play(options: &Options, count: u32) -> Result<Summary, Failure> {
    if let Some(stray) = [options.plant_panic, options.plant_overrun]
        .into_iter()
        .flatten()
        .find(|number| !(1..=count).contains(number))
    {
        return Err(Failure::NoMatch(stray, count));
    }
    let host = Host::new(options)?;
    host.stopping.watch_signals().map_err(Failure::Signals)?;
    let printer = &host.output.printer;
    let each = options_of_each(options, count, printer)?;
    let port = (!options.fast)
        .then(|| open_port(options, &host))
        .transpose()?;
    let mut gauge = Gauge::before_building();
    let prepare = |(number, own)| {
        let door = port
            .as_ref()
            .map_or(Door::Lockstep, |(switchboard, listener)| {
                Door::Line(
                    switchboard.line(LineId(u64::from(number))),
                    listener.of_match(number),
                )
            });
        Server::prepare(own, door, &host).map_err(Failure::in_match(number))
    };
    // None writes a file until all are known to be able to start.
    let prepared = (1..)
        .zip(each)
        .map(prepare)
        .collect::<Result<Vec<_>, _>>()?;
    let mut servers = (1..)
        .zip(prepared)
        .map(|(number, server)| server.start().map_err(Failure::in_match(number)))
        .collect::<Result<Vec<_>, _>>()?;
    if let Some((_, listener)) = port.as_ref().filter(|_| options.service.is_some()) {
        let invite = options.advertised(listener.invite);
        printer.answer(format!("invite {invite}"));
        printer.notice(format_args!(
            "that is for the emptiest match; {} is for the first of {count}",
            Invite {
                r#match: Some(1),
                ..invite
            }
        ));
        let consoles = servers
            .iter()
            .map(|server| server.kernel.lane("console"))
            .collect::<Result<_, _>>()?;
        terminal::read_commands(console::pass_commands(consoles, &host))
            .map_err(Failure::Terminal)?;
    }

    let threads = options.threads_for_matches();
    let scheduler = Scheduler::new(threads, step)?;
    gauge.start();
    servers
        .iter_mut()
        .try_for_each(|server| server.links.start_scripts())
        .map_err(Failure::Network)?;
    for server in servers {
        match options.fast {
            true => scheduler.add_unpaced(server),
            false => scheduler.add(options.game.rate().hertz, server)?,
        }
    }
    let mut outcomes = supervise(&scheduler, &host.stopping, printer, &mut gauge);
    if !scheduler.is_empty() {
        // Dropping it would wait for them.
        std::mem::forget(scheduler);
    }
    port.map(|(switchboard, _)| switchboard.stop())
        .transpose()
        .map_err(Failure::Network)?;
    let outcomes = (1..=count).map(|number| outcomes.remove(&number).unwrap_or(Err(Failure::Hang)));
    Ok(Summary::new(outcomes, threads, gauge.finish()))
}

/// A match whose save cannot be read starts anew, so that the others can go on from theirs. If no save can be
/// read, the command line is more likely to be wrong.
fn options_of_each(
    options: &Options,
    count: u32,
    printer: &Printer,
) -> Result<Vec<Options>, Failure> {
    let (mut each, mut unread) = (Vec::new(), Vec::new());
    for number in 1..=count {
        let mut own = options.of_match(number);
        if let Some(Err(error)) = own.load.as_ref().map(Save::read) {
            own.load = None;
            unread.push((number, error));
        }
        each.push(own);
    }
    if unread.len() == each.len() {
        let (number, error) = unread.swap_remove(0);
        return Err(Failure::in_match(number)(error.into()));
    }
    for (number, error) in unread {
        printer
            .of_match(Some(number))
            .warn(format_args!("it starts anew, without its save: {error}"));
    }
    Ok(each)
}

fn open_port(options: &Options, host: &Host) -> Result<(Switchboard, Listener), Failure> {
    let (transport, listener) = host
        .sockets(options)?
        .listen(options.network())
        .map_err(Failure::Network)?;
    let (transport, stopping) = (options.network().server(transport), host.stopping.clone());
    let switchboard = Switchboard::spawn(transport, move |join, lines| {
        stopping.refusal().and_then(|()| {
            route(
                join.token,
                lines.iter().map(|line| (line.id, line.peers, line.idle)),
            )
        })
    });
    Ok((switchboard.map_err(Failure::Thread)?, listener))
}

/// A client's token is the number in its invite, if that has one.
fn route(
    token: &[u8],
    lines: impl Iterator<Item = (LineId, usize, Duration)>,
) -> Result<LineId, String> {
    let wanted = String::from_utf8_lossy(token);
    let candidates = lines.filter(|(id, ..)| wanted.is_empty() || wanted.parse() == Ok(id.0));
    // One that hangs has the fewest players.
    match candidates.min_by_key(|&(_, peers, idle)| (idle > MAX_IDLE, peers)) {
        Some((id, _, idle)) if idle <= MAX_IDLE => Ok(id),
        Some(_) => Err("the match is not responding".to_owned()),
        None => Err("there is no such match".to_owned()),
    }
}

fn step(server: &mut Server, turn: Turn) -> ControlFlow<()> {
    let options = &server.steward.options;
    if options.plant_panic == options.number && server.steward.steps() == PLANTED_PANIC_STEP {
        panic!("--plant-panic asked for this");
    }
    if options.plant_overrun == options.number {
        thread::sleep(server.kernel.period() * PLANTED_OVERRUN_PERIODS);
    }
    server.steward.note_lateness(turn.lateness);
    server.step()
}

/// Finishes each match as it ends, on a thread apart, since that waits for files and clients.
fn supervise(
    scheduler: &Scheduler<Server>,
    stopping: &Stopping,
    printer: &Printer,
    gauge: &mut Gauge,
) -> Outcomes {
    thread::scope(|scope| {
        let (mut finishing, mut deadline) = (Vec::new(), None);
        while !scheduler.is_empty() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
            deadline =
                deadline.or_else(|| stopping.has_begun().then(|| Instant::now() + MAX_STOPPING));
            let Some(EndedMatch {
                state: server,
                panic,
                ..
            }) = scheduler.next_ended(Duration::from_millis(200))
            else {
                continue;
            };
            gauge.note_memory();
            let number = server
                .steward
                .options
                .number
                .expect("each of many has a number");
            let finish = move || {
                let outcome = panic
                    .map(Failure::Panic)
                    .map_or_else(|| server.finish(), Err);
                outcome.inspect_err(|failure| printer.of_match(Some(number)).fail(failure))
            };
            finishing.push((number, scope.spawn(finish)));
        }
        let at_the_end = |_| Err(Failure::Panic("at its end".to_owned()));
        finishing
            .into_iter()
            .map(|(number, thread)| (number, thread.join().unwrap_or_else(at_the_end)))
            .collect()
    })
}

#[test]
fn a_player_goes_to_the_emptiest_match_that_does_not_hang() {
    let lines = [(1, 5, 0), (2, 0, 9), (3, 4, 0)]
        .map(|(id, peers, idle)| (LineId(id), peers, Duration::from_secs(idle)));
    let routes = ["", "1", "2", "4"].map(|token| route(token.as_bytes(), lines.into_iter()).ok());
    assert_eq!(routes, [Some(LineId(3)), Some(LineId(1)), None, None]);
}
