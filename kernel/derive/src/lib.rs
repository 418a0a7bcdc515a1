//! Derive macros for Tickwright. Use them through `tickwright` and `tickwright-net`.

mod event;
mod fingerprint;
mod ghost;
mod options;
mod pack;
mod prose;
mod sections;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

/// Implements `Event` for a struct or an enum. This is the event's one declaration: the catalogue
/// takes everything from it, and the descriptions from the first paragraph of each doc comment.
///
/// | in `#[event(..)]` | on | meaning |
/// |---|---|---|
/// | `name = "combat.hit"` | the type | Its stable name: words of `a-z`, `0-9` and `_`, joined by dots. Required. A generic type may give a constant expression |
/// | `audiences(Game, Mod)`, `audiences(all)` | the type | The audiences whose scopes may hear it. Without any, only the engine does |
/// | `bridged` | the type | It crosses bridges. Needs `Clone` |
/// | `brokered` | the type | A message broker carries it to other machines. Needs `codec` |
/// | `codec` | the type | It can be published by name and sent to a receiver. Saves and journals need it too. Needs `Clone` and serde's `Serialize` and `Deserialize`, also of a request's reply |
/// | `internal` | the type | Listeners trust it, as they do a worker's result, so the console refuses to publish it |
/// | `opcode = 7` | the type | Its number on a wire, in place of a 32-bit hash of its name |
/// | `reply = Path` | the type | It is a request, answered by that type. Needs `Clone` |
/// | `batched` | the type | Listeners get a phase's events as one slice |
/// | `target` | a struct's `ObjectId` or `Option<ObjectId>` field | The event is skipped once that object is gone |
/// | `member` | a struct's `Member` field | The type is a family, and this says which member |
#[proc_macro_derive(Event, attributes(event))]
pub fn derive_event(input: TokenStream) -> TokenStream {
    event::expand(&parse_macro_input!(input as DeriveInput))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Implements `Sections` for a world: each field becomes a section of its saves and its hash, and needs
/// serde's `Serialize` and `Deserialize`. A field that is a `Tracked` is followed, and marks by its values' `Marks` if they
/// have that.
///
/// | on a field | meaning |
/// |---|---|
/// | `#[section(skip)]` | It is no part of the state, such as a cache or a handle. A `Tracked` is refused |
/// | `#[section(unhashed)]` | It is stored but not hashed, such as what only changes the picture |
/// | `#[section(default)]` | A save without it still loads, and gives it its `Default` |
/// | `#[section(name = "old")]` | Its name in files, in place of the field's |
#[proc_macro_derive(Sections, attributes(section))]
pub fn derive_sections(input: TokenStream) -> TokenStream {
    sections::expand(&parse_macro_input!(input as DeriveInput))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Implements `Ghost` for a struct with `Clone` and `Default`. Each field needs `Pack`, or an encoding.
///
/// | in `#[ghost(..)]` | on | meaning |
/// |---|---|---|
/// | `name = "ship"` | the type | Its stable name: words of `a-z`, `0-9` and `_`, joined by dots. Required |
/// | `mask = MOTION` | a field | The `DirtyMask` that marks it. Fields with the same travel together. By default each gets the next bit |
/// | `with = Ranged::new(0, 200)` | a field | Its `Encoding`, as a constant |
/// | `initial` | a field | It is sent only when the ghost is created |
/// | `owner` | a field | It is sent only to the object's owner |
/// | `group = PARTY` | a field | It is sent only to the owner, and to the members of the object's groups of that `GroupKind` |
/// | `apart` | a field | It travels by itself, though it shares a mask, so that builds from before it still connect |
/// | `skip` | a field | It is not sent |
///
/// The mask of a field `health` is the constant `Self::HEALTH_MASK`. The type also gets `Marks`, so a write to it in a
/// `Tracked` column marks just the fields that have changed.
#[proc_macro_derive(Ghost, attributes(ghost))]
pub fn derive_ghost(input: TokenStream) -> TokenStream {
    ghost::expand(&parse_macro_input!(input as DeriveInput))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Implements `Pack` for a struct or an enum, whose variant takes as few bits as tell them apart.
/// `#[pack(with = ..)]` gives a field its `Encoding`, as a constant.
#[proc_macro_derive(Pack, attributes(pack))]
pub fn derive_pack(input: TokenStream) -> TokenStream {
    pack::expand(&parse_macro_input!(input as DeriveInput))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
