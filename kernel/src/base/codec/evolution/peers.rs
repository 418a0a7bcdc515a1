//! Reading what another build sends. Unlike a save, it may be of a later build, whose added fields are then left out.

use std::borrow::Cow;

use super::outline::{Form, NodeId, Outline, ROOT};
use super::upgrade::{Conversion, Upgrade};
use super::words::parse;
use crate::base::codec::bytes::{Cursor, StateError};
use crate::base::codec::repeated_keys::take_value;
use crate::base::codec::{Layout, Shape};

/// Parts of no bytes could otherwise make a few bytes take any time.
const MAX_PARTS_PER_BYTE: usize = 8;

/// Makes the bytes of a peer's shape those of a type.
pub struct Adapter(Manner);

enum Manner {
    FromEarlier(Upgrade),
    FromLater(Narrowing),
}

impl Adapter {
    /// `None` if the type cannot read that shape, which is not trusted.
    pub fn between(peers_words: &str, own: &Layout) -> Option<Self> {
        match Conversion::plan(&[], own.name(), peers_words, own) {
            Ok(conversion) => Some(Manner::FromEarlier(Upgrade::new(
                conversion.map(Into::into),
            ))),
            Err(_) => Narrowing::plan(parse(peers_words)?, own.outline()).map(Manner::FromLater),
        }
        .map(Self)
    }

    /// # Errors
    /// Why the bytes are no value of the peer's shape.
    pub fn apply<'a>(&self, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>, String> {
        match &self.0 {
            Manner::FromEarlier(upgrade) => upgrade.apply(bytes).map_err(|StateError(cause)| cause),
            Manner::FromLater(narrowing) => (narrowing.apply(bytes).map(Cow::from))
                .ok_or_else(|| "it is not of the shape that its sender gave".to_owned()),
        }
    }
}

struct Narrowing {
    peers: Outline,
    /// By the peer's part: it is a field that the type lacks.
    is_added: Vec<bool>,
}

impl Narrowing {
    fn plan(peers: Outline, own: &Outline) -> Option<Self> {
        let mut is_added = vec![false; peers.nodes.len()];
        find_added((&peers, ROOT), (own, ROOT), &mut is_added).then_some(Self { peers, is_added })
    }

    fn apply(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut walk = Walk {
            narrowing: self,
            bytes: Cursor::new(bytes),
            kept: Vec::new(),
            parts_left: MAX_PARTS_PER_BYTE * (bytes.len() + 16),
        };
        walk.copy(ROOT)?;
        walk.bytes.finish().ok().map(|()| walk.kept)
    }
}

/// Returns whether the two differ in nothing else. A type that contains itself always does.
fn find_added(
    (peers, theirs): (&Outline, NodeId),
    (own, ours): (&Outline, NodeId),
    is_added: &mut [bool],
) -> bool {
    let mut are_alike = |theirs, ours| find_added((peers, theirs), (own, ours), is_added);
    match (&peers.nodes[theirs].form, &own.nodes[ours].form) {
        (Form::Word(theirs), Form::Word(ours)) => theirs == ours,
        (&Form::Option(theirs), &Form::Option(ours)) | (&Form::List(theirs), &Form::List(ours)) => {
            are_alike(theirs, ours)
        }
        (Form::Tuple { parts, len }, Form::Tuple { parts: ours, .. }) => {
            let mut pairs = parts.iter().cycle().zip(ours);
            *len == ours.len() && pairs.all(|(&theirs, &ours)| are_alike(theirs, ours))
        }
        (Form::Enum(theirs), Form::Enum(ours)) => {
            let mut pairs = theirs.iter().zip(ours);
            theirs.len() == ours.len()
                && pairs.all(|(theirs, ours)| {
                    theirs.label == ours.label && are_alike(theirs.node, ours.node)
                })
        }
        (Form::Struct(theirs), ours) => {
            let mut ours = match ours {
                Form::Struct(fields) => &fields[..],
                Form::Word("()") => &[],
                _ => return false,
            };
            for field in theirs {
                match ours.first().filter(|next| next.label == field.label) {
                    Some(next) if find_added((peers, field.node), (own, next.node), is_added) => {
                        ours = &ours[1..]
                    }
                    Some(_) => return false,
                    None => is_added[field.node] = true,
                }
            }
            ours.is_empty()
        }
        _ => false,
    }
}

struct Walk<'a> {
    narrowing: &'a Narrowing,
    bytes: Cursor<'a>,
    kept: Vec<u8>,
    parts_left: usize,
}

impl Walk<'_> {
    fn copy(&mut self, node: NodeId) -> Option<()> {
        self.parts_left = self.parts_left.checked_sub(1)?;
        let (narrowing, start) = (self.narrowing, self.kept.len());
        match &narrowing.peers.nodes[node].form {
            Form::Word(word) => self.copy_word(word).map(drop)?,
            Form::Again(_) => return None,
            Form::Option(part) | Form::List(part) => {
                (0..self.copy_count()?).try_for_each(|_| self.copy(*part))?
            }
            Form::Tuple { parts, len } => {
                (parts.iter().cycle().take(*len)).try_for_each(|&part| self.copy(part))?
            }
            Form::Struct(fields) => fields.iter().try_for_each(|field| self.copy(field.node))?,
            Form::Enum(variants) => {
                let variant = variants.get(self.copy_count()?)?;
                self.copy(variant.node)?;
            }
        }
        if narrowing.is_added[node] {
            self.kept.truncate(start);
        }
        Some(())
    }

    fn copy_word(&mut self, word: &'static str) -> Option<&[u8]> {
        let bytes = take_value(&mut self.bytes, &Shape::Word(word), None)?;
        self.kept.extend_from_slice(bytes);
        Some(bytes)
    }

    fn copy_count(&mut self) -> Option<usize> {
        Cursor::new(self.copy_word("u64")?).take().ok()
    }
}
