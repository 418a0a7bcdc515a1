//! What only a scope's code can do.

macro_rules! scoped {
    () => {
        /// The scope that this acts for.
        pub fn scope(&self) -> Scope<A> {
            Scope::new(self.here())
        }

        /// Opens a scope inside this one, with the same audience. Only the engine picks another.
        ///
        /// # Errors
        /// As for [`Kernel::open_scope`].
        pub fn open_child(&mut self, config: impl Into<ScopeConfig>) -> Result<Scope<A>, Error> {
            let here = self.here();
            (self.core_mut().scopes.open(config.into(), here, A::NAME)).map(Scope::new)
        }

        /// Ends the [loading](ScopeConfig::loading) of this scope and of those inside it, which starts
        /// their timers. Returns false if it was not loading.
        pub fn begin(&mut self) -> bool {
            let scope = self.here();
            self.core_mut().as_call(
                |core| core.begin_scope(scope),
                |core, was_loading| {
                    Ok(was_loading.then(|| HostCall::BeginScope(core.scopes.path_of(scope))))
                },
            )
        }

        /// Takes this scope's own timers out of it, and keeps them under a name, standing still, so
        /// that they outlive it. Their handles stay valid, and saves keep the persistent ones. Returns
        /// how many there are.
        ///
        /// # Errors
        /// [`Error::NameTaken`], or [`Error::LimitReached`] at 65,536 names.
        pub fn park_timers(&mut self, name: &str) -> Result<usize, Error> {
            let scope = self.here();
            self.core_mut().as_call(
                |core| core.park_timers(scope, name),
                |core, parked| {
                    Ok(parked
                        .is_ok()
                        .then(|| HostCall::Park(core.scopes.path_of(scope), name.into())))
                },
            )
        }

        /// Gives this scope the timers that were parked under a name, and returns how many.
        ///
        /// # Errors
        /// [`Error::UnknownName`], or [`Error::ScopeEnded`] from a clean-up.
        pub fn restore_timers(&mut self, name: &str, away: TimeAway) -> Result<usize, Error> {
            let scope = self.here();
            self.core_mut().as_call(
                |core| core.restore_timers(scope, name, away),
                |core, restored| {
                    Ok(restored
                        .is_ok()
                        .then(|| HostCall::Unpark(core.scopes.path_of(scope), name.into(), away)))
                },
            )
        }

        /// Adds a clean-up, which runs once when the scope ends, before those added earlier. A panic
        /// in one stops the others only if it halts the kernel. Allocates.
        ///
        /// # Errors
        /// [`Error::ScopeEnded`] once the clean-ups have begun; [`Error::LimitReached`] at
        /// 1,048,576 in one scope.
        pub fn on_end(
            &mut self,
            cleanup: impl FnOnce(&mut Context<'_, W, A>) + Send + 'static,
        ) -> Result<(), Error> {
            let scope = self.here();
            let cleanup = move |cx: &mut Context<'_, W>| cleanup(&mut cx.enter(scope));
            let cleanup = crate::tick::scopes::ScopeCleanup {
                run: Box::new(cleanup),
                is_by_a_step: self.core().is_stepping,
            };
            self.core_mut().scopes.add_cleanup(scope, cleanup)
        }
    };
}
pub(super) use scoped;
