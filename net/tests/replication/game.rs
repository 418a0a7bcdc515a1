//! A small game that uses all of the schema's features. Both sides have the same `World`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwright::{ClientId, Context, DirtyMask, Event, Kernel, ObjectId, Origin, Side};
use tickwright_net::Direction::{Both, ToClients, ToServer};
use tickwright_net::*;

#[derive(Ghost, Clone, Debug, Default, PartialEq)]
#[ghost(name = "unit")]
pub struct Unit {
    #[ghost(initial, with = Interned)]
    pub name: Arc<str>,
    pub x: f32,
    #[ghost(with = Quantised::new(-512.0, 512.0, 0.25))]
    pub y: f32,
    #[ghost(with = Ranged::new(0, 200))]
    pub health: u8,
    #[ghost(owner, with = Varint)]
    pub secret: i32,
    pub friends: [ObjectId; 2],
    pub story: String,
    #[ghost(skip)]
    pub unsent: u8,
}

pub const PARTY: GroupKind = GroupKind(0);
pub const GUILD: GroupKind = GroupKind(1);
pub const INSTANCE: GroupKind = GroupKind(2);

#[derive(Pack, Clone, Debug, Default, PartialEq)]
pub struct Item {
    pub sort: u32,
    pub count: u16,
    #[pack(with = Each(Interned))]
    pub maker: Option<Arc<str>>,
}

#[derive(Ghost, Clone, Debug, Default, PartialEq)]
#[ghost(name = "hero")]
pub struct Hero {
    #[ghost(with = Each(Quantised::new(-4096.0, 4096.0, 1.0 / 64.0)))]
    pub position: [f32; 3],
    /// Its length varies, and with that whether it can go as deltas.
    pub purse: Purse,
    pub bag: Vec<Item>,
    #[ghost(owner)]
    pub spells: HashMap<u32, (u16, Duration)>,
    /// No default is in the range.
    #[ghost(group = PARTY, with = Ranged::new(1, 1000))]
    pub health: u16,
    #[ghost(group = GUILD)]
    pub rank: u8,
}

#[derive(Pack, Clone, Copy, Debug, Default, PartialEq)]
pub struct Purse {
    #[pack(with = Ranged::new(i64::MIN, i64::MAX))]
    pub gold: i64,
    #[pack(with = Each(Ranged::new(0, 4095)))]
    pub debt: Option<u16>,
}

/// Packed by hand.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Flag(pub u64);

impl Ghost for Flag {
    const NAME: &str = "flag";
    const PARTS: &[Part] = &[Part::new(DirtyMask::ALL)];

    fn pack_part(&self, _: usize, writer: &mut BitWriter) {
        writer.write_varint(self.0);
    }

    fn unpack_part(&mut self, _: usize, reader: &mut BitReader<'_>) -> Result<(), Malformed> {
        self.0 = reader.read_varint()?;
        assert_ne!(self.0, u64::MAX, "a bug in the host's unpacking");
        Ok(())
    }

    fn describe_part(_: usize) -> String {
        "a varint".to_owned()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Unit(Unit),
    Flag(Flag),
    Hero(Hero),
    /// Alive, but not replicated.
    Hidden,
}

#[derive(Clone, Debug)]
pub struct Thing {
    pub state: State,
    pub position: Option<[f32; 2]>,
    pub owner: Option<ClientId>,
    pub is_private: bool,
    pub label: u64,
    pub priority: f32,
    /// A third dimension for the position.
    pub height: Option<f32>,
    pub shown_to: Vec<Group>,
    pub confined_to: Vec<Group>,
    pub shared_with: Option<Group>,
}

impl Thing {
    pub fn new(state: State) -> Self {
        Self {
            state,
            position: None,
            owner: None,
            is_private: false,
            label: 0,
            priority: 1.0,
            height: None,
            shown_to: Vec::new(),
            confined_to: Vec::new(),
            shared_with: None,
        }
    }

    pub fn unit() -> Self {
        Self::new(State::Unit(Unit::default()))
    }

