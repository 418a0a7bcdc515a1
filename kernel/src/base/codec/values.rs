//! The host's values in one section, remembered so that they can be read back later.

use std::sync::Arc;

use super::bytes::StateError;
use super::encoder::Encoder;
use super::layout::Layout;

/// For a thread that reads values back, which may be as large as the host's own thread could hold.
pub(crate) const READ_BACK_STACK_BYTES: usize = 64 << 20;

/// When values are read back.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Checking {
    /// Never, since they are only hashed.
    Hashing,
    /// The same, and their layouts are not kept either.
    Digesting,
    /// At once, if their type leaves a doubt.
    #[default]
    IfUnsure,
    /// At once, unless they are plain data of a type that leaves no doubt.
    UnlessPlain,
    /// By `read_back`, from copies.
    Later,
    /// By `read_back`, from the section, of which the one value is all.
    LaterInPlace,
}

#[derive(Clone, Default)]
pub(crate) struct Values {
    checking: Checking,
    /// Each with how many values in a row had it.
    layouts: Vec<(Arc<Layout>, usize)>,
    copies: Vec<u8>,
    lens_bytes: Vec<u32>,
    /// Some of them hold a hash table, whose entries were sorted.
    pub(crate) has_sorted: bool,
}

impl Values {
    pub(crate) fn new(checking: Checking) -> Self {
        Self {
            checking,
            ..Self::default()
        }
    }

    /// Spares a copy of the one value that is to come.
    pub(crate) fn be_the_whole_section(&mut self) {
        if self.checking == Checking::Later {
            self.checking = Checking::LaterInPlace;
        }
    }

    /// Appends a value of this layout, as `write` gives it.
    #[inline]
    pub(crate) fn put(
        &mut self,
        layout: &Arc<Layout>,
        bytes: &mut Vec<u8>,
        write: impl FnOnce(&mut Encoder<'_>) -> postcard::Result<()>,
    ) -> Result<(), StateError> {
        let start = bytes.len();
        let sorts = matches!(self.checking, Checking::Hashing | Checking::Digesting);
        let mut encoder = Encoder::new(sorts, bytes);
        encoder.put(write)?;
        self.has_sorted |= encoder.has_sorted;
        self.note(layout, &bytes[start..])
    }

    #[inline(always)]
    fn note(&mut self, layout: &Arc<Layout>, value: &[u8]) -> Result<(), StateError> {
        match self.checking {
            Checking::UnlessPlain if layout.owns_data => return layout.read_back(value),
            Checking::IfUnsure | Checking::UnlessPlain => {
                return layout.read_back_if_unsure(value).map_err(StateError);
            }
            Checking::Later => {
                self.lens_bytes
                    .push(u32::try_from(value.len()).map_err(|_| "it is larger than 4 GiB")?);
                self.copies.extend_from_slice(value);
            }
            Checking::Digesting => return Ok(()),
            Checking::Hashing | Checking::LaterInPlace => {}
        }
        match self.layouts.last_mut() {
            Some((last, count)) if Arc::ptr_eq(last, layout) => *count += 1,
            _ => self.layouts.push((layout.clone(), 1)),
        }
        Ok(())
    }

    /// Reads back those that were left for later. `section` is the bytes that they went into.
    pub(crate) fn read_back(self, section: &[u8]) -> Result<(), StateError> {
        let (mut copies, mut lens) = (&self.copies[..], self.lens_bytes.iter());
        for (layout, count) in &self.layouts {
            for _ in 0..*count {
                let value = lens
                    .next()
                    .and_then(|&len| copies.split_off(..len as usize));
                (layout.read_back(value.unwrap_or(section)))
                    .map_err(|error| layout.blame(error))?;
            }
        }
        Ok(())
    }

    /// The layouts of the values that were hashed.
    pub(crate) fn layouts(&self) -> impl Iterator<Item = &Layout> {
        self.layouts.iter().map(|(layout, _)| &**layout)
    }
}
