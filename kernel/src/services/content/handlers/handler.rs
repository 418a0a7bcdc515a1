//! The host's handlers, and the same with their types erased.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Call, CheckedRow, normal_tag};
use crate::base::codec::bytes::StateError;
use crate::base::codec::{Coder, Layout, Values};
use crate::base::error::Error;
use crate::base::ids::TagId;
use crate::base::outcome::Outcome;
use crate::tick::context::Context;

/// Code that rows name in their `handler` column. A value of the type is one row's `args`, parsed;
/// see [`Kernel::add_handler`](crate::Kernel::add_handler).
///
/// ```
/// use tickwright::{Call, Context, Handler, Kernel, Lifecycle, Outcome, Row};
///
/// /// Pays more each time.
/// struct Wages(u32);
///
/// impl Handler<u32> for Wages {
///     type State = u32;
///
///     fn run(&self, paid: &mut u32, cx: &mut Context<u32>, _: &Call) -> Outcome {
///         *paid += 1;
///         *cx.world += *paid * self.0;
///         Outcome::SUCCESS
///     }
/// }
///
/// let (mut kernel, mut gold) = (Kernel::<u32>::builder().build()?, 0);
/// kernel.add_handler("wages", |args| args.parse().map(Wages))?;
/// kernel.add_row(Row::new("day.ended", "wages").args("10").lifecycle(Lifecycle::Singleton))?;
///
/// let day_ended = kernel.tag("day.ended")?;
/// kernel.execute(&mut gold, day_ended);
/// kernel.execute(&mut gold, day_ended);
/// assert_eq!(gold, 30);
/// # Ok::<(), tickwright::Error>(())
/// ```
pub trait Handler<W>: Send + Sync + 'static {
    /// What an instance remembers, or `()`. It is made at the first use, and lasts as the row's
    /// [`Lifecycle`](crate::Lifecycle) says. Saves and journals hold it.
    type State: Default + Serialize + DeserializeOwned + Send + 'static;

    /// The handler's own condition, which is tested after the row's.
    ///
    /// # Errors
    /// Why the execution is to be skipped.
    #[inline]
    fn check(
        &self,
        state: &Self::State,
        cx: &Context<'_, W>,
        call: &Call<'_>,
    ) -> Result<(), Cow<'static, str>> {
        let _ = (state, cx, call);
        Ok(())
    }

    /// Does the work, outside any scope.
    fn run(&self, state: &mut Self::State, cx: &mut Context<'_, W>, call: &Call<'_>) -> Outcome;
}

/// A row's `args`, for its handler to parse. An error becomes one of the table's, with its line.
pub struct Args<'a> {
    pub(crate) text: &'a str,
    pub(crate) intern: &'a mut dyn FnMut(&str) -> Result<TagId, Error>,
}

impl<'a> Args<'a> {
    /// All of it, without the spaces around it.
    pub fn text(&self) -> &'a str {
        self.text
    }

    /// Its words, which spaces, commas or semicolons separate.
    pub fn words(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        crate::services::content::tables::words(self.text)
    }

    /// All of it as one value.
    ///
    /// # Errors
    /// Quotes the text, with what `T` says about it.
    pub fn parse<T: FromStr<Err: fmt::Display>>(&self) -> Result<T, String> {
        self.text
            .parse()
            .map_err(|error| format!("{:?} is no good: {error}", self.text))
    }

    /// A tag that the handler will execute. The table gets a warning if no row serves it.
    ///
    /// # Errors
    /// It is no valid tag.
    pub fn tag(&mut self, name: &str) -> Result<TagId, String> {
        (normal_tag(name, false).and_then(|name| (self.intern)(&name)))
            .map_err(|error| error.to_string())
    }

    /// For a handler that takes none.
    ///
    /// # Errors
    /// There are some.
    pub fn none(&self) -> Result<(), String> {
        self.text
            .is_empty()
            .then_some(())
            .ok_or_else(|| "it takes no args".to_owned())
    }
}

impl fmt::Debug for Args<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

/// A handler with no args and no state.
pub(super) struct Function<F>(pub(super) Arc<F>);

impl<W, F> Handler<W> for Function<F>
where
    F: Fn(&mut Context<'_, W>, &Call<'_>) -> Outcome + Send + Sync + 'static,
{
    type State = ();

    #[inline]
    fn run(&self, (): &mut (), cx: &mut Context<'_, W>, call: &Call<'_>) -> Outcome {
        self.0(cx, call)
    }
}

