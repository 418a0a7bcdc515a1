//! What the side that holds ghosts hears of them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickwright::{DirtyMask, Event, ObjectId, Tick};

use super::Ghost;
use super::class::parts_where;
use crate::protocol::bits::{BitReader, BitWriter, Extras, Malformed, ones};
use crate::protocol::names::Joined;

/// Any of the three in a journal, where the state is its own bits and so needs no serde.
#[derive(Serialize, Deserialize)]
struct Stored {
    object: ObjectId,
    tick: Tick,
    is_owned: bool,
    changed: DirtyMask,
    state: Packed,
}

/// A whole ghost outside any packet.
#[derive(Serialize, Deserialize)]
pub(super) struct Packed {
    /// The parts, and if any of those is absent, one more word with a bit for each such.
    words: Vec<u64>,
    texts: Vec<String>,
}

impl Packed {
    pub(super) fn parts<G: Ghost>(is_owned: bool) -> u32 {
        parts_where(G::PARTS, |part| is_owned || !part.is_for_owner)
    }

    /// An `absent` part has its default, which its encoding might not give back.
    pub(super) fn of<G: Ghost>(ghost: &G, is_owned: bool, absent: u32) -> Self {
        let (mut writer, parts) = (BitWriter::new(), Self::parts::<G>(is_owned));
        // Each part by itself may be as large as any value.
        writer.max_kept_bits = usize::MAX;
        ones(parts).for_each(|part| ghost.pack_part(part, &mut writer));
        let absent = Some(u64::from(absent & parts)).filter(|&absent| absent != 0);
        Self {
            words: writer.words().chain(absent).collect(),
            texts: writer.interned().map(str::to_owned).collect(),
        }
    }

    /// With the absent parts.
    pub(super) fn unpack<G: Ghost>(&self, is_owned: bool) -> Result<(G, u32), Malformed> {
        match (self.read(is_owned, 0)?, self.words.last()) {
            ((_, 64..), Some(&absent)) => {
                Ok((self.read(is_owned, absent as u32)?.0, absent as u32))
            }
            ((ghost, _), _) => Ok((ghost, 0)),
        }
    }

    /// With the number of bits that are left.
    fn read<G: Ghost>(&self, is_owned: bool, absent: u32) -> Result<(G, usize), Malformed> {
        let mut extras = Extras::default();
        (extras.texts).extend(self.texts.iter().map(|text| Arc::from(&**text)));
        let mut reader = BitReader::new(&self.words, 0..self.words.len() * 64, &mut extras);
        let mut ghosts = [G::default(), G::default()];
        for part in ones(Self::parts::<G>(is_owned)) {
            ghosts[(absent >> part & 1) as usize].unpack_part(part, reader.for_next_value())?;
        }
        let [ghost, _] = ghosts;
        Ok((ghost, reader.bits_left()))
    }
}

macro_rules! ghost_events {
    ($($(#[$doc:meta])* $event:ident $ending:literal;)*) => {$(
        $(#[$doc])*
        #[doc = concat!("\n\nIts name is `ghost.<name>", $ending, "`.")]
        #[derive(Event, Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[event(name = Self::JOINED.as_str(), audiences(all), codec, internal)]
        #[serde(into = "Stored", try_from = "Stored", bound = "")]
        #[non_exhaustive]
        pub struct $event<G: Ghost> {
            /// The sender's handle, which references and RPCs use too. It means nothing to this kernel.
            pub object: ObjectId,
            /// The sender's step that this is the outcome of.
            pub tick: Tick,
            /// Whether this side is the object's owner.
            pub is_owned: bool,
            /// The masks of the parts that came, some of which may be as they were.
            pub changed: DirtyMask,
            /// All of the ghost.
            pub state: G,
            /// The parts that this side is not sent, other than an owner's.
            pub(super) absent: u32,
        }

        impl<G: Ghost> $event<G> {
            const JOINED: &'static Joined = &Joined::of(&["ghost.", G::NAME, $ending]);
        }

        impl<G: Ghost> From<$event<G>> for Stored {
            fn from($event { object, tick, is_owned, changed, state, absent }: $event<G>) -> Self {
                Self { object, tick, is_owned, changed, state: Packed::of(&state, is_owned, absent) }
            }
        }

        impl<G: Ghost> TryFrom<Stored> for $event<G> {
            type Error = Malformed;

            fn try_from(Stored { object, tick, is_owned, changed, state }: Stored) -> Result<Self, Malformed> {
                let (state, absent) = state.unpack(is_owned)?;
                Ok(Self { object, tick, is_owned, changed, state, absent })
            }
        }
    )*};
}

ghost_events! {
    /// An object has come into this side's scope.
    GhostCreated ".created";
    /// A ghost has a newer state, or another owner. States between two of these may be skipped.
    /// When the sender's time goes back, each ghost gets one with the new tick and nothing changed.
    GhostUpdated ".updated";
    /// An object has left this side's scope or is gone, or the connection has ended. In the first two cases
    /// it has the last state that this side was allowed to see.
    GhostRemoved ".removed";
}

/// The ghost that another refers to has arrived, later than that reference did.
#[derive(Event, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[event(name = "net.reference_resolved", audiences(all), codec, internal)]
#[non_exhaustive]
pub struct ReferenceResolved {
    /// The ghost with the reference.
    pub from: ObjectId,
    /// The one that has just been created.
    pub to: ObjectId,
}
