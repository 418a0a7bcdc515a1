//! What is known of an event once its type is forgotten.

use std::any::TypeId;
use std::mem::needs_drop;

use super::WORD_BYTES;
use crate::base::name_key::name_key;
use crate::event::Event;
use crate::event::catalogue::Declaration;

/// The description of one event type, made at compile time.
pub(crate) struct Kind {
    pub(super) type_id: TypeId,
    key: u64,
    /// `None` for raw records.
    declaration: Option<&'static Declaration>,
    /// It is `Copy`, and has a codec.
    pub(super) is_plain: bool,
    pub(super) size_bytes: usize,
    /// The length of a record, header included; zero for raw records, which carry their own.
    pub(super) record_words: usize,
    /// Drops the event at a possibly unaligned address. `None` for plain data.
    pub(super) drop: Option<unsafe fn(*const u8)>,
}

/// The type of no event, which therefore no typed access can match.
struct Untyped;

/// Heads the records of all the types that are registered at run time.
pub(super) static RAW: Kind = Kind {
    record_words: 0,
    ..Kind::describe::<Untyped>("", None)
};

impl Kind {
    #[inline(always)]
    pub(crate) const fn of<E: Event>() -> &'static Kind {
        const {
            &Kind {
                is_plain: E::DETAILS.is_copy.is_some() && E::DETAILS.codec.is_some(),
                ..Kind::describe::<E>(E::NAME, Some(Declaration::of::<E>()))
            }
        }
    }

    const fn describe<T: 'static>(name: &str, declaration: Option<&'static Declaration>) -> Kind {
        Kind {
            type_id: TypeId::of::<T>(),
            key: name_key(name),
            declaration,
            is_plain: false,
            size_bytes: size_of::<T>(),
            record_words: 1 + size_of::<T>().div_ceil(WORD_BYTES),
            drop: if needs_drop::<T>() {
                Some(drop_unaligned::<T>)
            } else {
                None
            },
        }
    }

    /// A well-mixed constant that picks this type's place in a table.
    #[inline(always)]
    pub(crate) fn key(&self) -> u64 {
        self.key
    }

    #[inline(always)]
    pub(crate) fn record_words(&self) -> usize {
        self.record_words
    }

    #[inline(always)]
    pub(crate) fn is_raw(&self) -> bool {
        std::ptr::eq(self, &RAW)
    }

    pub(crate) fn declaration(&self) -> Option<&'static Declaration> {
        self.declaration
    }

    pub(crate) fn name(&self) -> &'static str {
        self.declaration.map_or("", Declaration::name)
    }

    #[inline(always)]
    pub(crate) fn type_id(&self) -> TypeId {
        self.type_id
    }

    #[inline(always)]
    pub(crate) fn is<E: Event>(&self) -> bool {
        self.type_id == TypeId::of::<E>()
    }
}

/// # Safety
/// `event` holds a `T` that nobody uses afterwards.
unsafe fn drop_unaligned<T>(event: *const u8) {
    // SAFETY: the caller gives up a valid `T`.
    drop(unsafe { event.cast::<T>().read_unaligned() });
}
