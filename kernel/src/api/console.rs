//! Enabling the console, and adding and running commands.

use crate::base::error::Error;
use crate::kernel::Kernel;
use crate::services::content::events::CommandEntered;
use crate::tick::context::Context;
use crate::tick::events::StepRequested;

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
        if self.core.services.console.is_enabled() {
            return Ok(());
        }
        self.start_handlers()?;
        self.core.services.console.add_built_in();
        self.on(|cx, _: &StepRequested| {
            cx.core.services.is_step_requested = true;
            cx.pause();
        });
        self.on(|cx, entered: &CommandEntered| cx.answer_line(&entered.line));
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
        self.core.services.console.add(name, help, Box::new(run))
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
