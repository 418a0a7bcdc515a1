//! The server: its world, how that is described, and the host's pauses, loads and skips.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwright::{ClientId, ClockId, Context, Error, Event, Kernel, ObjectId, Rng, Side, Tick};
use tickwright_net::*;

use super::checks::{Check, Findings, Identities};
use super::ledger::Ledger;
use super::messages::{BIRTH, Body, Flag, HEALTH, Heard, SECRET, SPOT, listen, sender};
use super::node::{self, HERTZ, PERIOD};
use super::plants::Plant;
use super::play;
use super::player::{self, AIMS, Pellet, Runner};
use super::rules::{Class, INSTANCE, PARTY, ScopeRule, Session, Thing, group};
use crate::wire::Wire;

/// How many steps an endpoint can be behind before they are joined.
const MAX_STEPS_BEHIND: u64 = 4;
const PELLET_TICKS: u64 = 25;

#[derive(Serialize, Deserialize)]
pub struct Player {
    pub id: ClientId,
    pub avatar: ObjectId,
    pub runner: Runner,
    pub authority: Authority<Runner>,
}

/// All that a load takes back. Those who have left keep their objects.
#[derive(Default, Serialize, Deserialize)]
pub struct Saved {
    pub things: BTreeMap<ObjectId, Thing>,
    pub players: BTreeMap<Session, Player>,
    /// Each with its owner, and the tick in which it was fired.
    pellets: BTreeMap<ObjectId, (Pellet, (Session, ClientId), Tick)>,
}

/// All that outlasts the server's process.
pub struct Director {
    pub rng: Rng,
    pub ledger: Ledger,
    pub findings: Findings,
    pub plant: Option<Plant>,
    pub rate: SendRate,
    pub is_stormy: bool,
}

pub struct World {
    pub saved: Saved,
    pub director: Director,
    /// The things that this step has destroyed.
    pub graves: BTreeMap<ObjectId, Thing>,
    /// What the game has left of their records. Nobody may be shown it.
    pub leftovers: BTreeMap<ObjectId, Thing>,
    /// Those that are connected, each with the object that its focus follows.
    pub present: BTreeMap<Session, (ClientId, ObjectId)>,
    pub heard: Vec<(Session, Heard)>,
    sessions: BTreeMap<ClientId, Session>,
    admitted: mpsc::Receiver<(ClientId, Session)>,
    identities: Identities,
}

/// Has the game act within a step, even a paused one.
#[derive(Event)]
#[event(name = "turn")]
struct Turn;

pub struct Server {
    pub kernel: Kernel<World>,
    pub world: World,
    pub endpoint: Endpoint,
    pub wire: Wire,
    /// The account service's questions.
    tickets: mpsc::Receiver<(Session, Ticket)>,
    steps_behind: u64,
}

impl Server {
    pub fn start(mut director: Director) -> Self {
        let (mut kernel, (admit, admitted)) = (node::kernel::<World>(HERTZ), mpsc::channel());
        (kernel.add_section("saved", |world| &world.saved, |world| &mut world.saved)).unwrap();
        let (ask, tickets) = mpsc::channel();
        let builder = node::endpoint()
            .send_rate(director.rate)
            .grace(Duration::from_secs(60))
            .admit(move |join| {
                let (session, (admission, ticket)) = (Session(join.token[0]), Admission::later());
                admit.send((join.client, session)).unwrap();
                ask.send((session, ticket)).unwrap();
                admission
            });
        let builder = director.ledger.rule.set_up(builder);
        let endpoint = builder.server(&mut kernel, describe).unwrap();
        kernel.register::<Disconnect>().unwrap();
        listen(&mut kernel, hear);
        kernel.on(welcome);
        kernel.on(|cx, _: &Turn| play::take_turn(cx));
        kernel.on(|cx, moves: &Moves<Runner>| {
            let session = sender(cx).and_then(|peer| cx.world.session_of(peer));
            if let Some(player) = session.and_then(|it| cx.world.saved.players.get_mut(&it)) {
                player.authority.receive(moves);
            }
        });
        kernel.on(|cx, error: &NetError| {
            // The game hides objects without a thought for the RPCs on them.
            if !matches!(error, NetError::NoGhost { .. }) {
                (cx.world.director.findings).add(Check::NoFault, error.to_string());
            }
        });
        kernel.add_module("players", run_players).unwrap();
        let mut wire = Wire::new(director.rng.next_u64());
        wire.overheard = Some(Vec::new());
        let world = World {
            saved: Saved::default(),
            director,
            graves: BTreeMap::new(),
            leftovers: BTreeMap::new(),
            present: BTreeMap::new(),
            heard: Vec::new(),
            sessions: BTreeMap::new(),
            admitted,
            identities: Identities::default(),
        };
        Self {
            kernel,
            world,
            endpoint,
            wire,
            tickets,
            steps_behind: 0,
        }
    }

