//! The host's listeners, for what the game asks of it: messages, saves and quitting. A replay does none of those.

use tickwright::events::{
    ConfigFlushRequested, ConfigLoaded, LinePrinted, QuitRequested, ReloadFailed, SaveFinished,
    SaveRequested, TableChanged,
};
use tickwright::{Kernel, StepReport};
use tickwright_net::{Closed, Measured, NetError};

use super::terminal::Printer;
use crate::game;
use crate::world::World;

/// Which files a run can write for the game. `auto_save` and `flush_config` fail without their file, and must fail in
/// a replay too.
#[derive(Clone, Copy)]
pub struct FileSupport {
    pub saves: bool,
    pub writes_rules: bool,
}

impl FileSupport {
    /// Marks a journal as the arena's, and says which requests of the game failed.
    pub fn journal_note(self) -> &'static str {
        match (self.saves, self.writes_rules) {
            (true, true) => "arena",
            (true, false) => "arena without --save-config",
            (false, true) => "arena without --save",
            (false, false) => "arena without --save and --save-config",
        }
    }

    /// `None` for the note of another program.
    pub fn from_journal_note(note: &[u8]) -> Option<Self> {
        [(true, true), (true, false), (false, true), (false, false)]
            .map(|(saves, writes_rules)| Self {
                saves,
                writes_rules,
            })
            .into_iter()
            .find(|support| support.journal_note().as_bytes() == note)
    }

    pub fn offer(self, kernel: &mut Kernel<World>) {
        if self.saves {
            kernel.on(|cx, asked: &SaveRequested| {
                _ = cx.world.host.slots_to_save.insert(asked.slot.clone())
            });
        }
        if self.writes_rules {
            kernel.on(|cx, _: &ConfigFlushRequested| cx.world.host.write_config = true);
        }
    }
}

pub fn listen(kernel: &mut Kernel<World>, printer: &Printer) {
    kernel.on(|cx, _: &QuitRequested| cx.world.host.quit = true);
    kernel.on(|cx, measured: &Measured| {
        let host = &mut cx.world.host;
        if !host.measured.insert(measured.peer) {
            host.most_ghosts_waiting = host.most_ghosts_waiting.max(measured.stats.ghosts_pending);
        }
    });
    kernel.on(|cx, closed: &Closed| _ = cx.world.host.measured.remove(&closed.peer));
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
                cx.world.host.tables_loaded += 1;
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
        cx.world.host.reloads_refused += 1;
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
