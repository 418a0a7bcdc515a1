//! What the game asks of its host, and a replay does not do: messages, saves and quitting.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tickwright::events::{
    ConfigFlushRequested, ConfigLoaded, LinePrinted, QuitRequested, ReloadFailed, SaveFinished,
    SaveRequested, TableChanged,
};
use tickwright::{ClientId, Kernel, Side, StepReport};
use tickwright_net::{Closed, ConnectionStats, Measured, NetError};

use crate::game::{self, World};
use crate::terminal::Printer;

/// No part of the state.
#[derive(Default)]
pub struct Chores {
    /// What the fleet calls this match.
    pub name: Arc<str>,
    pub slots_to_save: BTreeSet<Arc<str>>,
    pub write_config: bool,
    pub quit: bool,
    pub tables_loaded: u64,
    pub reloads_refused: u64,
    /// For one client, at any of the measurements but its first.
    pub most_ghosts_waiting: usize,
    /// The latest, which come once a second.
    pub connections: BTreeMap<ClientId, ConnectionStats>,
}

/// The requests that a run has a file for. `auto_save` and `flush_config` fail without, so a replay must know too.
#[derive(Clone, Copy)]
pub struct Services {
    pub saves: bool,
    pub writes_rules: bool,
}

impl Services {
    pub fn offer(self, kernel: &mut Kernel<World>) {
        if self.saves {
            kernel.on(|cx, asked: &SaveRequested| {
                _ = cx.world.chores.slots_to_save.insert(asked.slot.clone())
            });
        }
        if self.writes_rules {
            kernel.on(|cx, _: &ConfigFlushRequested| cx.world.chores.write_config = true);
        }
    }
}

pub fn listen(kernel: &mut Kernel<World>, printer: &Printer) {
    kernel.on(|cx, _: &QuitRequested| cx.world.chores.quit = true);
    kernel.on(|cx, measured: &Measured| {
        let chores = &mut cx.world.chores;
        if let Side::Client(client) = measured.peer
            && chores.connections.insert(client, measured.stats).is_some()
        {
            chores.most_ghosts_waiting = chores
                .most_ghosts_waiting
                .max(measured.stats.ghosts_pending);
        }
    });
    kernel.on(|cx, closed: &Closed| {
        if let Side::Client(client) = closed.peer {
            cx.world.chores.connections.remove(&client);
        }
    });
    let [tables, configs, failures, saves, network, lines] = [(); 6].map(|()| printer.clone());
    kernel.on(
        move |cx,
              TableChanged {
                  name,
                  rows,
                  warnings,
                  ..
              }: &TableChanged| {
            if let Some(rows) = rows.filter(|_| **name != *game::SHIPPED) {
                cx.world.chores.tables_loaded += 1;
                warnings
                    .iter()
                    .for_each(|warning| tables.warn(format_args!("warning: {warning}")));
                tables.notice(format_args!(
                    "tick {}: {rows} rows from {name:?}",
                    cx.tick()
                ));
            }
        },
    );
    kernel.on(move |cx, loaded: &ConfigLoaded| {
        configs.notice(format_args!(
            "tick {}: settings from {:?}",
            cx.tick(),
            loaded.source
        ))
    });
    kernel.on(move |cx, failed: &ReloadFailed| {
        cx.world.chores.reloads_refused += 1;
        failures.warn(format_args!(
            "{:?} stays as it was:\n{}",
            failed.name,
            failed.problems.join("\n")
        ));
    });
    kernel.on(move |_, finished: &SaveFinished| {
        finished.error.iter().for_each(|error| saves.warn(error))
    });
    kernel.on(move |_, error: &NetError| network.warn(error));
    kernel.on(move |_, printed: &LinePrinted| lines.answer(printed.line.clone()));
}

pub fn print_replies(report: &mut StepReport, printer: &Printer) {
    for reply in report.replies.drain(..) {
        match reply.outcome {
            Ok(answer) if answer.is_empty() => {}
            Ok(answer) => printer.answer(answer),
            Err(error) => printer.answer(format!("error: {error}")),
        }
    }
}
