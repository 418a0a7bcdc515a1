//! What the server's game does in a step, at random.

use tickwright::{Context, DirtyMask, Kernel, ObjectId, Rng, Ticks};
use tickwright_net::{Authority, Focus, JoinGroup, LeaveGroup, MAX_RECORD_BYTES};

use super::ledger::Ledger;
use super::messages::{HEALTH, MASKS, Manner, SECRET, SPOT, send_rpc};
use super::plants::Plant;
use super::player::Runner;
use super::rules::{Class, REACH, Session, Thing, group};
use super::seal::Seal;
use super::server::{Director, Player, World};

/// From the origin, where the avatars start.
const WORLD_RADIUS: f32 = 100.0;
const MAX_THINGS: usize = 24;
const LABELS: u32 = 3;
const CREDIT: Ticks = Ticks(25);

type Cx<'a> = Context<'a, World>;

pub fn take_turn(cx: &mut Cx<'_>) {
    let present = Vec::from_iter(cx.world.present.keys().copied());
    present.iter().for_each(|&session| seat(cx, session));
    if !cx.world.director.is_stormy {
        return;
    }
    // One object often gets several turns, so that its changes, RPCs and end meet in one step.
    let mut object = None;
    for _ in 0..rng(cx).below(10) {
        let kept = object.filter(|_| rng(cx).chance(0.4));
        object = kept
            .or_else(|| any_thing(cx))
            .and_then(|object| act_on(cx, object));
    }
    for session in present {
        let avatar = cx.world.saved.players[&session].avatar;
        if rng(cx).chance(0.5) {
            wander(cx, avatar, 12.0);
        }
        if rng(cx).chance(0.02) {
            focus(cx, session);
        }
        if rng(cx).chance(0.2) {
            let target = rng(cx).chance(0.5).then_some(avatar);
            send_any_rpc(cx, session, target);
        }
    }
}

/// Gives a client what it lacks after its joining, or after a load.
pub fn seat(cx: &mut Cx<'_>, session: Session) {
    let (id, followed) = cx.world.present[&session];
    let is_new = !cx.world.saved.players.contains_key(&session);
    if is_new {
        let thing = Thing {
            position: Some([0.0; 2]),
            owner: Some((session, id)),
            ..new_thing(cx.world, Class::Body)
        };
        let player = Player {
            id,
            avatar: add(cx, thing),
            runner: Runner::default(),
            authority: Authority::new(CREDIT),
        };
        cx.world.saved.players.insert(session, player);
    }
    let avatar = cx.world.saved.players[&session].avatar;
    if avatar != followed {
        focus(cx, session);
    }
    if is_new {
        send(cx, session, Manner::InOrder, Some(avatar), 0);
    }
}

fn rng<'a>(cx: &'a mut Cx<'_>) -> &'a mut Rng {
    &mut cx.world.director.rng
}

fn focus(cx: &mut Cx<'_>, session: Session) {
    let &Player { id, avatar, .. } = &cx.world.saved.players[&session];
    let label = rng(cx).below(LABELS).into();
    cx.send(id, Focus::on(avatar, [REACH; 2]).label(label))
        .unwrap();
    for other in (0..LABELS.into()).filter(|&other| other != label) {
        cx.send(id, LeaveGroup(group(other))).unwrap();
    }
    cx.send(id, JoinGroup(group(label))).unwrap();
    cx.world.director.ledger.focus(session, avatar, label);
    cx.world.present.insert(session, (id, avatar));
}

/// Any but an avatar. It may be a new one.
fn any_thing(cx: &mut Cx<'_>) -> Option<ObjectId> {
    any_old_thing(cx.world).or_else(|| {
        let class = any_class(rng(cx));
        let thing = new_thing(cx.world, class);
        Some(add(cx, thing))
    })
}

fn any_old_thing(world: &mut World) -> Option<ObjectId> {
    let (place, saved) = (world.director.rng.below(MAX_THINGS as u32), &world.saved);
    let is_avatar = |object| saved.players.values().any(|player| player.avatar == object);
    let mut others = (saved.things.keys().copied()).filter(|&object| !is_avatar(object));
    others.nth(place as usize)
}

