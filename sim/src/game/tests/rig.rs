//! A match whose players predict, over a perfect link with no delay.

use tickwright::{FaultPolicy, Outbox};
use tickwright_net::{Confirmation, Moment, Predictor, SendRate};

use super::*;
use crate::workers::WorkerFactory;
use crate::world::mind::Mind;

pub const HALL: [&str; 4] = [
    "########################################",
    "#......................................#",
    "#.S....................................#",
    "########################################",
];
pub const FIRST: ClientId = ClientId(0);
pub const SECOND: ClientId = ClientId(1);

pub struct Match {
    pub kernel: Kernel<World>,
    pub world: World,
    outbox: Outbox,
    /// Of the first player. The others make idle moves.
    pub predictor: Predictor<Avatar>,
    /// How far in the past that player sees the others.
    pub lag: Ticks,
    /// What has left for the clients, but for confirmations.
    pub sent: Vec<(String, Receiver)>,
    /// The last that everybody was given.
    pub send_rate: Option<SendRate>,
    pub said: Vec<announcements::Said>,
}

impl Match {
    pub fn new(rows: &[&str], players: u64, fixed_bots: Option<u32>, props: u32) -> Self {
        Self::on(Map::drawn(rows), players, fixed_bots, props)
    }

    pub fn on(map: Map, players: u64, fixed_bots: Option<u32>, props: u32) -> Self {
        let mut kernel = Kernel::builder()
            .fault_policy(FaultPolicy::Halt)
            .build()
            .unwrap();
        let (rate, outbox) = (Rate { hertz: 60 }, kernel.open_outbox("out").unwrap());
        let mut workers = WorkerFactory {
            rate,
            variables: declare(&mut kernel).unwrap(),
            pool: rayon::ThreadPoolBuilder::new()
                .num_threads(1)
                .build()
                .unwrap()
                .into(),
            lane_bytes: 64 << 10,
            cache: None,
            map_to_prepare: None,
            is_lockstep: true,
            tasks: None,
        };
        workers.add_ai(&mut kernel).unwrap();
        workers.add_physics(&mut kernel).unwrap();
        let setup = Setup {
            rate,
            fixed_bots,
            props,
            free_for_all: false,
        };
        let world = install(&mut kernel, map.into(), setup, workers.variables).unwrap();
        (0..players).for_each(|peer| kernel.publish(Joined(ClientId(peer))).unwrap());
        let (predictor, lag, sent, send_rate, said) = Default::default();
        let mut started = Self {
            kernel,
            world,
            outbox,
            predictor,
            lag,
            sent,
            send_rate,
            said,
        };
        started.run(1);
        started
    }

    /// Two players who stand ten blocks apart.
    pub fn duel() -> Self {
        let mut duel = Self::new(&HALL, 2, Some(0), 0);
        duel.edit(duel.id(SECOND)).motion.position.x += 10.0;
        duel.hold(Input::default(), 60);
        duel
    }

    pub fn run(&mut self, steps: u32) {
        for _ in 0..steps {
            assert_eq!(
                self.kernel
                    .step(&mut self.world, self.kernel.period())
                    .faults,
                []
            );
            let World {
                terrain,
                rules,
                setup,
                ..
            } = &self.world;
            self.outbox.drain(
                |receiver, event| match event.get::<Confirmation<Avatar>>() {
                    Some(confirmation) if receiver.includes(FIRST) => {
                        self.predictor.confirm(confirmation, |avatar, next| {
                            _ = avatar.step(next.input, &terrain.solids, rules, setup.rate)
                        });
                    }
                    Some(_) => {}
                    None => {
                        self.sent.push((event.to_string(), receiver.clone()));
                        self.said.extend(event.get().cloned());
                        if *receiver == Receiver::Everyone {
                            self.send_rate = event.get().copied().or(self.send_rate);
                        }
                    }
                },
            );
        }
    }

    pub fn id(&self, peer: ClientId) -> ObjectId {
        self.world.players[&peer].body
    }

    pub fn player(&self, peer: ClientId) -> Body {
        self.world.bodies[self.id(peer)]
    }

    pub fn all(&self, kind: Kind) -> Vec<Body> {
        Vec::from_iter(
            self.world
                .bodies
                .iter()
                .map(|(_, &body)| body)
                .filter(|body| body.kind == kind),
        )
    }

    pub fn edit(&mut self, id: ObjectId) -> &mut Body {
        &mut self.world.bodies[id]
    }

    pub fn mind(&mut self, bot: ObjectId) -> &mut Mind {
        self.kernel.mark_dirty(bot, DirtyMask::ALL);
        self.world.minds.get_mut(bot)
    }

    /// The first player's next move arrives.
    pub fn play(&mut self, input: Input) {
        let (
            World {
                terrain,
                rules,
                setup,
                ..
            },
            view,
        ) = (
            &self.world,
            Moment::from(self.kernel.tick()) + Ticks(1) - self.lag,
        );
        self.predictor
            .apply(input, view, |avatar, next| {
                avatar.step(next.input, &terrain.solids, rules, setup.rate)
            })
            .unwrap();
        self.predictor
            .moves()
            .for_each(|moves| self.kernel.publish(Received::from(FIRST, moves)).unwrap());
    }

    /// The first player makes the same move for some steps.
    pub fn hold(&mut self, input: Input, steps: u32) {
        for _ in 0..steps {
            self.play(input);
            self.run(1);
        }
    }

    /// The first player pulls the trigger once, and the shot has time to land.
    pub fn shoot(&mut self, aim: Vec2) {
        self.hold(Input::new(Heading::Still, false, Some(aim)), 1);
        self.hold(Input::default(), 29);
    }
}
