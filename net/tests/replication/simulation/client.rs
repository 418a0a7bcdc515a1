//! A client that predicts its own moves and shots, interpolates the ghosts, and sends RPCs and a ghost of its own.

use std::time::Duration;

use tickwright::{DirtyMask, Kernel, ObjectId, Receiver, Rng};
use tickwright_net::*;

use super::checks::{Check, Findings, Ghosts, Picture, Prediction, Rpcs};
use super::ledger::{Sealed, SentRpc};
use super::messages::{Flag, Heard, listen, send_rpc};
use super::node;
use super::plants::{Plant, Tampering};
use super::play::any_rpc;
use super::player::{Pellet, Runner};
use super::rules::Session;
use super::server::Director;
use crate::wire::Wire;

#[derive(Default)]
pub struct World {
    pub flag: Option<(ObjectId, Flag)>,
    heard: Vec<Heard>,
    confirmations: Vec<Confirmation<Runner>>,
    pellets: Vec<(ObjectId, Pellet)>,
}

/// An event that the schema lacks.
#[derive(tickwright::Event, Clone, serde::Serialize, serde::Deserialize)]
#[event(name = "stray", codec)]
struct Stray;

pub struct Client {
    pub session: Session,
    /// What the server's transport calls it.
    pub peer: PeerId,
    pub kernel: Kernel<World>,
    pub world: World,
    endpoint: Endpoint,
    pub wire: Wire,
    next_step: Duration,
    pub is_established: bool,
    /// Its link has been severed, and it has yet to resume.
    pub is_interrupted: bool,
    /// It has been told to go, or has a reason to be refused.
    pub may_end: bool,
    pub has_ended: bool,
    /// It has made a mistake that it has yet to be told of.
    pub awaits_fault: bool,
    pub ghosts: Ghosts,
    pub rpcs: Rpcs,
    pub picture: Picture,
    pub prediction: Prediction,
    tampering: Tampering,
}

impl Client {
    pub fn dial(
        (session, peer): (Session, PeerId),
        hertz: u32,
        server: &MemoryAddress,
        now: Duration,
        director: &mut Director,
    ) -> Self {
        let mut kernel = node::kernel::<World>(hertz);
        let builder = node::endpoint().token([session.0]);
        let endpoint = builder.client_with_ghosts(&mut kernel, |world, object, description| {
            if let Some((_, flag)) = world.flag.as_ref().filter(|(own, _)| *own == object) {
                description.ghost(flag);
            }
        });
        listen(&mut kernel, |world, _, heard| world.heard.push(heard));
        kernel.on(|cx, it: &Confirmation<Runner>| cx.world.confirmations.push(it.clone()));
        kernel.on(|cx, it: &GhostCreated<Pellet>| cx.world.pellets.push((it.object, it.state)));
        if director.plant == Some(Plant::SwallowedError) {
            kernel.on(|_, _: &NetError| {});
        }
        let mut wire = Wire::new(director.rng.next_u64());
        wire.inner.inner_mut().connect(server);
        director.ledger.open(session);
        Self {
            session,
            peer,
            kernel,
            world: World::default(),
            endpoint: endpoint.unwrap(),
            wire,
            next_step: now,
            is_established: false,
            is_interrupted: false,
            may_end: hertz != node::HERTZ,
            has_ended: false,
            awaits_fault: false,
            ghosts: Ghosts::new(session),
            rpcs: Rpcs::new(session),
            picture: Picture::new(director.plant),
            prediction: Prediction::new(director.plant),
            tampering: Tampering::new(director.plant),
        }
    }

    /// Runs the steps that are due, at the pace that its predictor asks for.
    pub fn run(&mut self, now: Duration, director: &mut Director) {
        self.endpoint.update(&mut self.wire, now).unwrap();
        while self.next_step <= now && !self.has_ended {
            let period = self.kernel.period();
            self.next_step += period.mul_f32(self.prediction.predictor.period_factor());
            if self.is_established {
                self.act(now, director);
            }
            for fault in self.kernel.step(&mut self.world, period).faults {
                match fault.message.contains("stray") {
                    true => self.awaits_fault = false,
                    false => director.findings.add(Check::NoFault, fault.to_string()),
                }
            }
            self.take_in(now, director);
        }
        self.endpoint.update(&mut self.wire, now).unwrap();
    }