    /// With `skipped`, it goes on to a step that much later.
    pub fn step(&mut self, skipped: Option<Duration>) {
        let (kernel, world) = (&mut self.kernel, &mut self.world);
        assert!(kernel.publish(Turn).is_ok());
        let (steps, faults) = match skipped.filter(|_| !kernel.is_paused()) {
            Some(skipped) => {
                let time = kernel.time(ClockId::REAL) + skipped;
                let run = kernel.run_until(world, ClockId::REAL, time, 2).unwrap();
                (run.steps, run.faults)
            }
            None => (1, kernel.step(world, PERIOD).faults),
        };
        for fault in faults {
            (world.director.findings).add(Check::NoFault, fault.to_string());
        }
        self.steps_behind += steps;
        self.record(self.steps_behind <= MAX_STEPS_BEHIND);
    }

    /// Has `replace` load or restore a state. Returns the sessions that must join again, since that may have their ids for others.
    pub fn go_back(
        &mut self,
        replace: impl FnOnce(&mut Kernel<World>, &mut World) -> Result<(), Error>,
    ) -> Vec<Session> {
        // What was sent since the last step belongs to the state that ends here.
        self.steps_behind += 1;
        self.record(self.world.director.ledger.has_sent_to_clients());
        replace(&mut self.kernel, &mut self.world).unwrap();
        let (first, world) = (
            self.kernel.client_ids().first_uninherited(),
            &mut self.world,
        );
        world.sessions.extend(world.admitted.try_iter());
        let unambiguous = world.sessions.split_off(&first);
        let ousted =
            Vec::from_iter(std::mem::replace(&mut world.sessions, unambiguous).into_values());
        for session in &ousted {
            world.present.remove(session);
            world.identities.forget(*session);
        }
        ousted
    }

    fn record(&mut self, ends_round: bool) {
        let world = &mut self.world;
        let Director {
            ledger, findings, ..
        } = &mut world.director;
        for (&object, &(_, owner, _)) in &world.saved.pellets {
            ledger.record_pellet(object, owner.0);
        }
        ledger.end_step(&world.saved.things, &world.graves, ends_round);
        world.graves.clear();
        world.leftovers.clear();
        for (&session, player) in &world.saved.players {
            world.identities.check(player.id, session, findings);
        }
    }

    pub fn update(&mut self, now: Duration) {
        if self.world.director.rng.chance(0.2) {
            (self.tickets.try_iter()).for_each(|(session, ticket)| ticket.grant([session.0]));
        }
        self.endpoint.update(&mut self.wire, now).unwrap();
        self.steps_behind = 0;
    }
}

impl World {
    fn session_of(&mut self, peer: Side) -> Option<Session> {
        self.sessions.extend(self.admitted.try_iter());
        match peer {
            Side::Client(id) => self.sessions.get(&id).copied(),
            Side::Server => None,
        }
    }
}

