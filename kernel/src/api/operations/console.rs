//! The console's output and its variables.

macro_rules! console {
    () => {
        /// Raises a [`LinePrinted`] for each line of `text`, for the whole engine even from within
        /// a scope. Control characters are spelt out. Allocates.
        pub fn print(&mut self, text: impl std::fmt::Display) {
            for line in format!("{text}\n").lines() {
                let line = crate::base::names::inert(line.chars());
                self.core_mut().announce(LinePrinted { line });
            }
        }

        /// Registers a console variable, which lives as long as the kernel. Allocates.
        ///
        /// # Errors
        /// [`Error::InvalidName`]; [`Error::NameTaken`], also for `bot` beside `bot.health`;
        /// [`Error::BadValue`] for the default; [`Error::LimitReached`] at 65,536 variables.
        pub fn add_cvar<T: CvarType>(&mut self, config: CvarConfig<T>) -> Result<Cvar<T>, Error> {
            self.core_mut().add_cvar(config)
        }

        /// The variable with this name.
        ///
        /// # Errors
        /// [`Error::UnknownName`], with the nearest, if there is none of type `T`.
        pub fn cvar<T: CvarType>(&self, name: &str) -> Result<Cvar<T>, Error> {
            self.core().services.cvars.find(name)
        }

        /// All variables, in the order of their names.
        pub fn cvars(&self) -> impl Iterator<Item = &CvarInfo> {
            self.core().services.cvars.iter()
        }

        /// Gives a variable a value at once, and raises [`CvarChanged`](crate::events::CvarChanged)
        /// if it is another.
        ///
        /// Between steps this **blocks** until the lockstep jobs in flight are done, as the next step
        /// would, so that what they read does not depend on timing.
        ///
        /// # Errors
        /// [`Error::BadValue`], which says why; [`Error::Foreign`]. The old value stays.
        pub fn set_cvar<T: CvarType>(&mut self, cvar: &Cvar<T>, value: T) -> Result<(), Error> {
            self.before_setting_cvars();
            self.core_mut().set_cvar(cvar, value)
        }

        /// Like [`set_cvar`](Self::set_cvar), with a name and a value as typed at a console.
        ///
        /// # Errors
        /// [`Error::UnknownName`], with the nearest, or [`Error::BadValue`].
        pub fn set_cvar_text(&mut self, name: &str, text: &str) -> Result<(), Error> {
            self.before_setting_cvars();
            self.core_mut().set_cvar_text(name, text)
        }

        #[inline]
        fn before_setting_cvars(&mut self) {
            if let Some(kernel) = self.idle_kernel() {
                kernel.workers.wait_for_lockstep();
            }
        }
    };
}
pub(super) use console;