/// A value of some `Handler`.
pub(crate) type Parsed = Arc<dyn Any + Send + Sync>;
/// A value of some `Handler::State`.
pub(super) type State = Box<dyn Any + Send>;
pub(super) type Maker<W> = fn(Arc<CheckedRow>) -> Box<dyn HandlerRunner<W>>;
type Parse = Box<dyn Fn(&mut Args<'_>) -> Result<Parsed, String> + Send + Sync>;

/// What any thread may know of a type of handler.
pub(crate) struct HandlerKind {
    pub(crate) name: Arc<str>,
    pub(crate) parse: Parse,
    pub(super) has_state: bool,
    pub(super) coder: Box<dyn StateCoder>,
}

impl HandlerKind {
    pub(super) fn new<W: 'static, H: Handler<W>>(
        name: &str,
        parse: impl Fn(&mut Args<'_>) -> Result<H, String> + Send + Sync + 'static,
    ) -> (Self, Maker<W>) {
        let kind = Self {
            name: name.into(),
            parse: Box::new(move |args| Ok(Arc::new(parse(args)?))),
            has_state: size_of::<H::State>() > 0,
            coder: Box::new(Coder::<H::State>::new("handler", name)),
        };
        (kind, |entry| {
            let handler = entry
                .parsed
                .clone()
                .downcast::<H>()
                .expect("the same kind has parsed it");
            Box::new(Instance {
                handler,
                state: None,
                entry,
            })
        })
    }
}

pub(super) trait StateCoder: Send + Sync {
    fn layout(&self) -> &Layout;

    fn store(
        &self,
        state: &dyn Any,
        values: &mut Values,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError>;

    fn load(&self, bytes: &[u8]) -> Result<State, StateError>;

    /// Into a runner's `state_place`, or only to see whether it loads.
    fn load_into(&self, bytes: &[u8], place: Option<&mut dyn Any>) -> Result<(), StateError>;
}

impl<T: Send + 'static> StateCoder for Coder<T> {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn store(
        &self,
        state: &dyn Any,
        values: &mut Values,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError> {
        self.encode(
            state.downcast_ref().ok_or("its state is another's")?,
            values,
            bytes,
        )
    }

    fn load(&self, bytes: &[u8]) -> Result<State, StateError> {
        Ok(Box::new(self.decode(bytes)?))
    }

    fn load_into(&self, bytes: &[u8], place: Option<&mut dyn Any>) -> Result<(), StateError> {
        let state = Some(self.decode(bytes)?);
        if let Some(place) = place {
            *place.downcast_mut().ok_or("its state is another's")? = state;
        }
        Ok(())
    }
}

/// A row's handler with room for its state, so that making and evicting that allocate nothing.
pub(super) trait HandlerRunner<W>: Send {
    /// Returns what `Handlers::keep` does.
    fn run(&mut self, cx: &mut Context<'_, W>, call: &Call<'_>) -> bool;

    fn check(&self, cx: &Context<'_, W>, call: &Call<'_>) -> Result<(), Cow<'static, str>>;

    /// The row that it was made for.
    fn entry(&self) -> &Arc<CheckedRow>;

    fn forget(&mut self);

    fn state(&self) -> Option<&dyn Any>;

    fn take_state(&mut self) -> Option<State>;

    fn set_state(&mut self, state: State);

    /// An `Option` of its state.
    fn state_place(&mut self) -> &mut dyn Any;
}

struct Instance<H, S> {
    handler: Arc<H>,
    state: Option<S>,
    entry: Arc<CheckedRow>,
}

impl<W: 'static, H: Handler<W>> HandlerRunner<W> for Instance<H, H::State> {
    fn run(&mut self, cx: &mut Context<'_, W>, call: &Call<'_>) -> bool {
        let state = self.state.get_or_insert_default();
        let outcome = match self.handler.check(state, cx, call) {
            Ok(()) => self.handler.run(state, cx, call),
            Err(reason) => cx
                .core
                .services
                .handlers
                .book
                .count_unmet(call.tag, Outcome::skipped(reason)),
        };
        cx.core.services.handlers.unwatched().book.keep(outcome)
    }

    fn check(&self, cx: &Context<'_, W>, call: &Call<'_>) -> Result<(), Cow<'static, str>> {
        match &self.state {
            Some(state) => self.handler.check(state, cx, call),
            None => self.handler.check(&Default::default(), cx, call),
        }
    }

    fn entry(&self) -> &Arc<CheckedRow> {
        &self.entry
    }

    fn forget(&mut self) {
        drop(self.state.take());
    }

    fn state(&self) -> Option<&dyn Any> {
        Some(self.state.as_ref()?)
    }

    fn take_state(&mut self) -> Option<State> {
        Some(Box::new(self.state.take()?))
    }

    fn set_state(&mut self, state: State) {
        self.state = state.downcast().ok().map(|state| *state);
    }

    fn state_place(&mut self) -> &mut dyn Any {
        &mut self.state
    }
}
