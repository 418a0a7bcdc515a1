//! The schema: all that two sides must agree on.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tickwright::{AnyEvent, Batch, Opcode, Side, Wire};

use crate::protocol::bits::Pack;
use crate::protocol::dialect::Dialect;
use crate::protocol::direction::Direction;
use crate::protocol::error::SetupError;
use crate::protocol::ghosts::{Class, Ghost};
use crate::protocol::rpc::{Codec, Guarantee, RemoteRequest, Rpc, RpcKind};

const MAX_DECLARATIONS: usize = 1 << 14;
const MAX_BULK_BYTES: usize = 1 << 30;

/// A game's ghosts and RPCs. Both sides build the same one, in any order. Two builds connect if theirs are equal, or if
/// one has only added ghosts, fields of ghosts, RPCs, or fields of RPCs that have `#[serde(default)]`.
///
/// ```
/// # use serde::{Deserialize, Serialize};
/// # use tickwright::Event;
/// # use tickwright_net::{Direction, Ghost, Rpc, Schema};
/// #[derive(Ghost, Clone, Default)]
/// #[ghost(name = "door")]
/// struct Door { is_open: bool }
///
/// #[derive(Event, Clone, Serialize, Deserialize)]
/// #[event(name = "door.knocked", codec)]
/// struct Knocked;
///
/// let schema = Schema::new().ghost::<Door>(Direction::ToClients).rpc::<Knocked>(Rpc::ordered(Direction::ToServer));
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Schema {
    classes: Vec<Class>,
    kinds: Vec<RpcKind>,
    /// One for each controlled type.
    pub(crate) rollback_notices: Vec<RollbackNotice>,
}

/// Adds the event that tells a client's `Authority` of a load.
pub(crate) type RollbackNotice = fn(Side, &mut Batch);

impl Schema {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a type of ghost.
    pub fn ghost<G: Ghost>(mut self, direction: Direction) -> Self {
        self.classes.push(Class::of::<G>(direction));
        self
    }

    /// Makes an event an RPC, written by serde. It is [sent](tickwright::Context::send) like any event,
    /// and the peer's listeners get it.
    ///
    /// One with a `target` is *on that ghost*, which is always one of the server's objects. It goes only
    /// to clients that have it in scope, and finds the ghost as it was at the end of that step. A client
    /// may send one only on an object that it owns.
    pub fn rpc<E: Wire + Serialize + DeserializeOwned>(mut self, rpc: Rpc) -> Self {
        self.kinds.push(RpcKind::of::<E>(rpc));
        self
    }

    /// The same, written by its [`Pack`], with ranges and interned texts. It cannot be bulk.
    pub fn packed_rpc<E: Wire + Pack>(mut self, rpc: Rpc) -> Self {
        self.kinds.push(RpcKind::packed::<E>(rpc));
        self
    }

    /// Lets a request be sent as a [`RemoteCall`](crate::RemoteCall), which stays open for `timeout`.
    /// The response comes back in the same manner, and is always guaranteed.
    pub fn call<R: RemoteRequest>(mut self, rpc: Rpc, timeout: Duration) -> Self {
        self.kinds.extend(RpcKind::of_call::<R>(rpc, timeout));
        self
    }

