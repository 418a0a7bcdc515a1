//! The console: lines that a person types, as commands.

mod commands;

use std::collections::BTreeMap;

use crate::events::{CommandEntered, StepRequested};
use crate::fault::contain;
use crate::overload::Loss;
use crate::{Context, Culprit, Error, Event, Kernel, names};

const MAX_LINE_BYTES: usize = 64 << 10;
const MAX_REPLIES_PER_STEP: usize = 1024;

type Run<W> =
    Box<dyn FnMut(&mut Context<'_, W>, &str) -> Result<String, Box<dyn std::error::Error>> + Send>;

struct Command<W> {
    help: String,
    /// `None` while it runs, and once a fault has disabled it.
    run: Option<Run<W>>,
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

/// What the console has to say to a [`CommandEntered`]. It may tell of wall time, so it is an output
/// in the step's [report](crate::StepReport::replies) and no event.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandReply {
    /// What was typed, or its first 200 characters.
    pub line: String,
    /// The answer or the error, with no control characters but tabs and line ends.
    pub outcome: Result<String, String>,
}

impl<W: 'static> Kernel<W> {
    /// Adds the built-in commands, and has each [`CommandEntered`] run. Any thread may push one, so a
    /// command is an input like any other, and a recording repeats it.
    ///
    /// ```
    /// use tickwright::events::CommandEntered;
    ///
    /// let mut kernel = tickwright::Kernel::<u32>::builder().build()?;
    /// kernel.enable_console()?;
    /// kernel.add_command("give", "give N: adds gold", |cx, amount| {
    ///     *cx.world += amount.parse::<u32>()?;
    ///     Ok(format!("{} gold", cx.world))
    /// })?;
    ///
    /// kernel.lane("console")?.push(CommandEntered::new("give 5"))?;
    /// let report = kernel.step(&mut 100, kernel.period());
    /// assert_eq!(report.replies[0].outcome.as_deref(), Ok("105 gold"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`add_handler`](Self::add_handler), which this does for the built-in ones.
    pub fn enable_console(&mut self) -> Result<(), Error> {
        if !self.core.console.commands.is_empty() {
            return Ok(());
        }
        self.start_handlers()?;
        for (name, help, run) in commands::built_in() {
            let command = Command {
                help: help.to_owned(),
                run: Some(Box::new(run)),
            };
            self.core.console.commands.insert(name.to_owned(), command);
        }
        self.on(|cx, _: &StepRequested| {
            cx.core.is_step_requested = true;
            cx.pause();
        });
        self.on(|cx, entered: &CommandEntered| {
            let (line, outcome) = (
                names::quotable(&entered.line),
                cx.run_command(&entered.line),
            );
            let replies = &mut cx.core.console.replies;
            match replies.len() < MAX_REPLIES_PER_STEP {
                true => replies.push(CommandReply {
                    line,
                    outcome: outcome.map_err(|error| error.to_string()),
                }),
                false => {
                    cx.core.counts.events_unsent += 1;
                    let loss = Loss::TooManyReplies(MAX_REPLIES_PER_STEP);
                    cx.core.warnings.add_loss(CommandEntered::NAME, loss);
                }
            }
        });
        Ok(())
    }

    /// Adds a command, and [enables](Self::enable_console) the console. `run` gets the rest of the
    /// line, and returns the answer.
    ///
    /// # Errors
    /// [`Error::InvalidName`] or [`Error::NameTaken`].
    pub fn add_command(
        &mut self,
        name: &str,
        help: &str,
        run: impl FnMut(&mut Context<'_, W>, &str) -> Result<String, Box<dyn std::error::Error>>
        + Send
        + 'static,
    ) -> Result<(), Error> {
        self.enable_console()?;
        names::check(name)?;
        let commands = &mut self.core.console.commands;
        if commands.contains_key(name) {
            return Err(Error::name_taken(name, "a command"));
        }
        commands.insert(
            name.to_owned(),
            Command {
                help: help.to_owned(),
                run: Some(Box::new(run)),
            },
        );
        Ok(())
    }

    /// [`Context::run_command`] between two steps, at the cost of [`execute`](Self::execute).
    ///
    /// # Errors
    /// As there.
    pub fn run_command(&mut self, world: &mut W, line: &str) -> Result<String, Error> {
        self.enable_console()?;
        self.act(world, |cx| cx.run_command(line))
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
                let commands = self.core.console.commands.keys().map(String::as_str);
                return Err(names::unknown(
                    "command or variable",
                    &name,
                    commands.chain(self.cvars().map(|info| info.name())),
                ));
            }
        };
        answer.map(|text| names::inert_lines(&text)).map_err(failed)
    }

    fn call_command(&mut self, name: &str, mut run: Run<W>, rest: &str) -> Result<String, String> {
        let answer = contain(|| run(&mut self.unscoped(), rest).map_err(|error| error.to_string()));
        let disables = answer.as_ref().is_err_and(|message| {
            self.core
                .fault(Culprit::Command { name: name.into() }, message.clone())
        });
        if let Some(command) = self
            .core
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
