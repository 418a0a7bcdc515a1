//! What a predicting client and its server tell each other; `docs/wire.md` has the layouts.

use std::fmt;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tickwright::{Event, Received, Tick};
use tickwright_derive::Pack;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Controlled, MAX_PENDING_MOVES, Moment};
use crate::protocol::bits::{BitReader, BitWriter, Encoding, Malformed, Pack, Varint};
use crate::protocol::direction::Direction;
use crate::protocol::names::Joined;
use crate::protocol::rpc::Rpc;
use crate::protocol::schema::Schema;

/// They lie inside the event, so that a message allocates nothing.
pub(super) const MOVES_PER_MESSAGE: usize = 16;

/// A move's place among its client's. The first is 1, and the default comes before all.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct MoveNumber(pub u64);

impl MoveNumber {
    pub(super) fn plus(self, moves: usize) -> Self {
        Self(self.0 + moves as u64)
    }
}

impl Pack for MoveNumber {
    fn pack(&self, writer: &mut BitWriter) {
        writer.write_varint(self.0);
    }

    fn unpack(reader: &mut BitReader<'_>) -> Result<Self, Malformed> {
        reader.read_varint().map(Self)
    }

    fn describe() -> String {
        "move".to_owned()
    }
}

/// For a number that this side will count on from. No honest peer gets near the limit, and sums cannot overflow.
struct Countable;

impl Encoding<MoveNumber> for Countable {
    fn pack(&self, number: &MoveNumber, writer: &mut BitWriter) {
        number.pack(writer);
    }

    fn unpack(&self, reader: &mut BitReader<'_>) -> Result<MoveNumber, Malformed> {
        let number = MoveNumber::unpack(reader)?;
        (number.0 < 1 << 62)
            .then_some(number)
            .ok_or_else(|| Malformed::new("a move's number is too large"))
    }

    fn describe(&self) -> String {
        MoveNumber::describe()
    }
}

/// A hash of a state's bits and of the move that it follows, so that a collision does not last.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Checksum(u32);

impl Checksum {
    pub(super) fn of(state: &impl Pack, after: MoveNumber) -> Self {
        let mut writer = BitWriter::new();
        state.pack(&mut writer);
        Self::of_bits(&writer, after)
    }

    /// Also makes the state what a correction would hold of it, so that both sides go on from the same.
    pub(super) fn rounding(state: &mut impl Pack, after: MoveNumber) -> Self {
        Self::of_bits(&BitWriter::rounding(state), after)
    }

    fn of_bits(writer: &BitWriter, after: MoveNumber) -> Self {
        let hash_word = |hash, word: u64| xxh3_64_with_seed(&word.to_le_bytes(), hash);
        let start = xxh3_64_with_seed(&writer.texts, after.0);
        Self(writer.words().fold(start, hash_word) as u32)
    }
}

/// A move, and what its client predicts of it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Predicted<I> {
    pub(super) input: I,
    pub(super) view: Moment,
    pub(super) checksum: Checksum,
}

/// Some of a client's unconfirmed moves, from its [`Predictor`](crate::Predictor) to its
/// [`Authority`](crate::Authority). Its name is `control.<name>.moves`. After a load, the server's endpoint adds an
/// empty one from each client.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = Self::JOINED.as_str(), audiences(all), codec, internal)]
#[serde(bound = "")]
pub struct Moves<C: Controlled> {
    /// The client has forgotten the moves up to this one.
    pub(super) confirmed: MoveNumber,
    /// How many lie between that and these.
    pub(super) skipped: u8,
    /// The move after which the client last took the server's state. The checksums follow from that.
    pub(super) basis: MoveNumber,
    /// Counts the times that it has done so, which may be several after one move.
    pub(super) timeline: u8,
    pub(super) moves: SmallVec<[Predicted<C::Input>; MOVES_PER_MESSAGE]>,
}

const _: () = assert!(MAX_PENDING_MOVES <= 1 << u8::BITS);

impl<C: Controlled> Moves<C> {
    const JOINED: &'static Joined = &Joined::of(&["control.", C::NAME, ".moves"]);

