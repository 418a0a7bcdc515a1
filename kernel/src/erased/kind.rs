//! What is known of an event once its type is forgotten.

use std::any::TypeId;
use std::mem::needs_drop;

use super::WORD_BYTES;
use crate::base::name_key::name_key;
use crate::event::Event;
use crate::event::catalogue::Declaration;

/// The description of one event type, made at compile time.
#[repr(C, align(64))]
pub(crate) struct Kind {
    // What the ordered loop reads comes first, in one cache line.
    /// The type that listeners get, with its key and its offset. That is the event's own type, unless it is a
    /// wrapper. One that adds more than a heading shows no type.
    pub(super) content_type: TypeId,
    content_key: u64,
    pub(super) content_offset: usize,
    /// The length of a record, header included; zero for raw records, which carry their own.
    pub(super) record_words: usize,
    pub(super) heading: HeadingAt,
    pub(super) target_offset: Option<u32>,
    key: u64,

    pub(super) type_id: TypeId,
    /// `None` for raw records.
    declaration: Option<&'static Declaration>,
    /// It is `Copy`, and has a codec.
    pub(super) is_plain: bool,
    pub(super) size_bytes: usize,
    /// Drops the event at a possibly unaligned address. `None` for plain data.
    pub(super) drop: Option<unsafe fn(*const u8)>,
}

/// The offset of an event's heading.
#[derive(Clone, Copy)]
pub(super) enum HeadingAt {
    None,
    Sender(u32),
    Scope(u32),
}

const fn narrow(offset: usize) -> u32 {
    assert!(
        offset <= u32::MAX as usize,
        "an event is smaller than 4 GiB"
    );
    offset as u32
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
            let anatomy = E::DETAILS.anatomy;
            let is_plain = E::DETAILS.is_copy.is_some() && E::DETAILS.codec.is_some();
            let key = name_key(E::NAME);
            let (content_key, (content_type, content_offset, is_plain)) = match anatomy.content() {
                Some(content) => (key, content),
                // With its key, it would be searched for among the types that have that.
                None if E::DETAILS.opener.is_some() => (!key, (TypeId::of::<Untyped>(), 0, false)),
                None => (key, (TypeId::of::<E>(), 0, is_plain)),
            };
            &Kind {
                is_plain,
                content_type,
                content_key,
                content_offset,
                heading: match anatomy.heading() {
                    (Some(sender), _) => HeadingAt::Sender(narrow(sender)),
                    (_, Some(scope)) => HeadingAt::Scope(narrow(scope)),
                    _ => HeadingAt::None,
                },
                target_offset: match anatomy.target() {
                    Some(offset) => Some(narrow(offset)),
                    None => None,
                },
                ..Kind::describe::<E>(E::NAME, Some(E::DECLARATION))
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
            content_type: TypeId::of::<T>(),
            content_offset: 0,
            heading: HeadingAt::None,
            target_offset: None,
            content_key: name_key(name),
        }
    }

    /// The key and the id of the type that listeners get. No type has them if a wrapper must be opened first.
    #[inline(always)]
    pub(crate) fn content(&self) -> (u64, TypeId) {
        (self.content_key, self.content_type)
    }

    pub(crate) fn shows_target(&self) -> bool {
        self.target_offset.is_some()
    }

    #[inline(always)]
    pub(crate) fn has_heading(&self) -> bool {
        !matches!(self.heading, HeadingAt::None)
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
