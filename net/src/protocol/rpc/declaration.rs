//! What the schema says about an RPC, and the code that knows its type.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tickwright::__private::net::{Adapter, Layout, decode, encode};
use tickwright::{AnyEvent, Declaration, ObjectId, Side, Wire};

use super::Delivery;
use super::calls::KeepRequest;
use crate::protocol::bits::{BitReader, BitWriter, Malformed, Pack, max_large_bytes};
use crate::protocol::direction::Direction;
use crate::protocol::packet::MAX_RECORD_BYTES;

const MAX_ADDED_FORM_BYTES: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guarantee {
    Unguaranteed,
    Guaranteed,
    Ordered,
    Bulk,
}

impl Guarantee {
    pub(crate) fn is_reliable(self) -> bool {
        self != Self::Unguaranteed
    }
}

/// How one type of event travels; see [`Schema::rpc`](crate::Schema::rpc).
///
/// ```
/// # use serde::{Deserialize, Serialize};
/// # use tickwright::Event;
/// # use tickwright_net::{Direction, Rpc, Schema};
/// #[derive(Event, Clone, Serialize, Deserialize)]
/// #[event(name = "chat.said", codec)]
/// struct Said(String);
///
/// let schema = Schema::new().rpc::<Said>(Rpc::ordered(Direction::ToServer));
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Rpc {
    pub(crate) direction: Direction,
    pub(crate) guarantee: Guarantee,
    pub(crate) max_bytes: usize,
    pub(crate) is_for_any_watcher: bool,
}

impl Rpc {
    /// It is sent once, and may be lost. One that has waited half a second for room is dropped.
    pub fn unguaranteed(direction: Direction) -> Self {
        Self::new(direction, Guarantee::Unguaranteed)
    }

    /// It arrives once, as soon as it can.
    pub fn guaranteed(direction: Direction) -> Self {
        Self::new(direction, Guarantee::Guaranteed)
    }

    /// It arrives once, after all the ordered ones that were sent before it.
    pub fn ordered(direction: Direction) -> Self {
        Self::new(direction, Guarantee::Ordered)
    }

    /// It arrives once, after the bulk that was sent before it, and may be up to `max_bytes`, which is
    /// at most 1 GiB. It takes the transport's stream, outside the connection's budget, and is never on
    /// a ghost.
    pub fn bulk(direction: Direction, max_bytes: usize) -> Self {
        Self {
            max_bytes,
            ..Self::new(direction, Guarantee::Bulk)
        }
    }

    /// A client may aim it at any object in its scope, and not only at those that it owns.
    pub fn for_any_watcher(self) -> Self {
        Self {
            is_for_any_watcher: true,
            ..self
        }
    }

    fn new(direction: Direction, guarantee: Guarantee) -> Self {
        Self {
            direction,
            guarantee,
            max_bytes: MAX_RECORD_BYTES,
            is_for_any_watcher: false,
        }
    }
}