    /// Sends what the schema lacks, though it does not listen to errors.
    pub fn make_a_mistake(&mut self) {
        self.awaits_fault = self.kernel.send(Receiver::Server, Stray).is_ok();
    }

    fn act(&mut self, now: Duration, director: &mut Director) {
        let view = self.picture.draw(now, &mut director.findings);
        self.prediction
            .make_move(view, director.is_stormy, &mut director.rng);
        for moves in self.prediction.predictor.moves() {
            assert!(self.kernel.send(Receiver::Server, moves).is_ok());
        }
        if director.is_stormy && director.rng.chance(0.15) {
            self.send_an_rpc(director);
        }
        if director.is_stormy && director.rng.chance(0.1) {
            self.change_flag(director);
        }
    }

    fn send_an_rpc(&mut self, director: &mut Director) {
        let is_forged = director.plant == Some(Plant::ForgedRpc);
        let target = self.any_ghost(!is_forged, &mut director.rng);
        let (manner, padding_bytes) = any_rpc(&mut director.rng, target);
        let (step, session) = (director.ledger.step, self.session);
        let seal = (director.ledger).seal(Sealed::Rpc(SentRpc {
            step,
            session,
            is_to_server: true,
            manner,
            target,
        }));
        let target = target.filter(|_| !is_forged);
        if !send_rpc!(
            self.kernel,
            Receiver::Server,
            manner,
            seal,
            target,
            padding_bytes
        ) {
            director.ledger.withdraw(seal);
        }
    }

    fn any_ghost(&self, is_owned: bool, rng: &mut Rng) -> Option<ObjectId> {
        let mut ghosts = self
            .ghosts
            .held()
            .filter(|sight| sight.is_owned == is_owned);
        ghosts.nth(rng.below(6) as usize).map(|sight| sight.object)
    }

    fn change_flag(&mut self, director: &mut Director) {
        let seal = director.ledger.seal_value();
        match &mut self.world.flag {
            &mut Some((object, _)) if director.rng.chance(0.2) => {
                self.kernel.destroy_object(&self.world, object);
                self.world.flag = None;
            }
            Some((object, flag)) => {
                flag.health = seal;
                self.kernel.mark_dirty(*object, DirtyMask::ALL);
            }
            None => {
                let flag = Flag {
                    birth: seal,
                    health: seal,
                };
                self.world.flag = Some((self.kernel.create_object().unwrap(), flag));
            }
        }
    }

    /// Checks what the listeners have heard in a step.
    fn take_in(&mut self, now: Duration, director: &mut Director) {
        let Director {
            ledger, findings, ..
        } = director;
        let mut batch = std::mem::take(&mut self.world.heard);
        self.tampering.spoil(&mut batch);
        let is_closing = matches!(batch.last(), Some(Heard::Closed(_)));
        for heard in batch {
            match heard {
                Heard::Established => self.is_established = true,
                Heard::Resumed => self.is_interrupted = false,
                Heard::Closed(ending) => self.end(&ending, findings),
                Heard::Ghost(news, sight) => {
                    self.picture.hear(news, &sight, now);
                    self.ghosts.hear(news, sight, is_closing, ledger, findings);
                }
                Heard::Rpc(seal) => {
                    self.rpcs.hear(seal, false, ledger, findings);
                    self.ghosts.hear_rpc(seal, ledger, findings);
                }
            }
        }
        for confirmation in self.world.confirmations.drain(..) {
            self.picture.hear_confirmation(&confirmation, now);
            self.prediction.confirm(&confirmation);
        }
        (self.prediction).match_pellets(self.world.pellets.drain(..), findings);
    }

    fn end(&mut self, ending: &Ending, findings: &mut Findings) {
        let is_good = matches!(
            ending,
            Ending::ByPeer(_) | Ending::ByThisSide(_) | Ending::Mismatch(_) | Ending::Refused(_)
        );
        if !(is_good && self.may_end) {
            findings.add(
                Check::StaysConnected,
                format!("{:?} has ended: {ending}", self.session),
            );
        }
        if let Some(sight) = self.ghosts.held().next() {
            findings.add(
                Check::Lifetime,
                format!("{sight:?} outlasts its connection"),
            );
        }
        self.has_ended = true;
    }
}
