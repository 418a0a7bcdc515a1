//! `arena run` and `arena serve`, for a single match with threads of its own.

use crate::host::failure::Failure;
use crate::host::links::Door;
use crate::host::options::Options;
use crate::host::report::Report;
use crate::host::server::{Host, Server};
use crate::host::terminal;

pub fn play(options: Options) -> Result<Report, Failure> {
    let (host, is_a_service) = (Host::new(&options)?, options.service.is_some());
    host.stopping.watch_signals().map_err(Failure::Signals)?;
    let door = if options.fast {
        Door::Lockstep
    } else {
        Door::Sockets(host.sockets(&options)?)
    };
    let server = Server::prepare(options, door, &host)?.start()?;
    if let Some(invite) = server.links.invite().filter(|_| is_a_service) {
        host.output.printer.answer(format!(
            "invite {}",
            server.steward.options.advertised(invite)
        ));
        let mut lane = server.kernel.lane("console")?;
        terminal::read_commands(move |command| lane.push_blocking(command).is_ok())
            .map_err(Failure::Terminal)?;
    }
    server.play()
}
