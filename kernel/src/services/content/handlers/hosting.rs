//! Adding handlers, and the ways from events, timers and the host to a tag.

use std::sync::Arc;

use super::handler::{Function, Maker};
use super::{Args, CacheChange, Call, Handler, HandlerKind, LayerName, normal_tag};
use crate::base::error::Error;
use crate::base::ids::TagId;
use crate::base::names;
use crate::base::outcome::Outcome;
use crate::base::problem::Problem;
use crate::services::content::events::Trigger;
use crate::services::content::tables::{Row, Table};
use crate::tick::context::Context;
use crate::tick::core::Core;

impl<W: 'static, A> Context<'_, W, A> {
    /// Executes a tag, or a [`Call`]: finds its row, makes the instance at the first use, checks the
    /// payload's type, the row's conditions and the handler's own, runs it, and records that.
    ///
    /// It does no string work and, once warm, allocates only to explain a failure or to list a
    /// sequence's steps. A panic in the handler becomes a failure, and a [`Fault`](crate::Fault) that
    /// holds the blackbox.
    #[inline]
    pub fn execute<'a>(&mut self, call: impl Into<Call<'a>>) -> Outcome {
        self.enter(crate::base::ids::ScopeId::ROOT)
            .execute_call(&call.into())
    }

    /// A success if [`execute`](Self::execute) would run the handler, and otherwise the outcome that
    /// it would have. The row's conditions are executed to find out.
    pub fn can_execute<'a>(&mut self, call: impl Into<Call<'a>>) -> Outcome {
        self.enter(crate::base::ids::ScopeId::ROOT)
            .test_call(&call.into())
    }
}

impl<W: 'static> Context<'_, W> {
    pub(crate) fn execute_trigger(&mut self, trigger: &Trigger) -> Outcome {
        self.execute_named(
            &trigger.tag,
            Call::new(TagId::NONE)
                .by(trigger.instigator)
                .at(trigger.target),
        )
    }
}

impl<W: 'static> Core<W> {
    pub(crate) fn add_kind<H: Handler<W>>(
        &mut self,
        name: &str,
        parse: impl Fn(&mut Args<'_>) -> Result<H, String> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let (kind, maker) = HandlerKind::new(name, parse);
        self.admit_kind(kind, maker)
    }

    /// Apart, so that it is not compiled for each type of handler.
    #[inline(never)]
    fn admit_kind(&mut self, kind: HandlerKind, maker: Maker<W>) -> Result<(), Error> {
        let (kinds, name) = (&mut self.services.handlers.book.kinds, &*kind.name);
        names::check(name)?;
        Error::check_room("handlers", kinds.len(), 1 << u16::BITS)?;
        if kinds.iter().any(|kind| *kind.name == *name) {
            return Err(Error::name_taken(name, "a handler"));
        }
        kind.coder.layout().check_at_set_up()?;
        kinds.push(Arc::new(kind));
        self.services.handlers.makers.push(maker);
        Ok(())
    }

    pub(crate) fn add_function(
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
        self.services
            .handlers
            .unwatched()
            .book
            .intern(&normal_tag(name, false)?)
    }

    pub(crate) fn add_table(&mut self, table: &Table) -> Result<Vec<Problem>, Error> {
        self.start_handlers()?;
        let (book, name) = (
            &mut self.services.handlers.book,
            LayerName::Table(table.name().into()),
        );
        let rank = book.rank_of(&name).unwrap_or_else(|| book.next_rank());
        self.edit_layers(&[(name, Some((rank, table)))])
    }

    pub(crate) fn add_row(&mut self, row: Row) -> Result<Vec<Problem>, Error> {
        self.start_handlers()?;
        let (table, rank) = (Table::single(row), self.services.handlers.book.next_rank());
        let name = LayerName::Single(table.rows().map(|row| &*row.tag).collect::<String>().into());
        self.edit_layers(&[(name, Some((rank, &table)))])
    }

    /// Returns whether it was there.
    pub(crate) fn remove_layer(&mut self, name: LayerName) -> bool {
        self.services.handlers.book.rank_of(&name).is_some()
            && self.edit_layers(&[(name, None)]).is_ok()
    }

    pub(crate) fn evict(&mut self, tag: &str) -> bool {
        let server = self.services.handlers.book.server_by_name(tag);
        self.remove_from_cache(server, CacheChange::Removed)
    }

    pub(crate) fn clear_cache(&mut self) -> usize {
        let cached = self.services.handlers.book.cache.oldest_first();
        cached
            .into_iter()
            .filter(|&tag| self.remove_from_cache(tag, CacheChange::Removed))
            .count()
    }
}