/// The host makes or changes an object, sends RPCs on it and destroys it, all between two steps.
pub fn end_between_steps(kernel: &mut Kernel<World>, world: &mut World) {
    let old = any_old_thing(world).filter(|_| world.director.rng.chance(0.6));
    if old.is_some_and(|object| is_just_hidden(world, object)) {
        return;
    }
    let object = old.unwrap_or_else(|| kernel.create_object().unwrap());
    let mut thing = new_thing(world, Class::Body);
    if let Some(&before) = world.saved.things.get(&object) {
        let mut seals = before.seals;
        seals[HEALTH] = thing.seals[HEALTH];
        thing = match world.director.rng.below(3) {
            0 => before,
            1 => Thing { seals, ..before },
            _ => Thing {
                class: before.class,
                seals,
                ..thing
            },
        };
        if thing.seals != before.seals {
            kernel.mark_dirty(object, DirtyMask::ALL);
        }
    }
    world.saved.things.insert(object, thing);
    for (&session, &(id, _)) in &world.present {
        let (ledger, manner, target) = (&mut world.director.ledger, Manner::InOrder, Some(object));
        let seal = ledger.seal_rpc_to(session, manner, target);
        assert!(send_rpc!(kernel, id, manner, seal, target, 0));
    }
    kernel.destroy_object(world, object);
    bury(world, object);
    if world.director.rng.chance(0.3) {
        let heir = new_thing(world, Class::Body);
        (world.saved.things).insert(kernel.create_object().unwrap(), heir);
    }
}

/// Removes a destroyed object's record, or leaves it behind half cleared.
fn bury(world: &mut World, object: ObjectId) {
    let thing = world.saved.things.remove(&object).unwrap();
    world.graves.insert(object, thing);
    if world.director.rng.chance(0.5) {
        let cleared = Thing {
            owner: None,
            is_private: false,
            ..thing
        };
        world.leftovers.insert(object, cleared);
    }
}

fn any_class(rng: &mut Rng) -> Class {
    match rng.below(8) {
        0 => Class::Hidden,
        1 => Class::Flag,
        _ => Class::Body,
    }
}

fn any_position(rng: &mut Rng) -> Option<[f32; 2]> {
    let [x, y] = [(); 2].map(|()| rng.between(-WORLD_RADIUS..WORLD_RADIUS));
    match rng.below(24) {
        0..=2 => None,
        3 => Some([f32::NAN; 2]),
        4 => Some([
            [f32::NAN, f32::INFINITY, f32::MIN][rng.below(3) as usize],
            y,
        ]),
        _ => Some([x, y]),
    }
}

/// Perhaps one who has left.
fn any_owner(world: &mut World) -> Option<(Session, tickwright::ClientId)> {
    let place = world.director.rng.below(8) as usize;
    let newest = world.saved.players.iter().rev().nth(place);
    newest.map(|(&session, player)| (session, player.id))
}

fn new_seals(ledger: &mut Ledger, class: Class) -> [Seal; 4] {
    std::array::from_fn(|part| match (class, part) {
        (Class::Flag, SPOT | SECRET) => Seal::default(),
        _ => ledger.seal_value(),
    })
}

fn new_thing(world: &mut World, class: Class) -> Thing {
    let owner = any_owner(world);
    let Director { ledger, rng, .. } = &mut world.director;
    Thing {
        class,
        seals: new_seals(ledger, class),
        position: any_position(rng),
        owner,
        is_private: rng.chance(0.25),
        label: rng.below(LABELS).into(),
        priority: rng.between(0.2..4.0),
    }
}

fn add(cx: &mut Cx<'_>, thing: Thing) -> ObjectId {
    let object = cx.create_object().unwrap();
    cx.world.saved.things.insert(object, thing);
    object
}

