//! `arena run` and `arena serve`, for a single match with threads of its own.

use crate::host::failure::Failure;
use crate::host::links::LinkKind;
use crate::host::options::MatchOptions;
use crate::host::report::MatchReport;
use crate::host::server::{Host, Server};
use crate::host::terminal;

pub fn play(options: MatchOptions) -> Result<MatchReport, Failure> {
    let (host, is_a_service) = (Host::new(&options)?, options.service.is_some());
    host.stopping.watch_signals().map_err(Failure::Signals)?;
    let link_kind = if options.fast {
        LinkKind::Lockstep
    } else {
        LinkKind::Sockets(host.sockets(&options)?)
    };
    let server = Server::prepare(options, link_kind, &host)?.start()?;
    if let Some(invite) = server.links.invite().filter(|_| is_a_service) {
        host.output
            .printer
            .answer(format!("invite {}", server.run.options.advertised(invite)));
        let mut lane = server.kernel.lane("console")?;
        terminal::read_commands(move |command| lane.push_blocking(command).is_ok())
            .map_err(Failure::Terminal)?;
    }
    server.play()
}
