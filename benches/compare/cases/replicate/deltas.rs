//! The bytes of an update, headers included: 500 walkers in three dimensions at 30 Hz, who turn once a second on
//! average, over a link with a round trip of 100 ms that loses 2% each way.

use std::f32::consts::TAU;
use std::time::Duration;

use tickwright::{DirtyMask, Rng, Side};
use tickwright_net::{
    BitReader, BitWriter, Conditioned, Direction, Each, Endpoint, Ghost, GhostUpdated,
    LinkConditions, Malformed, MemoryTransport, Pack, Quantised, Schema,
};

use super::parties::{Party, link_to};
use crate::contest::{Contender, Round, Scale};

const HERTZ: u32 = 30;
/// How often the endpoints' threads would look at their transports in a tick.
const UPDATES_PER_TICK: u32 = 8;

#[derive(Ghost, Clone, Copy, Default)]
#[ghost(name = "walker")]
struct Walker(#[ghost(with = Each(Quantised::new(-4096.0, 4096.0, 1.0 / 64.0)))] [f32; 3]);

/// The same 20 bits, written so that the library does not know them for a number.
#[derive(Clone, Copy, Default)]
struct Opaque(f32);

impl Pack for Opaque {
    fn pack(&self, writer: &mut BitWriter) {
        writer.write_bits(((f64::from(self.0) + 4096.0) * 64.0 + 0.5) as u64, 20);
    }

    fn unpack(reader: &mut BitReader<'_>) -> Result<Self, Malformed> {
        Ok(Self(reader.read_bits(20)? as f32 / 64.0 - 4096.0))
    }

    fn describe() -> String {
        "20 bits".to_owned()
    }
}

#[derive(Ghost, Clone, Copy, Default)]
#[ghost(name = "absolute")]
struct Absolute([Opaque; 3]);

pub fn contenders(scale: Scale) -> Vec<Contender> {
    vec![
        contender("tickwright", Walker, |walker| walker.0, scale),
        contender(
            "absolute",
            |at| Absolute(at.map(Opaque)),
            |walker| walker.0.map(|units| units.0),
            scale,
        ),
    ]
}

fn velocity(rng: &mut Rng) -> [f32; 3] {
    let (angle, speed) = (rng.between(0.0..TAU), rng.between(1.0..6.0));
    let climb = rng.between(-0.25..0.25);
    [speed * angle.cos(), speed * angle.sin(), climb]
}

fn contender<G: Ghost>(
    name: &'static str,
    ghost_at: fn([f32; 3]) -> G,
    position_of: fn(&G) -> [f32; 3],
    scale: Scale,
) -> Contender {
    let builder = || Endpoint::builder(Schema::new().ghost::<G>(Direction::ToClients));
    let conditions = (LinkConditions::default().latency(Duration::from_millis(50))).loss(0.02);
    let (mut rng, port) = (Rng::new(3), MemoryTransport::new());
    let link = Conditioned::new(link_to(&port), conditions, 1);
    let mut client = Party::client(builder(), 0_u32, link);
    client.kernel.on(|cx, _: &GhostUpdated<G>| *cx.world += 1);
    let walkers = Vec::from_iter((0..scale.pick(500, 20)).map(|_| {
        let [x, y] = [(); 2].map(|()| rng.between(0.0..1000.0));
        ([x, y, 0.0], velocity(&mut rng))
    }));
    let mut server = Party::server(
        builder(),
        walkers,
        Conditioned::new(port, conditions, 2),
        move |walkers, object, description| {
            description.ghost(&ghost_at(walkers[object.index()].0));
        },
    );
    let objects = (0..server.world.len()).map(|_| server.kernel.create_object().expect("room"));
    let (objects, mut now) = (Vec::from_iter(objects), Duration::ZERO);
    Contender::new(name, move |_| {
        let (before, walking_ticks) = (client.bytes_received(), scale.pick(300, 30));
        client.world = 0;
        // They stand still for the last second, so that all losses are repaired.
        for tick in 0..walking_ticks + HERTZ {
            let walkers = server.world.iter_mut().zip(&objects);
            for ((position, heading), &object) in walkers.filter(|_| tick < walking_ticks) {
                if rng.chance(1.0 / HERTZ as f32) {
                    *heading = velocity(&mut rng);
                }
                (0..3).for_each(|axis| position[axis] += heading[axis] / HERTZ as f32);
                server.kernel.mark_dirty(object, DirtyMask(1));
            }
            server.step();
            for _ in 0..UPDATES_PER_TICK {
                now += Duration::from_secs(1) / (HERTZ * UPDATES_PER_TICK);
                server.update(now);
                client.update(now);
            }
            client.step();
        }
        let seen = client.endpoint.ghosts::<G>(Side::Server);
        let seen = seen.flat_map(|(_, ghost)| position_of(ghost));
        Round {
            samples: vec![(client.bytes_received() - before) as f64 / f64::from(client.world)],
            checksum: seen.map(|units| u64::from(units.to_bits())).sum(),
        }
    })
}
