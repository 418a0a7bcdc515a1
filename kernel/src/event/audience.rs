//! Audiences: who may hear what, in a form that the compiler checks.

use super::Event;

/// A party that is granted some of the engine's events, such as a game or its mods. Each
/// [`Scope`](crate::Scope) has one, and an event names its own in `#[event(audiences(..))]`.
///
/// ```
/// enum Mods {}
/// impl tickwright::Audience for Mods {
///     const NAME: &str = "mods";
/// }
/// ```
pub trait Audience: 'static {
    /// Its name in the catalogue, which no other audience may have.
    const NAME: &'static str;
}

/// Stands where an [`Audience`] would for whoever owns the kernel. It may listen to any event.
#[derive(Debug)]
pub enum Engine {}

/// Says that a listener for `E` may be added: by the [`Engine`] always, and in a scope if `E` is
/// granted to its [`Audience`].
#[diagnostic::on_unimplemented(
    message = "`{E}` is not granted to `{Self}`",
    label = "a scope of `{Self}` cannot listen to this event",
    note = "an event names its audiences in `#[event(audiences(..))]`"
)]
pub trait Hears<E>: 'static {}

impl<E: Event> Hears<E> for Engine {}

#[diagnostic::do_not_recommend]
impl<A: Audience, E: GrantedTo<A>> Hears<E> for A {}

/// Implemented by `#[derive(Event)]`.
pub trait GrantedTo<A: Audience> {}
