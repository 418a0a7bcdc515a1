//! Adding handlers, and the ways from events, timers and the host to a tag.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::Error;
use crate::base::ids::Subscription;
use crate::base::outcome::Outcome;
use crate::event::Event;
use crate::kernel::Kernel;
use crate::services::content::events::Trigger;
use crate::services::content::handlers::{Args, Call, Handler};
use crate::tick::context::Context;
use crate::tick::dispatch::Topics;
use crate::tick::timers::clocks::ClockId;
use crate::tick::timers::{Expiry, TimerConfig, TimerKind};

impl<W: 'static> Kernel<W> {
    /// Adds a [`Handler`], for rows to name. `parse` makes it from a row's args when a table is
    /// checked or added, on any thread and any number of times.
    ///
    /// # Errors
    /// [`Error::InvalidName`]; [`Error::NameTaken`]; [`Error::LimitReached`] at 65,536;
    /// [`Error::CannotStore`] for a state that could not be read back.
    pub fn add_handler<H: Handler<W>>(
        &mut self,
        name: &str,
        parse: impl Fn(&mut Args<'_>) -> Result<H, String> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        self.start_handlers()?;
        self.core.add_kind(name, parse)
    }

    /// Adds a handler that has no args and no state.
    ///
    /// # Errors
    /// As for [`add_handler`](Self::add_handler).
    pub fn add_handler_fn(
        &mut self,
        name: &str,
        run: impl Fn(&mut Context<'_, W>, &Call<'_>) -> Outcome + Send + Sync + 'static,
    ) -> Result<(), Error> {
        self.start_handlers()?;
        self.core.add_function(name, run)
    }

    /// Executes a tag between two steps; see [`Context::execute`]. Its events wait for the next step.
    ///
    /// It **blocks** until the lockstep jobs in flight are done, and has a recording store the whole
    /// state. Publishing a [`Trigger`] does neither.
    pub fn execute<'a>(&mut self, world: &mut W, call: impl Into<Call<'a>>) -> Outcome {
        self.act(world, |cx| cx.execute(call))
    }

    /// [`Context::can_execute`] between two steps, at the cost of [`execute`](Self::execute).
    pub fn can_execute<'a>(&mut self, world: &mut W, call: impl Into<Call<'a>>) -> Outcome {
        self.act(world, |cx| cx.can_execute(call))
    }

    /// Has each `E` execute a tag, with itself as the payload and its target as the target. So any
    /// thread triggers a tag with a payload by pushing an `E`.
    ///
    /// # Errors
    /// As for [`tag`](Self::tag).
    #[track_caller]
    pub fn trigger_on<E: Event>(&mut self, tag: &str) -> Result<Subscription, Error> {
        let tag = self.tag(tag)?;
        Ok(self.on(move |cx, event: &E| {
            drop(
                cx.execute(
                    Call::new(tag)
                        .at(event.target().unwrap_or_default())
                        .with(event),
                ),
            )
        }))
    }

    /// Has each of these events execute the tag that has its name, if a row serves that. A row for
    /// `boss.died` then needs no code beside its handler.
    ///
    /// # Errors
    /// As for [`on_topics`](Self::on_topics).
    #[track_caller]
    pub fn trigger_on_topics(&mut self, topics: Topics) -> Result<Subscription, Error> {
        self.start_handlers()?;
        self.on_topics(topics, |cx, event| {
            if let Some(tag) = cx.core.services.handlers.book.served_tag_of(event) {
                cx.execute(Call {
                    payload: Some(event),
                    ..Call::new(tag).at(event.target().unwrap_or_default())
                });
            }
        })
    }

    /// Declares a persistent kind of timer that executes its [`Trigger`], unless the instigator or the
    /// target is gone. Any other kind's callback can [execute](Context::execute) a tag with a payload.
    ///
    /// # Errors
    /// As for [`add_timer_kind`](Self::add_timer_kind).
    pub fn add_trigger_timer_kind(
        &mut self,
        name: &str,
        clock: ClockId,
    ) -> Result<TimerKind<Trigger>, Error> {
        let config = TimerConfig::new(name).clock(clock).persistent();
        let config = config.objects(|trigger: &Trigger| [trigger.instigator, trigger.target]);
        self.add_timer_kind(config, |cx, timer: Expiry<'_, Trigger>| {
            drop(cx.unscoped().execute_trigger(timer.payload))
        })
    }

    pub(crate) fn start_handlers(&mut self) -> Result<(), Error> {
        self.core
            .start_handlers()
            .map(|()| self.listeners_changed())
    }

    /// Has journals hold the registry's values of this type, so that a replay needs no files for them.
    /// Values of other types the replay's host must add itself, and not change between steps.
    ///
    /// # Errors
    /// [`Error::InvalidName`], [`Error::NameTaken`] or [`Error::CannotStore`].
    pub fn add_data_type<T: Serialize + DeserializeOwned + Send + Sync + 'static>(
        &mut self,
        name: &str,
    ) -> Result<(), Error> {
        self.core.services.data.add_type::<T>(name)
    }
}
