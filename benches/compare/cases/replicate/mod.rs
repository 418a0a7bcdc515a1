//! A server's work to bring 64 clients up to date, each with 500 objects of which a fifth move each tick.

pub mod deltas;
pub mod moving;
pub mod parties;
pub mod quic;
pub mod rpc;

use std::time::Duration;

use tickwright::{ClientId, ObjectId, Rng, Side};
use tickwright_net::{Direction, Endpoint, Focus, Ghost, MemoryTransport, Schema, SendRate};

use crate::contest::{Contender, Round, Scale, timed};
use parties::{Party, link_to};

/// Long enough for each packet to be acknowledged by itself, as the peer's are.
const TICK: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    /// Each client sees its own 500 of 10,000.
    Scoped,
    /// All see all of 500.
    All,
    /// `Scoped`, in bytes for each update.
    Bytes,
}

pub trait Replicator: 'static {
    /// Each object starts at the origin, and has a bit for each client that sees it.
    fn start(viewers: &[u64], clients: usize) -> Self;

    /// Takes the acknowledgements, moves the objects with these numbers, and builds all the packets.
    fn serve(&mut self, moves: &[(u32, [f32; 2])]);

    /// Lets the clients decode and acknowledge. Returns how many bytes they got.
    fn deliver(&mut self) -> u64;

    /// Where one client has its objects.
    fn positions(&mut self, client: usize) -> Vec<[f32; 2]>;
}

pub fn contenders(case: Case, scale: Scale) -> Vec<Contender> {
    vec![
        contender::<Ours>("tickwright", case, scale),
        #[cfg(feature = "peers")]
        contender::<crate::frameworks::replicate::Replicon>("bevy-replicon", case, scale),
    ]
}

/// So many different numbers below `len`, in random order.
fn sample(len: usize, count: usize, rng: &mut Rng) -> Vec<u32> {
    let mut numbers = Vec::from_iter(0..len as u32);
    (0..count)
        .for_each(|place| numbers.swap(place, place + rng.below((len - place) as u32) as usize));
    numbers[..count].to_vec()
}

fn contender<R: Replicator>(name: &'static str, case: Case, scale: Scale) -> Contender {
    let (clients, seen, mut rng) = (scale.pick(64, 4), scale.pick(500, 50), Rng::new(6));
    let mut viewers = vec![0_u64; if case == Case::All { seen } else { 20 * seen }];
    for client in 0..clients {
        (sample(viewers.len(), seen, &mut rng).into_iter())
            .for_each(|object| viewers[object as usize] |= 1 << client);
    }
    let mut replicator = R::start(&viewers, clients);
    Contender::new(name, move |_| {
        let (ticks, mut time, mut bytes, mut updates, mut checksum) =
            (scale.pick(32, 3), Duration::ZERO, 0, 0, 0_u64);
        for tick in 0..ticks {
            let moving = sample(viewers.len(), viewers.len() / 5, &mut rng).into_iter();
            let moves = Vec::from_iter(
                moving.map(|object| (object, [(); 2].map(|()| rng.between(-1e3..1e3)))),
            );
            updates += moves
                .iter()
                .map(|&(object, _)| viewers[object as usize].count_ones())
                .sum::<u32>();
            time += timed(|| replicator.serve(&moves));
            bytes += replicator.deliver();
            // One client after each tick, to show that nothing is put off, and all after the last.
            for client in
                (0..clients).filter(|&client| tick == ticks - 1 || client == tick % clients)
            {
                let hash = |[x, y]: [f32; 2]| {
                    (u64::from(x.to_bits()) << 32 | u64::from(y.to_bits() + 1))
                        .wrapping_mul(2 * client as u64 + 1)
                };
                checksum = replicator
                    .positions(client)
                    .into_iter()
                    .map(hash)
                    .fold(checksum, u64::wrapping_add);
            }
        }
        match case {
            Case::Bytes => Round {
                samples: vec![bytes as f64 / f64::from(updates)],
                checksum,
            },
            _ => Round::micros_each(time, ticks, checksum),
        }
    })
}

#[derive(Ghost, Clone, Copy, Default)]
#[ghost(name = "mover")]
pub struct Mover {
    position: [f32; 2],
}

struct Ours {
    /// Each mover with its viewers.
    server: Party<Vec<(Mover, u64)>>,
    objects: Vec<ObjectId>,
    clients: Vec<Party<()>>,
    now: Duration,
    bytes_received: u64,
}

impl Replicator for Ours {
    fn start(viewers: &[u64], clients: usize) -> Self {
        let builder = || {
            Endpoint::builder(Schema::new().ghost::<Mover>(Direction::ToClients))
                .send_rate(SendRate::UNLIMITED)
        };
        let mut server = Party::server(
            builder().scope_rule(|sighting| sighting.label & sighting.viewer_label != 0),
            Vec::from_iter(viewers.iter().map(|&viewers| (Mover::default(), viewers))),
            MemoryTransport::new(),
            |movers, object, description| {
                let (mover, viewers) = &movers[object.index()];
                description.ghost(mover).label(*viewers);
            },
        );
        let mut ours = Self {
            objects: super::dirty::create_objects(&mut server.kernel, viewers.len()),
            clients: (0..clients)
                .map(|_| Party::client(builder(), (), link_to(&server.transport)))
                .collect(),
            server,
            now: Duration::ZERO,
            bytes_received: 0,
        };
        for _ in 0..4 {
            ours.serve(&[]);
            ours.deliver();
            for client in 0..clients as u64 {
                // It fails until the client has joined.
                let _ = ours
                    .server
                    .endpoint
                    .send(ClientId(client), &Focus::everywhere().label(1 << client));
            }
        }
        ours
    }

    fn serve(&mut self, moves: &[(u32, [f32; 2])]) {
        let server = &mut self.server;
        for &(number, position) in moves {
            server.world[number as usize].0.position = position;
            (server.kernel).mark_dirty(self.objects[number as usize], Mover::POSITION_MASK);
        }
        server.step();
        self.now += TICK;
        server.update(self.now);
    }

    fn deliver(&mut self) -> u64 {
        let before = std::mem::take(&mut self.bytes_received);
        for client in &mut self.clients {
            client.update(self.now);
            client.update(self.now + TICK * 3 / 4);
            client.step();
            self.bytes_received += client.bytes_received();
        }
        self.bytes_received - before
    }

    fn positions(&mut self, client: usize) -> Vec<[f32; 2]> {
        self.clients[client]
            .endpoint
            .ghosts::<Mover>(Side::Server)
            .map(|(_, mover)| mover.position)
            .collect()
    }
}
