//! The names of generic events, joined at compile time.

pub(crate) struct Joined {
    bytes: [u8; 256],
    len: usize,
}

impl Joined {
    pub(crate) const fn of(mut pieces: &[&str]) -> Self {
        let (mut bytes, mut len) = ([0; 256], 0);
        while let [piece, later @ ..] = pieces {
            assert!(len + piece.len() <= bytes.len(), "the name is too long");
            (bytes.split_at_mut(len).1.split_at_mut(piece.len()).0)
                .copy_from_slice(piece.as_bytes());
            pieces = later;
            len = len + piece.len();
        }
        Self { bytes, len }
    }

    pub(crate) const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(name) => name,
            Err(_) => unreachable!(),
        }
    }
}
