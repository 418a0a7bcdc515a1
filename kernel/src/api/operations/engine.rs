//! What no scope's code may do.

macro_rules! engine {
    () => {
        /// Opens a scope whose audience is `B`. Allocates.
        ///
        /// # Errors
        /// [`Error::InvalidScopeName`], [`Error::NameTaken`], [`Error::ScopeEnded`] for its parent,
        /// or [`Error::LimitReached`] at 65,535 scopes or 64 levels.
        pub fn open_scope<B: Audience>(
            &mut self,
            config: impl Into<ScopeConfig>,
        ) -> Result<Scope<B>, Error> {
            let here = self.here();
            (self.core_mut().scopes.open(config.into(), here, B::NAME)).map(Scope::new)
        }

        /// The open scope of audience `B` with this path, such as `"module/map"`.
        pub fn find_scope<B: Audience>(&self, path: &str) -> Option<Scope<B>> {
            self.core().scopes.find(path, B::NAME).map(Scope::new)
        }

        /// Says which party of a networked game this kernel is, for the events delivered from now on.
        pub fn set_side(&mut self, side: impl Into<Side>) {
            self.core_mut().side = side.into();
        }

        /// Raises [`Paused`], unless the kernel is. Later steps deliver events and flush the outbox
        /// and the bridges, and do nothing else: the tick and the time stand still.
        pub fn pause(&mut self) {
            if !std::mem::replace(&mut self.core_mut().paused, true) {
                self.core_mut().announce(Paused);
            }
        }

        /// Ends a pause and raises [`Resumed`], if there is one.
        pub fn resume(&mut self) {
            if std::mem::replace(&mut self.core_mut().paused, false) {
                self.core_mut().announce(Resumed);
            }
        }

        /// Whether the next step will be [paused](Self::pause).
        pub fn is_paused(&self) -> bool {
            self.core().paused
        }
    };
}
pub(super) use engine;
