//! What the game asks of its host, which a replay does without: messages, saves and quitting.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use tickwright::events::{
    ConfigFlushRequested, ConfigLoaded, LinePrinted, QuitRequested, ReloadFailed, SaveFinished,
    SaveRequested, TableChanged,
};
use tickwright::{ClientId, Kernel, Side, StepReport};
use tickwright_net::{Closed, ConnectionStats, Measured};

use crate::cli::Options;
use crate::game::{self, World};
use crate::terminal::Printer;

/// No part of the state.
#[derive(Default)]
pub struct Chores {
    /// What the fleet calls this match.
    pub name: Arc<str>,
    save: bool,
    write_config: bool,
    pub quit: bool,
    pub tables_loaded: u64,
    pub reloads_refused: u64,
    /// For one client, at any of the measurements but its first.
    pub most_ghosts_waiting: usize,
    /// The latest, which come once a second.
    pub connections: BTreeMap<ClientId, ConnectionStats>,
}

pub fn listen(kernel: &mut Kernel<World>, printer: &Printer) {
    kernel.on(|cx, _: &SaveRequested| cx.world.chores.save = true);
    kernel.on(|cx, _: &ConfigFlushRequested| cx.world.chores.write_config = true);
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
    let [tables, configs, failures, saves, lines] = [(); 5].map(|()| printer.clone());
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
    kernel.on(move |_, printed: &LinePrinted| lines.answer(printed.line.clone()));
}

/// Between two steps.
pub fn run(
    kernel: &mut Kernel<World>,
    world: &mut World,
    report: &mut StepReport,
    options: &Options,
    printer: &Printer,
) {
    for reply in report.replies.drain(..) {
        match reply.outcome {
            Ok(answer) if answer.is_empty() => {}
            Ok(answer) => printer.answer(answer),
            Err(error) => printer.answer(format!("error: {error}")),
        }
    }
    let save = options
        .save
        .as_ref()
        .filter(|_| mem::take(&mut world.chores.save));
    let saved = save.map(|path| kernel.save_to(world, path).map(drop));
    let config = options
        .save_config
        .as_ref()
        .filter(|_| mem::take(&mut world.chores.write_config));
    let written = config.map(|path| kernel.save_cvars(path));
    [saved, written]
        .into_iter()
        .flatten()
        .filter_map(Result::err)
        .for_each(|error| printer.warn(error));
}