    pub(crate) fn settle(self) -> Result<SettledSchema, SetupError> {
        let Self {
            mut classes,
            mut kinds,
            rollback_notices,
        } = self;
        classes.sort_by_key(|class| class.name);
        kinds.sort_by_key(RpcKind::name);
        SetupError::check(
            "the number of ghosts and RPCs",
            classes.len() + kinds.len(),
            0..=MAX_DECLARATIONS,
        )?;
        let (mut text, mut subjects, mut by_opcode) =
            (String::new(), BTreeSet::new(), BTreeMap::new());
        let mut add_line = |subject: String, form: String| {
            text += &format!("{subject} = {}\n", form.replace('\n', " "));
            match subject.starts_with("part ") || subjects.insert(subject.clone()) {
                true => Ok(()),
                false => Err(SetupError::Schema(format!("it has the {subject} twice"))),
            }
        };
        for class in &classes {
            add_line(
                format!("ghost {}", class.name),
                format!("{:?}", class.direction),
            )?;
            for part in 0..class.parts.len() {
                add_line(format!("part {}", class.name), class.form_of(part))?;
            }
        }
        for (number, kind) in (0..).zip(&kinds) {
            check(kind)?;
            add_line(format!("rpc {}", kind.name()), kind.line())?;
            if let Some(rival) = kind
                .declaration
                .opcode()
                .and_then(|opcode| by_opcode.insert(opcode, number))
            {
                return Err(SetupError::Schema(format!(
                    "{} and {} have one opcode",
                    kinds[usize::from(rival)].name(),
                    kind.name()
                )));
            }
        }
        let own = Dialect::of(&text, (&classes, &kinds), true).map_err(SetupError::Schema)?;
        Ok(SettledSchema {
            classes,
            kinds,
            rollback_notices,
            by_opcode,
            own: Arc::new(own),
        })
    }
}

fn check(kind: &RpcKind) -> Result<(), SetupError> {
    let Rpc {
        guarantee,
        max_bytes,
        ..
    } = kind.manner;
    let form = &kind.form;
    let flaw = match kind.codec {
        _ if max_bytes > MAX_BULK_BYTES => "may be over 1 GiB",
        Codec::Bits { .. } if guarantee == Guarantee::Bulk => "is packed, and so cannot be bulk",
        Codec::Bits { .. } => return Ok(()),
        Codec::Bytes { .. } if form.contains('!') => {
            "needs a format that describes itself, as `flatten` and `untagged` do"
        }
        Codec::Bytes { .. } if has_list_of_nothing(form) => {
            "has a list of empty things, whose length no packet's size bounds"
        }
        Codec::Bytes { .. }
            if let Some(misfit) = kind.payload.as_ref().and_then(|layout| layout.misfit()) =>
        {
            return Err(SetupError::Schema(format!(
                "the RPC {} cannot be sent: {misfit}",
                kind.name()
            )));
        }
        Codec::Bytes { .. } => return Ok(()),
    };
    Err(SetupError::Schema(format!(
        "the RPC {} {flaw}",
        kind.name()
    )))
}

/// Whether a shape has a list whose items are made of nothing but brackets, counts and fields' names.
fn has_list_of_nothing(shape: &str) -> bool {
    shape
        .split('[')
        .skip(1)
        .filter_map(|rest| rest.split_once(']'))
        .any(|(item, _)| {
            item.split(['(', ')', '{', '}', ',']).all(|word| {
                word.is_empty()
                    || word.ends_with(':') && !word.contains(['<', '?'])
                    || word.starts_with('*')
            })
        })
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ghosts = self.classes.iter().map(|class| class.name);
        let rpcs = self.kinds.iter().map(RpcKind::name);
        f.debug_list().entries(ghosts).entries(rpcs).finish()
    }
}

/// A schema with everything numbered, in the order of the names.
pub(crate) struct SettledSchema {
    pub(crate) classes: Vec<Class>,
    pub(crate) kinds: Vec<RpcKind>,
    pub(crate) rollback_notices: Vec<RollbackNotice>,
    by_opcode: BTreeMap<Opcode, u16>,
    /// That of a peer with the same schema.
    pub(crate) own: Arc<Dialect>,
}

impl SettledSchema {
    pub(crate) fn kind_of(&self, event: AnyEvent<'_>) -> Option<u16> {
        let kind = *self.by_opcode.get(&event.declaration().opcode()?)?;
        (self.kinds[usize::from(kind)].is_its_event)(event).then_some(kind)
    }

    /// The largest bulk that `sender` may send.
    pub(crate) fn max_bulk_bytes(&self, sender: Side) -> usize {
        let manners = self.kinds.iter().map(|kind| kind.manner);
        let bulk = manners.filter(|manner| {
            manner.guarantee == Guarantee::Bulk && manner.direction.allows(sender)
        });
        bulk.map(|manner| manner.max_bytes).max().unwrap_or(0)
    }
}
