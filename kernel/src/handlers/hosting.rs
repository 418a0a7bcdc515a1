//! Adding handlers, and the ways from events, timers and the host to a tag.

use std::sync::Arc;

use super::handler::Function;
use super::{CacheChange, HandlerKind, LayerName, normal_tag};
use crate::core_state::Core;
use crate::events::Trigger;
use crate::{
    Args, Call, ClockId, Context, Error, Event, Expiry, Handler, Kernel, Outcome, Problem, Row,
    Subscription, Table, TagId, TimerConfig, TimerKind, Topics, names,
};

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
            let book = &mut cx.core.handlers.book;
            let member = event
                .member()
                .and_then(|_| book.resolve(&event.to_string()));
            let tag = member.or_else(|| book.resolve(event.declaration().name()));
            if let Some(tag) = tag.filter(|tag| book.seats[tag.index()].server != TagId::NONE) {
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

    /// Runs the host's code on the world between two steps.
    pub(crate) fn act<T>(
        &mut self,
        world: &mut W,
        work: impl FnOnce(&mut Context<'_, W>) -> T,
    ) -> T {
        self.before_lending(world);
        self.workers.wait_for_lockstep();
        let cx = &mut Context::new(world, &mut self.core);
        let outcome = work(cx);
        self.dispatcher.renew_endings();
        self.dispatcher.attend(cx);
        self.core.timers.free_doomed();
        self.close_if_halted();
        outcome
    }
}

impl<W: 'static, A> Context<'_, W, A> {
    /// Executes a tag, or a [`Call`]: finds its row, makes the instance at the first use, checks the
    /// payload's type, the row's conditions and the handler's own, runs it, and records that.
    ///
    /// It does no string work and, once warm, allocates only to explain a failure or to list a
    /// sequence's steps. A panic in the handler becomes a failure, and a [`Fault`](crate::Fault) that
    /// holds the blackbox.
    #[inline]
    pub fn execute<'a>(&mut self, call: impl Into<Call<'a>>) -> Outcome {
        self.enter(crate::ScopeId::ROOT).execute_call(&call.into())
    }

    /// A success if [`execute`](Self::execute) would run the handler, and otherwise the outcome that
    /// it would have. The row's conditions are executed to find out.
    pub fn can_execute<'a>(&mut self, call: impl Into<Call<'a>>) -> Outcome {
        self.enter(crate::ScopeId::ROOT).test_call(&call.into())
    }
}

impl<W: 'static> Context<'_, W> {
    pub(super) fn execute_trigger(&mut self, trigger: &Trigger) -> Outcome {
        self.execute_named(
            &trigger.tag,
            Call::new(TagId::NONE)
                .by(trigger.instigator)
                .at(trigger.target),
        )
    }
}

impl<W: 'static> Core<W> {
    pub(super) fn add_kind<H: Handler<W>>(
        &mut self,
        name: &str,
        parse: impl Fn(&mut Args<'_>) -> Result<H, String> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let kinds = &mut self.handlers.book.kinds;
        names::check(name)?;
        Error::check_room("handlers", kinds.len(), 1 << u16::BITS)?;
        if kinds.iter().any(|kind| *kind.name == *name) {
            return Err(Error::name_taken(name, "a handler"));
        }
        let (kind, maker) = HandlerKind::new(name, parse);
        kind.coder.layout().check_at_set_up()?;
        kinds.push(Arc::new(kind));
        self.handlers.makers.push(maker);
        Ok(())
    }

    pub(super) fn add_function(
        &mut self,
        name: &str,
        run: impl Fn(&mut Context<'_, W>, &Call<'_>) -> Outcome + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let run = Arc::new(run);
        self.add_kind(name, move |args| {
            args.none().map(|()| Function(run.clone()))
        })
    }

    pub(crate) fn tag(&mut self, name: &str) -> Result<TagId, Error> {
        self.start_handlers()?;
        self.handlers
            .unwatched()
            .book
            .intern(&normal_tag(name, false)?)
    }

    pub(crate) fn add_table(&mut self, table: &Table) -> Result<Vec<Problem>, Error> {
        self.start_handlers()?;
        let (book, name) = (
            &mut self.handlers.book,
            LayerName::Table(table.name().into()),
        );
        let rank = book.rank_of(&name).unwrap_or_else(|| book.next_rank());
        self.edit_layers(&[(name, Some((rank, table)))])
    }

    pub(crate) fn add_row(&mut self, row: Row) -> Result<Vec<Problem>, Error> {
        self.start_handlers()?;
        let (table, rank) = (Table::single(row), self.handlers.book.next_rank());
        let name = LayerName::Single(table.rows().map(|row| &*row.tag).collect::<String>().into());
        self.edit_layers(&[(name, Some((rank, &table)))])
    }

    /// Returns whether it was there.
    pub(crate) fn remove_layer(&mut self, name: LayerName) -> bool {
        self.handlers.book.rank_of(&name).is_some() && self.edit_layers(&[(name, None)]).is_ok()
    }

    pub(crate) fn evict(&mut self, tag: &str) -> bool {
        let server = self.handlers.book.server_by_name(tag);
        self.remove_from_cache(server, CacheChange::Removed)
    }

    pub(crate) fn clear_cache(&mut self) -> usize {
        let cached = self.handlers.book.cache.oldest_first();
        cached
            .into_iter()
            .filter(|&tag| self.remove_from_cache(tag, CacheChange::Removed))
            .count()
    }
}