    /// No client can send it, since a basis that is unpacked never lies after the confirmed move.
    fn rollback_notice() -> Self {
        Self {
            confirmed: MoveNumber(0),
            skipped: 0,
            basis: MoveNumber(u64::MAX),
            timeline: 0,
            moves: SmallVec::new(),
        }
    }

    pub(super) fn is_rollback_notice(&self) -> bool {
        self.basis == MoveNumber(u64::MAX)
    }
}

impl<C: Controlled> Pack for Moves<C> {
    fn pack(&self, writer: &mut BitWriter) {
        self.confirmed.pack(writer);
        [self.skipped, self.timeline].pack(writer);
        writer.write_varint(self.confirmed.0.wrapping_sub(self.basis.0));
        writer.write_varint(self.moves.len() as u64);
        let mut expected = 0;
        for Predicted {
            input,
            view,
            checksum,
        } in &self.moves
        {
            input.pack(writer);
            Varint.pack(&(view.0.wrapping_sub(expected) as i64), writer);
            checksum.0.pack(writer);
            expected = view.0.wrapping_add(Moment::PARTS_PER_TICK);
        }
    }

    fn unpack(reader: &mut BitReader<'_>) -> Result<Self, Malformed> {
        let (confirmed, [skipped, timeline]) = (Countable.unpack(reader)?, Pack::unpack(reader)?);
        let basis = MoveNumber(confirmed.0.saturating_sub(reader.read_varint()?));
        let count = reader.read_varint::<usize>()?;
        let mut moves = SmallVec::new();
        let mut expected = 0_u64;
        if count > MOVES_PER_MESSAGE {
            return Err(Malformed::new("a message has too many moves"));
        }
        for _ in 0..count {
            let input = Pack::unpack(reader)?;
            let view = Moment(expected.wrapping_add_signed(Varint.unpack(reader)?));
            moves.push(Predicted {
                input,
                view,
                checksum: Checksum(Pack::unpack(reader)?),
            });
            expected = view.0.wrapping_add(Moment::PARTS_PER_TICK);
        }
        Ok(Self {
            confirmed,
            skipped,
            basis,
            timeline,
            moves,
        })
    }

    fn describe() -> String {
        format!("moves of {}", C::Input::describe())
    }
}

/// How far a client's moves have been run, and the true state if that is not what it predicted. From an
/// [`Authority`](crate::Authority) to its [`Predictor`](crate::Predictor), in each step. Its name is
/// `control.<name>.confirmation`.
#[derive(Event, Pack, Clone, Serialize, Deserialize)]
#[event(name = Self::JOINED.as_str(), audiences(all), codec, internal)]
#[serde(bound = "")]
pub struct Confirmation<C: Controlled> {
    /// The server's step, for a [`ServerClock`](crate::ServerClock).
    pub tick: Tick,
    /// The last move that was run.
    #[pack(with = Countable)]
    pub ran: MoveNumber,
    /// The moves that wait, less the steps that had none.
    #[pack(with = Varint)]
    pub(super) lead: i16,
    pub(super) state: Option<C>,
}

impl<C: Controlled> Confirmation<C> {
    const JOINED: &'static Joined = &Joined::of(&["control.", C::NAME, ".confirmation"]);
}

impl Schema {
    /// Adds the two RPCs by which a client controls an object: its [`Moves`], and the server's [`Confirmation`].
    pub fn controlled<C: Controlled>(mut self) -> Self {
        self.rollback_notices.push(|client, inbox| {
            inbox.push(Received::from(client, Moves::<C>::rollback_notice()))
        });
        self.packed_rpc::<Moves<C>>(Rpc::unguaranteed(Direction::ToServer))
            .packed_rpc::<Confirmation<C>>(Rpc::unguaranteed(Direction::ToClients))
    }
}

impl<C: Controlled> fmt::Debug for Moves<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = self.confirmed.plus(usize::from(self.skipped) + 1);
        f.debug_struct("Moves")
            .field("first", &first)
            .field("count", &self.moves.len())
            .finish_non_exhaustive()
    }
}

impl<C: Controlled> fmt::Debug for Confirmation<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Confirmation")
            .field("tick", &self.tick)
            .field("ran", &self.ran)
            .finish_non_exhaustive()
    }
}