    pub fn at(position: [f32; 2]) -> Self {
        Self {
            position: Some(position),
            ..Self::unit()
        }
    }

    pub fn as_hero(&mut self) -> &mut Hero {
        match &mut self.state {
            State::Hero(hero) => hero,
            other => panic!("{other:?} is no hero"),
        }
    }

    pub fn as_unit(&mut self) -> &mut Unit {
        match &mut self.state {
            State::Unit(unit) => unit,
            other => panic!("{other:?} is no unit"),
        }
    }
}

macro_rules! notes {
    ($($type:ident $name:literal)*) => {$(
        /// A serial, perhaps a ghost, and padding.
        #[derive(Event, Clone, Debug, Default, Serialize, Deserialize)]
        #[event(name = $name, codec)]
        pub struct $type(pub u32, #[event(target)] pub Option<ObjectId>, pub Vec<u8>);
    )*
        fn hear_notes(kernel: &mut Kernel<World>) {
            $(kernel.on(|cx, note: &$type| hear(cx, $name, note.0, note.1, note.2.len()));)*
        }
    };
}

notes!(Loose "loose" Sure "sure" InOrder "in_order" Bulk "bulk" Upward "upward" Downward "downward" Nudge "nudge");

#[derive(Event, Pack, Clone, Debug, Serialize, Deserialize)]
#[event(name = "chat", codec)]
pub struct Chat {
    #[pack(with = Interned)]
    pub speaker: String,
    #[pack(with = Ranged::new(0, 7))]
    pub volume: u8,
}

#[derive(Event, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[event(name = "halve", codec, reply = u32)]
pub struct Halve(pub u32);

pub const MAX_BULK_BYTES: usize = 11_000_000;
pub const CALL_TIMEOUT: Duration = Duration::from_secs(3);

pub fn schema() -> Schema {
    Schema::new()
        .ghost::<Unit>(ToClients)
        .ghost::<Flag>(Both)
        .ghost::<Hero>(Both)
        .rpc::<Loose>(Rpc::unguaranteed(Both))
        .rpc::<Sure>(Rpc::guaranteed(Both))
        .rpc::<InOrder>(Rpc::ordered(Both))
        .rpc::<Bulk>(Rpc::bulk(Both, MAX_BULK_BYTES))
        .rpc::<Upward>(Rpc::ordered(ToServer))
        .rpc::<Downward>(Rpc::ordered(ToClients))
        .rpc::<Nudge>(Rpc::ordered(ToServer).for_any_watcher())
        .packed_rpc::<Chat>(Rpc::ordered(Both))
        .call::<Halve>(Rpc::ordered(Both), CALL_TIMEOUT)
}

#[derive(Clone, Debug, PartialEq)]
pub enum Heard {
    Established(ClientId),
    Interrupted,
    Resumed,
    Closed(Ending),
    Created(ObjectId),
    Updated(ObjectId, DirtyMask),
    Removed(ObjectId),
    Resolved(ObjectId, ObjectId),
    /// With its serial and the size of its padding.
    Note(&'static str, u32, usize),
    Chat(String),
    Ended(u32, Result<u32, CallError>),
}

#[derive(Default)]
pub struct World {
    pub things: BTreeMap<ObjectId, Thing>,
    /// Kept from the events alone, with whether this side owns each.
    pub ghosts: BTreeMap<(Side, ObjectId), (State, bool)>,
    pub heard: Vec<(Side, Heard)>,
    pub accounts: Vec<Vec<u8>>,
    pub errors: Vec<NetError>,
    pub measured: Option<Measured>,
}

pub fn describe(world: &World, object: ObjectId, description: Description<'_>) {
    let thing = &world.things[&object];
    let mut placement = match &thing.state {
        State::Unit(unit) => description.ghost(unit),
        State::Flag(flag) => description.ghost(flag),
        State::Hero(hero) => description.ghost(hero),
        State::Hidden => return,
    };
    placement = placement
        .owner(thing.owner)
        .label(thing.label)
        .priority(thing.priority);
    placement = match (thing.position, thing.height) {
        (Some([x, y]), Some(z)) => placement.at([x, y, z]),
        (Some(position), None) => placement.at(position),
        (None, _) => placement,
    };
    placement = (thing.shown_to.iter()).fold(placement, |it, &group| it.shown_to(group));
    placement = (thing.confined_to.iter()).fold(placement, |it, &group| it.confined_to(group));
    placement = placement.shared_with(thing.shared_with);
    if thing.is_private {
        placement.private();
    }
}

fn sender(cx: &Context<'_, World>) -> Option<Side> {
    match cx.origin() {
        Origin::Network(side) => Some(side),
        _ => None,
    }
}

fn note(cx: &mut Context<'_, World>, heard: Heard) {
    let sender = sender(cx);
    cx.world.heard.extend(sender.map(|sender| (sender, heard)));
}

fn hear(
    cx: &mut Context<'_, World>,
    name: &'static str,
    serial: u32,
    target: Option<ObjectId>,
    len_bytes: usize,
) {
    if let Some((Side::Server, target)) = sender(cx).zip(target) {
        assert!(
            cx.world.ghosts.contains_key(&(Side::Server, target)),
            "an RPC came without its ghost"
        );
    }
    note(cx, Heard::Note(name, serial, len_bytes));
}

fn follow<G: Ghost>(kernel: &mut Kernel<World>, wrap: fn(G) -> State) {
    kernel.on(move |cx, ghost: &GhostCreated<G>| {
        let old = cx.world.ghosts.insert(
            (sender(cx).unwrap(), ghost.object),
            (wrap(ghost.state.clone()), ghost.is_owned),
        );
        assert_eq!(old, None, "a ghost was created twice");
        note(cx, Heard::Created(ghost.object));
    });
    kernel.on(move |cx, ghost: &GhostUpdated<G>| {
        let old = cx.world.ghosts.insert(
            (sender(cx).unwrap(), ghost.object),
            (wrap(ghost.state.clone()), ghost.is_owned),
        );
        assert!(old.is_some(), "a ghost was updated before its creation");
        note(cx, Heard::Updated(ghost.object, ghost.changed));
    });
    kernel.on(move |cx, ghost: &GhostRemoved<G>| {
        let old = cx.world.ghosts.remove(&(sender(cx).unwrap(), ghost.object));
        assert!(old.is_some(), "a ghost was removed twice");
        note(cx, Heard::Removed(ghost.object));
    });
}

pub fn listen(kernel: &mut Kernel<World>) {
    follow(kernel, State::Unit);
    follow(kernel, State::Flag);
    follow(kernel, State::Hero);
    hear_notes(kernel);
    kernel.on(|cx, established: &Established| {
        cx.world.accounts.push(established.account.clone());
        note(cx, Heard::Established(established.client))
    });
    kernel.on(|cx, _: &Interrupted| note(cx, Heard::Interrupted));
    kernel.on(|cx, _: &Resumed| note(cx, Heard::Resumed));
    kernel.on(|cx, closed: &Closed| note(cx, Heard::Closed(closed.reason.clone())));
    kernel.on(|cx, resolved: &ReferenceResolved| {
        note(cx, Heard::Resolved(resolved.from, resolved.to))
    });
    kernel.on(|cx, chat: &Chat| note(cx, Heard::Chat(chat.speaker.clone())));
    kernel.on(|cx, error: &NetError| cx.world.errors.push(error.clone()));
    kernel.on(|cx, measured: &Measured| cx.world.measured = Some(*measured));
    kernel.on(|cx, ended: &CallEnded<Halve>| {
        note(cx, Heard::Ended(ended.request.0, ended.outcome.clone()))
    });
    // Zero gets no response.
    kernel.on(|cx, call: &IncomingCall<Halve>| match call.request.0 {
        0 => {}
        odd if odd % 2 == 1 => cx.publish(call.refusal("it is odd")).unwrap(),
        even => cx.publish(call.answer(even / 2)).unwrap(),
    });
}
