//! The console: lines that a person types, as commands.

pub(crate) mod commands;

use std::collections::BTreeMap;

use crate::base::error::Error;
use crate::base::fault::{Culprit, contain};
use crate::base::names;
use crate::base::stats::CommandReply;
use crate::event::Event;
use crate::services::content::events::CommandEntered;
use crate::tick::context::Context;
use crate::tick::warnings::Loss;

const MAX_LINE_BYTES: usize = 64 << 10;
pub(crate) const MAX_REPLIES_PER_STEP: usize = 1024;

type CommandFn<W> =
    Box<dyn FnMut(&mut Context<'_, W>, &str) -> Result<String, Box<dyn std::error::Error>> + Send>;

pub(crate) struct Command<W> {
    help: String,
    /// `None` while it runs, and once a fault has disabled it.
    run: Option<CommandFn<W>>,
}

pub(crate) struct Console<W> {
    /// Empty until it is enabled.
    commands: BTreeMap<String, Command<W>>,
    pub(crate) replies: Vec<CommandReply>,
}

impl<W> Console<W> {
    pub(crate) fn new() -> Self {
        Self {
            commands: BTreeMap::new(),
            replies: Vec::new(),
        }
    }
}

impl<W: 'static> Context<'_, W> {
    /// Runs a line of up to 64 KiB, and returns the answer. Its first word is a command or else a
    /// variable, in any letter case.
    ///
    /// # Errors
    /// [`Error::UnknownName`], with the nearest; [`Error::CommandFailed`]; [`Error::OutOfRange`].
    pub fn run_command(&mut self, line: &str) -> Result<String, Error> {
        Error::check(
            "a command's length in bytes",
            line.len(),
            0,
            MAX_LINE_BYTES as u64,
        )?;
        let line = line.trim_start_matches('\u{feff}').trim();
        let (name, rest) = commands::first_word(line);
        let name = names::lower(name);
        let failed = |cause: String| Error::CommandFailed {
            command: name.to_string(),
            cause: names::inert_lines(&cause),
        };
        let answer = match self
            .core
            .services
            .console
            .commands
            .get_mut(&*name)
            .map(|command| command.run.take())
        {
            _ if line.is_empty() => Ok(String::new()),
            Some(None) => Err("it is running, or a panic has disabled it".to_owned()),
            Some(Some(run)) => self.call_command(&name, run, rest),
            None if self.cvars().any(|info| info.name() == name) => {
                let answer = if rest.is_empty() {
                    commands::get(self, line)
                } else {
                    commands::set(self, line)
                };
                answer.map_err(|error| error.to_string())
            }
            None => {
                let commands = self
                    .core
                    .services
                    .console
                    .commands
                    .keys()
                    .map(String::as_str);
                return Err(names::unknown(
                    "command or variable",
                    &name,
                    commands.chain(self.cvars().map(|info| info.name())),
                ));
            }
        };
        answer.map(|text| names::inert_lines(&text)).map_err(failed)
    }

    fn call_command(
        &mut self,
        name: &str,
        mut run: CommandFn<W>,
        rest: &str,
    ) -> Result<String, String> {
        let answer = contain(|| run(&mut self.unscoped(), rest).map_err(|error| error.to_string()));
        let disables = answer.as_ref().is_err_and(|message| {
            self.core
                .fault(Culprit::Command { name: name.into() }, message.clone())
        });
        if let Some(command) = self
            .core
            .services
            .console
            .commands
            .get_mut(name)
            .filter(|_| !disables)
        {
            command.run = Some(run);
        }
        answer.unwrap_or_else(|message| Err(format!("it panicked: {message}")))
    }
}

impl<W: 'static> Console<W> {
    pub(crate) fn is_enabled(&self) -> bool {
        !self.commands.is_empty()
    }

    pub(crate) fn add_built_in(&mut self) {
        for (name, help, run) in commands::built_in() {
            self.insert(name, help, Box::new(run));
        }
    }

    pub(crate) fn add(&mut self, name: &str, help: &str, run: CommandFn<W>) -> Result<(), Error> {
        names::check(name)?;
        if self.commands.contains_key(name) {
            return Err(Error::name_taken(name, "a command"));
        }
        self.insert(name, help, run);
        Ok(())
    }

    fn insert(&mut self, name: &str, help: &str, run: CommandFn<W>) {
        let (help, run) = (help.to_owned(), Some(run));
        self.commands.insert(name.to_owned(), Command { help, run });
    }
}

impl<W: 'static> Context<'_, W> {
    /// Runs a line that came as an event, and puts its reply in the step's report.
    pub(crate) fn answer_line(&mut self, line: &str) {
        let outcome = self.run_command(line).map_err(|error| error.to_string());
        let replies = &mut self.core.services.console.replies;
        if replies.len() < MAX_REPLIES_PER_STEP {
            let line = names::quotable(line);
            replies.push(CommandReply { line, outcome });
        } else {
            self.core.counts.events_unsent += 1;
            let loss = Loss::TooManyReplies(MAX_REPLIES_PER_STEP);
            self.core.warnings.add_loss(CommandEntered::NAME, loss);
        }
    }
}