/// Returns it, if it lives on.
fn act_on(cx: &mut Cx<'_>, object: ObjectId) -> Option<ObjectId> {
    let mut thing = cx.world.saved.things[&object];
    match rng(cx).below(32) {
        0..=2 if !is_just_hidden(cx.world, object) => {
            if rng(cx).chance(0.5) {
                cx.destroy_object(object);
            } else {
                let (world, mut kernel) = cx.split();
                kernel.destroy_object(world, object);
            }
            bury(cx.world, object);
            return None;
        }
        0..=4 => thing.owner = any_owner(cx.world),
        5..=6 => thing.label = rng(cx).below(LABELS).into(),
        7 => thing.is_private = rng(cx).chance(0.4),
        8 => thing.position = any_position(rng(cx)),
        9 => {
            // An initial part changes only with the class.
            let class = any_class(rng(cx));
            if cx
                .world
                .director
                .ledger
                .history(object)
                .last()
                .is_some_and(|it| it.class != class)
            {
                thing = new_thing(cx.world, class);
            }
        }
        roll => {
            match roll {
                10..=15 => change(cx, object, HEALTH),
                16..=18 => change(cx, object, SECRET),
                19..=25 => wander(cx, object, 25.0),
                _ => call_on(cx, object),
            }
            return Some(object);
        }
    }
    cx.world.saved.things.insert(object, thing);
    cx.mark_dirty(object, DirtyMask::ALL);
    Some(object)
}

/// An object that is destroyed and not described is taken to be forgotten, and keeps the watchers that it had.
fn is_just_hidden(world: &World, object: ObjectId) -> bool {
    let ledger = &world.director.ledger;
    let lately = ledger.during(object, ledger.start_of_round(ledger.step) - 1..=ledger.step);
    world.saved.things[&object].class == Class::Hidden
        && lately.iter().any(|span| span.class != Class::Hidden)
}

fn change(cx: &mut Cx<'_>, object: ObjectId, part: usize) {
    let world = &mut *cx.world;
    let seal = &mut world.saved.things.get_mut(&object).unwrap().seals[part];
    if *seal != Seal::default() {
        *seal = world.director.ledger.seal_value();
    }
    if (world.director.plant, part) != (Some(Plant::ForgottenMark), HEALTH) {
        cx.mark_dirty(object, MASKS[part]);
    }
}

fn wander(cx: &mut Cx<'_>, object: ObjectId, stride: f32) {
    let world = &mut *cx.world;
    for axis in (world
        .saved
        .things
        .get_mut(&object)
        .unwrap()
        .position
        .iter_mut())
    .flatten()
    {
        let stride = world.director.rng.between(-stride..stride);
        *axis = (*axis + stride).clamp(-WORLD_RADIUS, WORLD_RADIUS);
    }
    change(cx, object, SPOT);
}

/// Sends RPCs on it to clients, whether or not they may see it.
fn call_on(cx: &mut Cx<'_>, object: ObjectId) {
    for session in Vec::from_iter(cx.world.present.keys().copied()) {
        if rng(cx).chance(0.5) {
            send_any_rpc(cx, session, Some(object));
        }
    }
}

/// A manner that suits the target, and the bytes of padding. Now and then those are about as many as fit in one record or two.
pub fn any_rpc(rng: &mut Rng, target: Option<ObjectId>) -> (Manner, usize) {
    use Manner::*;
    let manners = [Loose, Sure, InOrder, InOrder, Bulk, Call];
    let manner = manners[rng.below(if target.is_some() { 4 } else { 6 }) as usize];
    let padding_bytes = match rng.below(50) {
        0 if manner != Loose => {
            MAX_RECORD_BYTES * (1 + rng.below(2) as usize) - rng.below(30) as usize
        }
        _ => rng.below(5).pow(3) as usize,
    };
    (manner, padding_bytes)
}

fn send_any_rpc(cx: &mut Cx<'_>, session: Session, target: Option<ObjectId>) {
    let (manner, padding_bytes) = any_rpc(rng(cx), target);
    send(cx, session, manner, target, padding_bytes);
}

fn send(
    cx: &mut Cx<'_>,
    session: Session,
    manner: Manner,
    target: Option<ObjectId>,
    padding_bytes: usize,
) {
    let (id, director) = (cx.world.present[&session].0, &mut cx.world.director);
    let seal = director.ledger.seal_rpc_to(session, manner, target);
    let target = target.filter(|_| director.plant != Some(Plant::ForgottenTarget));
    if !send_rpc!(cx, id, manner, seal, target, padding_bytes) {
        cx.world.director.ledger.withdraw(seal);
    }
}
