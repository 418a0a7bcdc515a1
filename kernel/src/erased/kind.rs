//! What is known of an event once its type is forgotten.

use std::alloc::Layout;
use std::any::TypeId;
use std::hint::select_unpredictable;
use std::mem::needs_drop;

use super::{WORD_BYTES, lend_aligned};
use crate::base::name_key::name_key;
use crate::base::object_id::ObjectId;
use crate::event::Event;
use crate::event::catalogue::Declaration;

/// [`lend_aligned`], for one type.
type Realign = unsafe fn(*mut u8, &mut dyn FnMut(*const u8));

/// The description of one event type, made at compile time. Its alignment leaves a header room for its flags.
#[repr(C, align(64))]
pub(crate) struct Kind {
    // What delivery reads comes first, in one cache line.
    pub(super) type_id: TypeId,
    key: u64,
    pub(super) event_words: usize,
    /// Whether an `ObjectId` lies at `target_offset`. It is no `Option`, so that the offset can be read with no branch.
    shows_target: bool,
    target_offset: u32,
    /// Drops the event at a possibly unaligned address. `None` for plain data.
    pub(super) drop: Option<unsafe fn(*const u8)>,
    pub(super) layout: Layout,

    /// `None` if a word's alignment is enough.
    pub(super) realign: Option<Realign>,
    /// `None` for raw records.
    declaration: Option<&'static Declaration>,
    /// It is `Copy`, and has a codec.
    pub(super) is_plain: bool,
}

/// The type of no event, which therefore no typed access can match.
struct Untyped;

impl Kind {
    /// Stands for all the types that are registered at run time.
    pub(crate) const RAW: &'static Kind = &Kind::describe::<Untyped>("");

    #[inline(always)]
    pub(crate) const fn of<E: Event>() -> &'static Kind {
        const {
            assert!(
                size_of::<E>() <= u32::MAX as usize,
                "an event is smaller than 4 GiB"
            );
            &Kind {
                declaration: Some(E::DECLARATION),
                is_plain: E::DETAILS.is_copy.is_some() && E::DETAILS.codec.is_some(),
                shows_target: E::DETAILS.anatomy.target_offset().is_some(),
                target_offset: match E::DETAILS.anatomy.target_offset() {
                    Some(offset) => offset as u32,
                    None => 0,
                },
                realign: match align_of::<E>() {
                    ..=WORD_BYTES => None,
                    _ => Some(realign::<E>),
                },
                ..Kind::describe::<E>(E::NAME)
            }
        }
    }

    const fn describe<T: 'static>(name: &str) -> Kind {
        Kind {
            type_id: TypeId::of::<T>(),
            key: name_key(name),
            event_words: size_of::<T>().div_ceil(WORD_BYTES),
            shows_target: false,
            target_offset: 0,
            drop: match needs_drop::<T>() {
                true => Some(drop_unaligned::<T>),
                false => None,
            },
            layout: Layout::new::<T>(),
            realign: None,
            declaration: None,
            is_plain: false,
        }
    }

    #[inline(always)]
    pub(crate) fn shows_target(&self) -> bool {
        self.shows_target
    }

    /// The object that an event is aimed at, if the type says where that lies, and otherwise a null handle.
    ///
    /// # Safety
    /// An event of this kind lies at `event`, or has been moved from there.
    #[inline(always)]
    pub(super) unsafe fn shown_target(&self, event: *const u8) -> ObjectId {
        static NO_TARGET: ObjectId = ObjectId::NULL;
        let field = event.wrapping_add(self.target_offset as usize).cast();
        // Types with and without a target come in any order, so a branch would be mispredicted.
        let target = select_unpredictable(self.shows_target, field, &raw const NO_TARGET);
        // SAFETY: the type's anatomy says that an `ObjectId` lies at that offset.
        unsafe { target.read_unaligned() }
    }

    #[inline(always)]
    pub(crate) fn is_plain(&self) -> bool {
        self.is_plain
    }

    #[inline(always)]
    pub(crate) fn owns_data(&self) -> bool {
        self.drop.is_some()
    }

    /// A well-mixed constant that picks this type's place in a table.
    #[inline(always)]
    pub(crate) fn key(&self) -> u64 {
        self.key
    }

    /// The length of a typed record with no envelope.
    #[inline(always)]
    pub(crate) fn record_words(&self) -> usize {
        1 + self.event_words
    }

    #[inline(always)]
    pub(crate) fn declaration(&self) -> Option<&'static Declaration> {
        self.declaration
    }

    #[inline]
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

/// # Safety
/// That of [`lend_aligned`].
unsafe fn realign<E: Event>(event: *mut u8, look: &mut dyn FnMut(*const u8)) {
    // SAFETY: the caller vouches for the event.
    unsafe { lend_aligned(event, |event: &E| look(std::ptr::from_ref(event).cast())) };
}
