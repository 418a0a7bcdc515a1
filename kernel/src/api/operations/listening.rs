//! Adding and removing listeners.

macro_rules! listening {
    ($audience:ty) => {
        /// Adds a listener at the default priority, from the next event on. Allocates.
        ///
        /// This registers the type if need be. If another type has its name, both still work and
        /// the next step reports a fault; [`Kernel::register`] returns that as an error instead.
        /// Beyond 1,048,576 listeners it is a fault too, and the handle is spent.
        #[track_caller]
        pub fn on<E: Event>(
            &mut self,
            listener: impl FnMut(&mut Context<'_, W, $audience>, &E) + Send + 'static,
        ) -> Subscription
        where
            $audience: Hears<E>,
        {
            self.on_with_priority(Priority::default(), listener)
        }

        /// Like [`on`](Self::on), at the given priority.
        #[track_caller]
        pub fn on_with_priority<E: Event>(
            &mut self,
            priority: Priority,
            listener: impl FnMut(&mut Context<'_, W, $audience>, &E) + Send + 'static,
        ) -> Subscription
        where
            $audience: Hears<E>,
        {
            let scope = self.here();
            let subscription = self.core_mut().on(scope, priority, None, listener);
            self.subscribed(subscription)
        }

        /// Adds a listener to one [`Member`] of a family. It comes before those that
        /// [`on`](Self::on) adds to the whole family.
        #[track_caller]
        pub fn on_member<E: crate::event::catalogue::Family>(
            &mut self,
            member: impl Into<Member>,
            listener: impl FnMut(&mut Context<'_, W, $audience>, &E) + Send + 'static,
        ) -> Subscription
        where
            $audience: Hears<E>,
        {
            self.on_member_with_priority(member, Priority::default(), listener)
        }

        /// Like [`on_member`](Self::on_member), at the given priority among that member's listeners.
        #[track_caller]
        pub fn on_member_with_priority<E: crate::event::catalogue::Family>(
            &mut self,
            member: impl Into<Member>,
            priority: Priority,
            listener: impl FnMut(&mut Context<'_, W, $audience>, &E) + Send + 'static,
        ) -> Subscription
        where
            $audience: Hears<E>,
        {
            let (scope, member) = (self.here(), Some(member.into()));
            let subscription = self.core_mut().on(scope, priority, member, listener);
            self.subscribed(subscription)
        }

        /// Adds a listener that gets a batched type's events as one slice, never an empty one.
        ///
        /// Events whose target is gone are taken out before each listener. One that destroys
        /// objects must therefore check the targets of the rest of its own slice.
        #[track_caller]
        pub fn on_batch<E: Event<Delivery = Batched>>(
            &mut self,
            listener: impl FnMut(&mut Context<'_, W, $audience>, &[E]) + Send + 'static,
        ) -> Subscription
        where
            $audience: Hears<E>,
        {
            self.on_batch_with_priority(Priority::default(), listener)
        }

        /// Like [`on_batch`](Self::on_batch), at the given priority.
        #[track_caller]
        pub fn on_batch_with_priority<E: Event<Delivery = Batched>>(
            &mut self,
            priority: Priority,
            listener: impl FnMut(&mut Context<'_, W, $audience>, &[E]) + Send + 'static,
        ) -> Subscription
        where
            $audience: Hears<E>,
        {
            let scope = self.here();
            let subscription = self.core_mut().on_batch(scope, priority, listener);
            self.subscribed(subscription)
        }

        /// Adds a listener to a run-time type. The bytes that it gets have the type's alignment.
        ///
        /// # Errors
        /// [`Error::Foreign`] if this kernel has no such type; [`Error::NotGranted`];
        /// [`Error::LimitReached`].
        #[track_caller]
        pub fn on_raw(
            &mut self,
            event_type: RawEventType,
            listener: impl FnMut(&mut Context<'_, W, $audience>, &[u8]) + Send + 'static,
        ) -> Result<Subscription, Error> {
            self.on_raw_with_priority(event_type, Priority::default(), listener)
        }

        /// Like [`on_raw`](Self::on_raw), at the given priority.
        ///
        /// # Errors
        /// As there.
        #[track_caller]
        pub fn on_raw_with_priority(
            &mut self,
            event_type: RawEventType,
            priority: Priority,
            listener: impl FnMut(&mut Context<'_, W, $audience>, &[u8]) + Send + 'static,
        ) -> Result<Subscription, Error> {
            let scope = self.here();
            let subscription = (self.core_mut()).on_raw(scope, event_type, priority, listener)?;
            Ok(self.subscribed(subscription))
        }

        /// For the C interface: `on_raw` with a host, a thunk's words, and what must last as long as they.
        #[doc(hidden)]
        pub fn on_thunk<C: crate::tick::dispatch::Caller<W>>(
            &mut self,
            event_type: RawEventType,
            priority: Priority,
            thunk: (usize, [usize; 2], impl Send + 'static),
        ) -> Result<Subscription, Error> {
            let scope = self.here();
            let subscription =
                (self.core_mut()).on_thunk::<C>(scope, event_type, priority, thunk)?;
            Ok(self.subscribed(subscription))
        }

        /// Adds a listener by name or by prefix. It hears the [registered](Kernel::register) types
        /// that match, and in a scope only those that are granted to it.
        ///
        /// # Errors
        /// [`Error::UnknownName`], with the nearest, if a name or a prefix matches no type;
        /// [`Error::NotGranted`] if it matches none that is granted; [`Error::LimitReached`].
        #[track_caller]
        pub fn on_topics(
            &mut self,
            topics: Topics,
            listener: impl FnMut(&mut Context<'_, W, $audience>, AnyEvent<'_>) + Send + 'static,
        ) -> Result<Subscription, Error> {
            let scope = self.here();
            let subscription = self.core_mut().on_topics(scope, topics, listener)?;
            Ok(self.subscribed(subscription))
        }

        /// Removes a listener, which is not called again even for the current event. Returns false
        /// if it was gone already.
        ///
        /// If a step removes it, what it has captured is dropped once no [checkpoint](Kernel::checkpoint) is older.
        pub fn off(&mut self, subscription: Subscription) -> bool {
            let Subscription(id, brand) = subscription;
            let removed = self.core().brand.admits(brand) && self.core_mut().unsubscribe(id);
            self.edited(removed)
        }

        /// The declarations of all the types that are registered or listened to.
        pub fn catalogue(&self) -> &Catalogue {
            &self.core().catalogue
        }

        /// Whether the scope has not ended and is not about to.
        pub fn is_open(&self, scope: impl Into<ScopeId>) -> bool {
            self.core().scopes.is_open(scope.into())
        }

        fn subscribed(&mut self, id: ListenerId) -> Subscription {
            self.edited(Subscription(id, self.core().brand))
        }

        #[inline]
        fn edited<T>(&mut self, outcome: T) -> T {
            if let Some(kernel) = self.idle_kernel() {
                kernel.listeners_changed();
            }
            outcome
        }
    };
}
pub(super) use listening;
