//! Derive macros for Tickwright. Use them through the `tickwright` crate.

mod event;
mod fingerprint;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

/// Implements `Event` for a struct or an enum.
///
/// | attribute | on | meaning |
/// |---|---|---|
/// | `#[event(name = "combat.hit")]` | the type | Its stable name: words of `a-z`, `0-9` and `_`, joined by dots. Required |
/// | `#[event(batched)]` | the type | Listeners get a phase's events as one slice |
/// | `#[event(target)]` | a struct's `ObjectId` or `Option<ObjectId>` field | The event is skipped once that object is gone |
#[proc_macro_derive(Event, attributes(event))]
pub fn derive_event(input: TokenStream) -> TokenStream {
    event::expand(&parse_macro_input!(input as DeriveInput))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