fn hear(world: &mut World, peer: Side, heard: Heard) {
    let Some(session) = world.session_of(peer) else {
        return;
    };
    if let Heard::Closed(_) = heard {
        world.present.remove(&session);
        world.director.ledger.close(session);
    }
    world.heard.push((session, heard));
}

fn welcome(cx: &mut Context<'_, World>, joined: &Established) {
    let (world, id) = (&mut *cx.world, joined.client);
    let session = world.session_of(id.into()).unwrap();
    assert_eq!(joined.account, [session.0]);
    let told = match world.director.plant {
        Some(Plant::ReusedId) => ClientId(0),
        _ => id,
    };
    (world.identities).give(told, session, &mut world.director.findings);
    world.present.insert(session, (id, ObjectId::NULL));
    play::seat(cx, session);
}

fn describe(world: &World, object: ObjectId, description: Description<'_>) {
    if let Some((pellet, (_, owner), _)) = world.saved.pellets.get(&object) {
        description.ghost(pellet).owner(*owner).private();
        return;
    }
    let Some(thing) = (world.saved.things.get(&object)).or(world.leftovers.get(&object)) else {
        return;
    };
    let (mut seals, plant) = (thing.seals, world.director.plant);
    if plant == Some(Plant::PublicSecret) {
        seals[SPOT] = seals[SECRET];
    }
    let placement = match thing.class {
        Class::Body => {
            let mut body = Body::of(seals);
            if plant == Some(Plant::OutOfRange) {
                body.height = 2.0;
            }
            description.ghost(&body)
        }
        Class::Flag => description.ghost(&Flag {
            birth: seals[BIRTH],
            health: seals[HEALTH],
        }),
        Class::Hidden => return,
    };
    let mut placement = (placement.owner(thing.owner.map(|(_, id)| id)))
        .label(thing.label)
        .priority(thing.priority);
    if let Some(position) = thing
        .position
        .filter(|_| plant != Some(Plant::ForgottenPosition))
    {
        placement = placement.at(position);
    }
    if let ScopeRule::Groups = world.director.ledger.rule {
        placement = match thing.label {
            PARTY => placement.shown_to(group(PARTY)),
            INSTANCE if plant != Some(Plant::ForgottenInstance) => {
                placement.confined_to(group(INSTANCE))
            }
            _ => placement,
        };
    }
    if thing.is_private && plant != Some(Plant::ForgottenPrivacy) {
        placement.private();
    }
}

fn run_players(cx: &mut Context<'_, World>) {
    let tick = cx.tick();
    let is_spent = |fired: Tick| fired.0 + PELLET_TICKS < tick.0;
    let pellets = cx.world.saved.pellets.iter();
    let spent = pellets.filter_map(|(&object, &(.., fired))| is_spent(fired).then_some(object));
    for object in Vec::from_iter(spent) {
        cx.destroy_object(object);
        cx.world.saved.pellets.remove(&object);
    }
    let (world, mut kernel) = cx.split();
    let Saved {
        players, pellets, ..
    } = &mut world.saved;
    let mut aims = AIMS;
    if world.director.plant == Some(Plant::SwappedPellets) {
        aims.reverse();
    }
    for (session, player) in players
        .iter_mut()
        .filter(|(it, _)| world.present.contains_key(it))
    {
        let desync = player.authority.run(&mut player.runner, |runner, next| {
            if let (true, Some(MoveNumber(cause))) = (player::run(runner, next), next.number) {
                for (nth, aim) in (0..).zip(aims) {
                    let object = kernel.create_object().unwrap();
                    pellets.insert(
                        object,
                        (Pellet { cause, nth, aim }, (*session, player.id), tick),
                    );
                }
            }
        });
        if let Some(desync) = desync {
            (world.director.findings).add(Check::NoDesync, format!("{session:?}: {desync}"));
        }
        let confirmation = player.authority.confirmation(tick, &player.runner);
        assert!(kernel.send(player.id, confirmation).is_ok());
    }
}
