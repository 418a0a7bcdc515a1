//! `--matches`: many servers on one port and a fixed set of threads.

mod console;
mod summary;

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::thread;
use std::time::{Duration, Instant};

use tickwright::{EndedMatch, Scheduler, Turn};
use tickwright_net::{LineId, Switchboard};

pub use summary::Summary;

use super::failure::Failure;
use super::links::LinkKind;
use super::options::MatchOptions;
use super::report::MatchReport;
use super::server::{Host, Prepared, Server};
use super::stopping::Stopping;
use super::terminal;
use super::terminal::Printer;
use super::usage::UsageMeter;
use crate::network::{Invite, OpenPort};

/// After a signal or `quit`, a match that has not ended by now never will.
const MAX_STOPPING: Duration = Duration::from_secs(10);
/// A match that has not been stepped for this long is sent no players.
const MAX_IDLE: Duration = Duration::from_secs(3);
const PLANTED_PANIC_STEP: u64 = 10;
const PLANTED_OVERRUN_PERIODS: u32 = 5;

type Outcomes = HashMap<u32, Result<MatchReport, Failure>>;

pub fn play(options: &MatchOptions, count: u32) -> Result<Summary, Failure> {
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
    let port = (!options.fast)
        .then(|| open_port(options, &host))
        .transpose()?;
    let mut usage = UsageMeter::before_building();
    let prepare = |number: u32| {
        let link_kind = port
            .as_ref()
            .map_or(LinkKind::Lockstep, |(switchboard, port)| {
                LinkKind::Line(
                    switchboard.line(LineId(u64::from(number))),
                    port.of_match(number),
                )
            });
        Server::prepare(options.of_match(number), link_kind, &host)
            .map_err(Failure::in_match(number))
    };
    // No match writes a file until all are known to be able to start.
    let mut prepared = (1..=count).map(prepare).collect::<Result<Vec<_>, _>>()?;
    report_unread_saves(&mut prepared, printer)?;
    let mut servers = (1..)
        .zip(prepared)
        .map(|(number, server)| server.start().map_err(Failure::in_match(number)))
        .collect::<Result<Vec<_>, _>>()?;
    if let Some((_, port)) = port.as_ref().filter(|_| options.service.is_some()) {
        let invite = options.advertised(port.invite);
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
    usage.start();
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
    let mut outcomes = supervise(&scheduler, &host.stopping, printer, &mut usage);
    if !scheduler.is_empty() {
        // Dropping it would wait for the matches that hang.
        std::mem::forget(scheduler);
    }
    port.map(|(switchboard, _)| switchboard.stop())
        .transpose()
        .map_err(Failure::Network)?;
    let outcomes = (1..=count).map(|number| outcomes.remove(&number).unwrap_or(Err(Failure::Hang)));
    Ok(Summary::new(outcomes, threads, usage.finish()))
}

/// A match whose save cannot be read starts anew, so that the others can go on from theirs. If no save can be
/// read, the command line is more likely to be wrong.
fn report_unread_saves(matches: &mut [Prepared], printer: &Printer) -> Result<(), Failure> {
    let errors = matches
        .iter_mut()
        .map(|prepared| prepared.save_error.take());
    let mut unread = Vec::from_iter(
        (1..)
            .zip(errors)
            .filter_map(|(number, error)| Some((number, error?))),
    );
    if unread.len() == matches.len() {
        let (number, error) = unread.swap_remove(0);
        return Err(Failure::in_match(number)(error.into()));
    }
    for (number, error) in unread {
        printer
            .of_match(Some(number))
            .warn(format_args!("it starts anew, without its save: {error}"));
    }
    Ok(())
}

fn open_port(options: &MatchOptions, host: &Host) -> Result<(Switchboard, OpenPort), Failure> {
    let (transport, port) = host
        .sockets(options)?
        .listen(options.network())
        .map_err(Failure::Network)?;
    let (transport, stopping) = (options.network().server(transport), host.stopping.clone());
    let password = options.game.password.get();
    let switchboard = Switchboard::spawn(transport, move |join, lines| {
        let wanted = password.check(join.token)?;
        stopping.refusal()?;
        route(
            wanted,
            lines.iter().map(|line| (line.id, line.peers, line.idle)),
        )
    });
    Ok((switchboard.map_err(Failure::Thread)?, port))
}

/// `wanted` is the number in a client's invite, if that has one.
fn route(
    wanted: &[u8],
    lines: impl Iterator<Item = (LineId, usize, Duration)>,
) -> Result<LineId, String> {
    let wanted = String::from_utf8_lossy(wanted);
    let candidates = lines.filter(|(id, ..)| wanted.is_empty() || wanted.parse() == Ok(id.0));
    // A match that hangs would have the fewest players, so idle matches come last.
    match candidates.min_by_key(|&(_, peers, idle)| (idle > MAX_IDLE, peers)) {
        Some((id, _, idle)) if idle <= MAX_IDLE => Ok(id),
        Some(_) => Err("the match is not responding".to_owned()),
        None => Err("there is no such match".to_owned()),
    }
}

fn step(server: &mut Server, turn: Turn) -> ControlFlow<()> {
    let options = &server.run.options;
    if options.plant_panic == options.number && server.run.steps() == PLANTED_PANIC_STEP {
        panic!("--plant-panic asked for this");
    }
    if options.plant_overrun == options.number {
        thread::sleep(server.kernel.period() * PLANTED_OVERRUN_PERIODS);
    }
    server.run.note_lateness(turn.lateness);
    server.step()
}

/// Finishes each match as it ends, on a thread apart, since that waits for files and clients.
fn supervise(
    scheduler: &Scheduler<Server>,
    stopping: &Stopping,
    printer: &Printer,
    usage: &mut UsageMeter,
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
            usage.note_memory();
            let number = server
                .run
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
