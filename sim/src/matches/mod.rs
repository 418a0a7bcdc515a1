//! `--matches`: many servers on one port and a fixed set of threads.

mod summary;
mod usage;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::thread;
use std::time::{Duration, Instant};

use tickwright::events::CommandEntered;
use tickwright::{Ended, Lane, Scheduler, Turn};
use tickwright_net::{JoinRequest, LineId, LineLoad, Switchboard};

pub use summary::Summary;
use usage::Gauge;
pub use usage::thread_time;

use crate::cli::Options;
use crate::failure::Failure;
use crate::network::{Door, Invite, Listener};
use crate::report::Report;
use crate::server::{Host, Server};
use crate::service::Stopping;
use crate::terminal::{self, Printer};

/// After a signal, a match that has not ended by now never will.
const MAX_STOPPING: Duration = Duration::from_secs(10);
const PLANTED_PANIC_STEP: u64 = 10;
const PLANTED_OVERRUN_PERIODS: u32 = 5;

type Outcomes = BTreeMap<u32, Result<Report, Failure>>;

pub fn play(options: &Options, count: u32) -> Result<Summary, Failure> {
    let host = Host::new(options)?;
    let port = (!options.fast)
        .then(|| open_port(options, &host))
        .transpose()?;
    let mut gauge = Gauge::before_building();
    let start = |number| {
        let door = port
            .as_ref()
            .map_or(Door::Lockstep, |(switchboard, listener)| {
                Door::Line(
                    switchboard.line(LineId(u64::from(number))),
                    listener.of_match(number),
                )
            });
        Server::start(options.of_match(number), door, &host)
            .map_err(|failure| Failure::InMatch(number, failure.into()))
    };
    let mut servers = (1..=count).map(start).collect::<Result<Vec<_>, _>>()?;
    let printer = &host.output.printer;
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
        terminal::read_commands(pass_commands(consoles, printer.clone()))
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

fn open_port(options: &Options, host: &Host) -> Result<(Switchboard, Listener), Failure> {
    let (transport, listener) = host
        .sockets(options)?
        .listen(options.network())
        .map_err(Failure::Network)?;
    let stopping = host.stopping.clone();
    let switchboard = Switchboard::spawn(transport, move |join, lines| {
        stopping.refusal().and_then(|()| route(join, lines))
    });
    Ok((switchboard.map_err(Failure::Thread)?, listener))
}

/// A client's token is the number in its invite, if that has one.
fn route(join: &JoinRequest<'_>, lines: &[LineLoad]) -> Result<LineId, String> {
    let line = match join.token {
        [] => lines
            .iter()
            .min_by_key(|line| line.peers)
            .map(|line| line.id),
        number => String::from_utf8_lossy(number).parse().map(LineId).ok(),
    };
    line.ok_or_else(|| "there is no such match".to_owned())
}

/// A line is for all matches, unless it starts with `@` and a number.
fn pass_commands(mut consoles: Vec<Lane>, printer: Printer) -> impl FnMut(CommandEntered) -> bool {
    move |command| {
        let (numbers, line) = match command.line.trim_start().strip_prefix('@') {
            None => (1..=consoles.len(), &*command.line),
            Some(rest) => {
                let (number, line) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
                let Some(number) = number
                    .parse()
                    .ok()
                    .filter(|number| (1..=consoles.len()).contains(number))
                else {
                    printer.answer(format!(
                        "error: after @ comes the number of a match, from 1 to {}",
                        consoles.len()
                    ));
                    return true;
                };
                (number..=number, line)
            }
        };
        let is_for_one = numbers.start() == numbers.end();
        for number in numbers {
            // Never blocking, since one match may hang.
            match consoles[number - 1].push(CommandEntered::new(line)) {
                Err(refused) if is_for_one || refused.reason == tickwright::Refusal::Full => {
                    printer.answer(format!(
                        "error: match {number} did not take that: {}",
                        refused.reason
                    ));
                }
                _ => {}
            }
        }
        true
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
            let Some(Ended {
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
