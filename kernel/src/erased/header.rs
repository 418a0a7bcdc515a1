//! A record's first word, and the envelope that follows it.
//!
//! ```text
//! header   | 63 .. the address of a `Kind` .. 6 | raw: 5 | scope: 4 | origin: 3 | crossing: 2 | role: 1 | receiver: 0 |
//! envelope | receiver | role | crossing | origin | scope |     each only if its bit is set
//! ```

use std::ptr;

use super::{Kind, WORD_BYTES, Word};
use crate::base::ids::{BridgeId, ScopeId};
use crate::event::envelope::{Envelope, Origin, Receiver, Role};

const RECEIVER: u64 = 1;
const ROLE: u64 = 2;
const CROSSING: u64 = 4;
const ORIGIN: u64 = 8;
const SCOPE: u64 = 16;
const RAW: u64 = 32;

const ENVELOPE: u64 = RAW - 1;
const FLAGS: u64 = ENVELOPE | RAW;
const _: () = assert!(FLAGS < align_of::<Kind>() as u64);

const fn words_of<T>() -> usize {
    assert!(align_of::<T>() <= WORD_BYTES);
    size_of::<T>().div_ceil(WORD_BYTES)
}

/// An envelope's length, by its flags.
const ENVELOPE_WORDS: [u8; RAW as usize] = {
    let parts = [
        words_of::<Receiver>(),
        words_of::<Role>(),
        words_of::<BridgeId>(),
        words_of::<Origin>(),
        words_of::<ScopeId>(),
    ];
    let (mut table, mut flags) = ([0; _], 1_usize);
    while flags < table.len() {
        table[flags] = table[flags & (flags - 1)] + parts[flags.trailing_zeros() as usize] as u8;
        flags += 1;
    }
    table
};

/// The records that a loop is compiled for. The less it must expect, the less it tests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// Typed, with no envelope.
    Bare,
    /// Raw, with no envelope.
    BareRaw,
    /// Typed, with no more of an envelope than an origin and a scope.
    Sourced,
    /// With no more of an envelope than a receiver, an origin and a scope.
    Addressed,
}

impl Form {
    /// In the order of declaration, so that a number can stand for one as a constant. Each comes before those that cover it.
    pub(crate) const ALL: [Self; 4] = [Self::Bare, Self::BareRaw, Self::Sourced, Self::Addressed];