/// Is given the number that a call would have. It first sets the target.
type WriteBytes = fn(&AnyEvent<'_>, u64, &mut Option<ObjectId>, &mut Vec<u8>) -> Result<(), String>;

#[derive(Clone, Copy)]
pub(crate) enum Codec {
    Bytes {
        write: WriteBytes,
        read: fn(&[u8], &mut Delivery<'_>) -> Result<(), Malformed>,
    },
    Bits {
        write: fn(AnyEvent<'_>, &mut BitWriter),
        read: fn(&mut BitReader<'_>, &mut Delivery<'_>) -> Result<(), Malformed>,
    },
}

#[derive(Clone)]
pub(crate) struct RpcKind {
    /// The declaration of the event that the sender gives.
    pub(crate) declaration: &'static Declaration,
    pub(crate) is_its_event: fn(AnyEvent<'_>) -> bool,
    pub(crate) manner: Rpc,
    pub(crate) codec: Codec,
    /// Its shape, as the two sides compare it.
    pub(crate) form: String,
    /// The layout of what is sent. A packed RPC has none.
    pub(crate) payload: Option<Arc<Layout>>,
    /// For a peer whose build has another layout.
    pub(crate) adapter: Option<Arc<Adapter>>,
    /// For a call, with how long it stays open.
    pub(crate) keep: Option<(KeepRequest, Duration)>,
}

pub(super) fn event_in<E: Wire>(event: AnyEvent<'_>) -> &E {
    event.get().expect("the kind was found by this type")
}

pub(super) fn layout_of<T: Serialize + DeserializeOwned>() -> Layout {
    Layout::of::<T>("RPC", "")
}

impl RpcKind {
    /// The form is that of the layout, or a packed type's own.
    pub(super) fn new<E: Wire>(manner: Rpc, payload: Result<Layout, String>, codec: Codec) -> Self {
        let (form, payload) = match payload {
            Ok(layout) => (layout.to_string(), Some(layout)),
            Err(form) => (form, None),
        };
        Self {
            declaration: Declaration::of::<E>(),
            is_its_event: |event| event.get::<E>().is_some(),
            manner,
            codec,
            form,
            payload: payload.map(Arc::new),
            adapter: None,
            keep: None,
        }
    }

    pub(crate) fn of<E: Wire + Serialize + DeserializeOwned>(manner: Rpc) -> Self {
        Self::new::<E>(
            manner,
            Ok(layout_of::<E>()),
            Codec::Bytes {
                write: |event, _, target, bytes| {
                    let event = event_in::<E>(*event);
                    *target = event.target();
                    encode(event, bytes)
                },
                read: |bytes, delivery| {
                    delivery.deliver(decode::<E>(bytes).map_err(Malformed::new)?)
                },
            },
        )
    }

    pub(crate) fn packed<E: Wire + Pack>(manner: Rpc) -> Self {
        Self::new::<E>(
            manner,
            Err(E::describe()),
            Codec::Bits {
                write: |event, writer| event_in::<E>(event).pack(writer),
                read: |reader, delivery| match (E::unpack(reader)?, reader.bits_left()) {
                    (event, 0) => delivery.deliver(event),
                    _ => Err(Malformed::new("bits are left over")),
                },
            },
        )
    }

    /// All of its line in the schema that comes before its form.
    fn preamble(&self) -> String {
        let Rpc {
            direction,
            guarantee,
            max_bytes,
            ..
        } = self.manner;
        match (self.codec, guarantee) {
            (Codec::Bits { .. }, _) => format!("{direction:?}, {guarantee:?}, packed "),
            (_, Guarantee::Bulk) => format!("{direction:?}, Bulk, {max_bytes} bytes of "),
            _ => format!("{direction:?}, {guarantee:?}, "),
        }
    }

    pub(crate) fn line(&self) -> String {
        self.preamble() + &self.form.replace('\n', " ")
    }

    /// How to read it from a peer whose schema has that line for it. `None` if there is no way.
    pub(crate) fn as_sent_by(&self, line: &str, is_server: bool) -> Option<Self> {
        if line == self.line() {
            return Some(self.clone());
        }
        let (form, layout) = (line.strip_prefix(&self.preamble())?, self.payload.as_ref()?);
        let never_comes = if is_server {
            Direction::ToClients
        } else {
            Direction::ToServer
        };
        let adapter = match self.manner.direction == never_comes {
            // Whether the peer can read it is for the peer to say.
            true => None,
            // Planning takes time by the size of the shape.
            false if form.len() > 2 * self.form.len() + MAX_ADDED_FORM_BYTES => return None,
            false => Some(Arc::new(Adapter::between(form, layout)?)),
        };
        Some(Self {
            adapter,
            ..self.clone()
        })
    }

    pub(crate) fn limit_bytes(&self, sender: Side) -> usize {
        match self.manner.guarantee {
            Guarantee::Unguaranteed | Guarantee::Bulk => self.manner.max_bytes,
            Guarantee::Guaranteed | Guarantee::Ordered => max_large_bytes(sender),
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.declaration.name()
    }
}
