//! Objects that wander on a plane at 60 Hz, and clients whose focuses each follow one of them.

use std::time::Duration;

use tickwright::{ClientId, DirtyMask, ObjectId, Rng, Side};
use tickwright_net::{
    Direction, Each, Endpoint, Focus, Ghost, GhostUpdated, MemoryTransport, Quantised, Schema,
    SendRate, Transport,
};

use super::parties::{Party, link_to};
use super::{Mover, sample};
use crate::contest::{Contender, Round, Scale, timed};

pub const TICK: Duration = Duration::from_nanos(16_666_667);
/// With this many objects on a square unit, a reach of 104 has about 500 in scope.
const DENSITY: f32 = 0.01;
/// In units a tick, on average.
const SPEED: f32 = 0.1;

#[derive(Clone, Copy)]
pub struct Scene {
    pub objects: usize,
    pub clients: usize,
    pub reach: f32,
    /// One in so many objects moves in a tick, besides those that the clients follow.
    pub one_in: usize,
    pub rate: SendRate,
}

impl Scene {
    pub fn moving(scale: Scale) -> Self {
        Self {
            objects: scale.pick(10_000, 400),
            clients: scale.pick(64, 3),
            reach: scale.pick(104.0, 32.0),
            one_in: 5,
            rate: SendRate::default(),
        }
    }

    pub fn thousand(scale: Scale) -> Self {
        Self {
            objects: scale.pick(100_000, 400),
            clients: scale.pick(1000, 5),
            ..Self::moving(scale)
        }
    }

    pub fn all_moving(rate: SendRate, scale: Scale) -> Self {
        Self {
            one_in: 1,
            rate,
            ..Self::moving(scale)
        }
    }

    /// About 3,000 in each scope.
    pub fn crowd(scale: Scale) -> Self {
        Self {
            reach: scale.pick(320.0, 64.0),
            ..Self::all_moving(SendRate::default(), scale)
        }
    }

    fn side(self) -> f32 {
        (self.objects as f32 / DENSITY).sqrt()
    }
}

/// A ghost that is a position and no more.
pub trait Dot: Ghost + From<[f32; 2]> + Into<[f32; 2]> + Copy {}

impl<G: Ghost + From<[f32; 2]> + Into<[f32; 2]> + Copy> Dot for G {}