    /// The flags that it fixes, and which of those are set.
    #[inline(always)]
    fn flags(self) -> (u64, u64) {
        match self {
            Self::Bare => (FLAGS, 0),
            Self::BareRaw => (FLAGS, RAW),
            Self::Sourced => (FLAGS & !(ORIGIN | SCOPE), 0),
            Self::Addressed => (ROLE | CROSSING, 0),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Header(u64);

impl Header {
    /// That of a typed record with no envelope.
    #[inline(always)]
    pub(super) fn bare(kind: &'static Kind) -> Self {
        Self(ptr::from_ref(kind).expose_provenance() as u64)
    }

    #[inline(always)]
    pub(super) fn new(kind: &'static Kind, envelope: &Envelope<'_>, is_raw: bool) -> Self {
        let flag = |flag, is_set| if is_set { flag } else { 0 };
        let flags = flag(RECEIVER, envelope.receiver.is_some())
            | flag(ROLE, !matches!(envelope.role, Role::None))
            | flag(CROSSING, envelope.crossing.is_some())
            | flag(ORIGIN, !matches!(envelope.origin, Origin::Local))
            | flag(SCOPE, envelope.scope.is_some())
            | flag(RAW, is_raw);
        // A sum, which the linker can work out.
        Self(Self::bare(kind).0 + flags)
    }

    #[inline(always)]
    pub(super) fn kind(self) -> &'static Kind {
        // SAFETY: a header is made only from a `&'static Kind`, whose alignment leaves the flags' bits clear.
        unsafe { &*ptr::with_exposed_provenance((self.0 & !FLAGS) as usize) }
    }

    #[inline(always)]
    fn has(self, flags: u64) -> bool {
        self.0 & flags != 0
    }

    #[inline(always)]
    pub(super) fn is_of(self, form: Form) -> bool {
        let (fixed, set) = form.flags();
        self.0 & fixed == set
    }

    /// Shows the compiler which flags a header of that form has.
    ///
    /// # Safety
    /// It is of that form.
    #[inline(always)]
    pub(super) unsafe fn assume(self, form: Form) -> Self {
        let (fixed, set) = form.flags();
        Self(self.0 & !fixed | set)
    }

    /// Whether the record is typed and has no envelope.
    #[inline(always)]
    pub(super) fn is_bare(self) -> bool {
        !self.has(FLAGS)
    }

    #[inline(always)]
    pub(super) fn is_raw(self) -> bool {
        self.has(RAW)
    }

    /// Whether the envelope has more than an origin and a scope.
    #[inline(always)]
    pub(super) fn has_errand(self) -> bool {
        self.has(RECEIVER | ROLE | CROSSING)
    }

    /// The receiver is the only part of an envelope that needs dropping, and comes first.
    #[inline(always)]
    pub(super) fn has_receiver(self) -> bool {
        self.has(RECEIVER)
    }

    #[inline(always)]
    pub(super) fn envelope_words(self) -> usize {
        ENVELOPE_WORDS[(self.0 & ENVELOPE) as usize].into()
    }

    /// Writes the bits of the envelope's parts.
    ///
    /// # Safety
    /// This header was made for `envelope`, and `to` has room for its words.
    #[inline(always)]
    pub(super) unsafe fn write_envelope(self, envelope: &Envelope<'_>, mut to: *mut Word) {
        #[inline(always)]
        unsafe fn put<T>(to: &mut *mut Word, part: Option<&T>) {
            if let Some(part) = part {
                // SAFETY: the header counts this part, so there is room, and a word's alignment is enough.
                unsafe { to.cast::<T>().write(ptr::read(part)) };
                *to = to.wrapping_add(const { words_of::<T>() });
            }
        }
        // SAFETY: each part is written if its flag is set.
        unsafe {
            put(&mut to, envelope.receiver);
            put(&mut to, self.has(ROLE).then_some(&envelope.role));
            put(&mut to, envelope.crossing.as_ref());
            put(&mut to, self.has(ORIGIN).then_some(&envelope.origin));
            put(&mut to, envelope.scope.as_ref());
        }
    }

    /// Fills in an empty envelope. Returning one would copy it, and a wide load stalls on narrow stores.
    ///
    /// # Safety
    /// The envelope that this header was made for lies at `from`, and stays for `'a`.
    #[inline(always)]
    pub(super) unsafe fn read_envelope<'a>(
        self,
        mut from: *const Word,
        envelope: &mut Envelope<'a>,
    ) {
        #[inline(always)]
        unsafe fn take<'a, T>(from: &mut *const Word, is_there: bool) -> Option<&'a T> {
            is_there.then(|| {
                // SAFETY: the parts are read as they were written.
                let part = unsafe { &*from.cast::<T>() };
                *from = from.wrapping_add(const { words_of::<T>() });
                part
            })
        }
        // SAFETY: each part is there if its flag is set.
        unsafe {
            envelope.receiver = take(&mut from, self.has(RECEIVER));
            if let Some(&role) = take(&mut from, self.has(ROLE)) {
                envelope.role = role;
            }
            if let Some(&bridge) = take(&mut from, self.has(CROSSING)) {
                envelope.crossing = Some(bridge);
            }
            if let Some(&origin) = take(&mut from, self.has(ORIGIN)) {
                envelope.origin = origin;
            }
            if let Some(&scope) = take(&mut from, self.has(SCOPE)) {
                envelope.scope = Some(scope);
            }
        }
    }

    /// # Safety
    /// The envelope that this header was made for ends at `end`.
    #[inline(always)]
    pub(super) unsafe fn read_scope(self, end: *const Word) -> Option<ScopeId> {
        // SAFETY: a scope is the last part.
        (self.has(SCOPE))
            .then(|| unsafe { end.sub(words_of::<ScopeId>()).cast::<ScopeId>().read() })
    }
}