#[derive(Ghost, Clone, Copy, Default)]
#[ghost(name = "quantised")]
pub struct QuantisedMover(#[ghost(with = Each(Quantised::new(0.0, 4096.0, 1.0 / 64.0)))] [f32; 2]);

macro_rules! positions {
    ($($type:ident $field:tt)*) => {$(
        impl From<[f32; 2]> for $type {
            fn from(position: [f32; 2]) -> Self {
                Self { $field: position }
            }
        }

        impl From<$type> for [f32; 2] {
            fn from(ghost: $type) -> Self {
                ghost.$field
            }
        }
    )*};
}

positions!(Mover position QuantisedMover 0);

/// Where the objects go. The first are those that the clients follow.
pub struct Wandering {
    scene: Scene,
    pub positions: Vec<[f32; 2]>,
    strides: Vec<[f32; 2]>,
    rng: Rng,
}

impl Wandering {
    pub fn new(scene: Scene) -> Self {
        let mut rng = Rng::new(25);
        let mut pairs = |range: std::ops::Range<f32>| {
            Vec::from_iter((0..scene.objects).map(|_| [(); 2].map(|()| rng.between(range.clone()))))
        };
        Self {
            scene,
            positions: pairs(0.0..scene.side()),
            strides: pairs(-1.3 * SPEED..1.3 * SPEED),
            rng,
        }
    }

    pub fn moves(&mut self) -> Vec<(u32, [f32; 2])> {
        let (scene, side) = (self.scene, self.scene.side());
        let others = scene.objects - scene.clients;
        let others = sample(others, others / scene.one_in, &mut self.rng).into_iter();
        let followed = (0..scene.clients).map(|number| (number, 1));
        let others = others.map(|number| (scene.clients + number as usize, scene.one_in));
        Vec::from_iter(followed.chain(others).map(|(number, ticks)| {
            let position = &mut self.positions[number];
            for (units, stride) in position.iter_mut().zip(&mut self.strides[number]) {
                if !(0.0..side).contains(&(*units + *stride * ticks as f32)) {
                    *stride = -*stride;
                }
                *units += *stride * ticks as f32;
            }
            (number as u32, *position)
        }))
    }
}

/// What a client's listener keeps.
#[derive(Default)]
struct Heard {
    updates: usize,
    sum: f32,
}

pub struct Ours<G, T> {
    wandering: Wandering,
    server: Party<Vec<G>, T>,
    objects: Vec<ObjectId>,
    clients: Vec<Party<Heard, T>>,
    now: Duration,
}

impl<G: Dot, T: Transport + 'static> Ours<G, T> {
    pub fn start(scene: Scene, port: T, link_to: impl Fn(&T) -> T) -> Self {
        let builder = || Endpoint::builder(Schema::new().ghost::<G>(Direction::ToClients));
        let wandering = Wandering::new(scene);
        let mut server = Party::server(
            builder().send_rate(scene.rate),
            Vec::from_iter(wandering.positions.iter().map(|&at| G::from(at))),
            port,
            |dots, object, description| {
                let dot = &dots[object.index()];
                description.ghost(dot).at(Into::<[f32; 2]>::into(*dot));
            },
        );
        let client = |_| {
            let mut client = Party::client(builder(), Heard::default(), link_to(&server.transport));
            client.kernel.on(|cx, ghost: &GhostUpdated<G>| {
                cx.world.updates += 1;
                cx.world.sum += ghost.state.into()[0];
            });
            client
        };
        let mut ours = Self {
            clients: (0..scene.clients).map(client).collect(),
            objects: (0..scene.objects)
                .map(|_| server.kernel.create_object().expect("room"))
                .collect(),
            wandering,
            server,
            now: Duration::ZERO,
        };
        while ours.server.endpoint.peers().count() < scene.clients {
            assert!(ours.now.as_secs() < 10, "a client has not joined");
            ours.tick(&[]);
        }
        ours.settle();
        for (client, &object) in (0..scene.clients as u64).zip(&ours.objects) {
            let focus = Focus::on(object, [scene.reach; 2]);
            (ours.server.endpoint.send(ClientId(client), &focus)).expect("it has joined");
        }
        ours.settle();
        ours
    }

    /// Returns the server's time, and the clients'.
    fn tick(&mut self, moves: &[(u32, [f32; 2])]) -> [Duration; 2] {
        self.now += TICK;
        let serving = timed(|| {
            for &(number, position) in moves {
                self.server.world[number as usize] = position.into();
                (self.server.kernel).mark_dirty(self.objects[number as usize], DirtyMask(1));
            }
            self.server.step();
            self.server.update(self.now);
        });
        let hearing = timed(|| {
            for client in &mut self.clients {
                client.update(self.now);
                client.step();
            }
        });
        [serving, hearing]
    }

    /// Nothing moves until the clients have all that a short budget has held back.
    fn settle(&mut self) {
        let mut calm_ticks = 0;
        while calm_ticks < 4 {
            self.tick(&[]);
            let endpoint = &self.server.endpoint;
            let mut stats = endpoint.peers().filter_map(|peer| endpoint.stats(peer));
            calm_ticks += u32::from(stats.all(|stats| stats.ghosts_pending == 0));
        }
    }

    /// Of what each client has within its reach, all of which it must have.
    fn checksum(&self) -> u64 {
        let (reach, positions) = (self.wandering.scene.reach, &self.wandering.positions);
        let seen = self.clients.iter().zip(positions).map(|(client, centre)| {
            let is_near =
                |at: &[f32; 2]| (0..2).all(|axis| (at[axis] - centre[axis]).abs() < reach);
            let ghosts = client.endpoint.ghosts::<G>(Side::Server);
            let near = ghosts.filter(|(object, _)| is_near(&positions[object.index()]));
            let mut count = 0;
            let sum = near.fold(0, |sum, (object, &ghost)| {
                let ([x, y], truth) = (ghost.into(), positions[object.index()]);
                assert!((x - truth[0]).abs().max((y - truth[1]).abs()) < 0.01);
                count += 1;
                sum + u64::from(x.to_bits() ^ y.to_bits())
            });
            assert_eq!(count, positions.iter().filter(|at| is_near(at)).count());
            sum
        });
        seen.take(64).fold(0, u64::wrapping_add)
    }
}

#[derive(Clone, Copy)]
pub enum Measure {
    ServersTick,
    ServersTickForAClient,
    ClientsUpdate,
}

pub fn contender<G: Dot>(
    name: &'static str,
    scene: Scene,
    measure: Measure,
    scale: Scale,
) -> Contender {
    let ours = Ours::<G, _>::start(scene, MemoryTransport::new(), link_to);
    measuring(name, ours, measure, scale)
}

pub fn measuring<G: Dot, T: Transport + 'static>(
    name: &'static str,
    mut ours: Ours<G, T>,
    measure: Measure,
    scale: Scale,
) -> Contender {
    Contender::new(name, move |_| {
        let (ticks, mut times) = (scale.pick(48, 3), [Duration::ZERO; 2]);
        for tick in -scale.pick(16, 0)..ticks {
            if tick == 0 {
                times = [Duration::ZERO; 2];
                (ours.clients.iter_mut()).for_each(|client| client.world.updates = 0);
            }
            let moves = ours.wandering.moves();
            (times.iter_mut().zip(ours.tick(&moves))).for_each(|(sum, time)| *sum += time);
        }
        let updates = ours.clients.iter().map(|client| client.world.updates).sum();
        ours.settle();
        match measure {
            Measure::ServersTick => Round::micros_each(times[0], ticks as usize, ours.checksum()),
            Measure::ServersTickForAClient => {
                let count = ticks as usize * ours.clients.len();
                Round::micros_each(times[0], count, ours.checksum())
            }
            Measure::ClientsUpdate => Round::nanos_each(times[1], updates, ours.checksum()),
        }
    })
}

pub fn alone<G: Dot>(scene: Scene, measure: Measure, scale: Scale) -> Vec<Contender> {
    vec![contender::<G>("tickwright", scene, measure, scale)]
}

/// Sending less should not cost more.
pub fn under_a_budget(scale: Scale) -> Vec<Contender> {
    let rates = [
        ("tickwright", SendRate::new(128, 16 << 10)),
        ("unlimited", SendRate::UNLIMITED),
    ];
    Vec::from(rates.map(|(name, rate)| {
        let scene = Scene::all_moving(rate, scale);
        contender::<Mover>(name, scene, Measure::ServersTick, scale)
    }))
}
