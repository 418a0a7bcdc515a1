//! A step whose one module spends about 50 ns on each of 100,000 tracked objects.

use std::sync::Arc;

use tickwright::{Kernel, ParallelConfig, Rng, Tracked};

use super::dirty::create_objects;
use super::rollback::{Body, checksum};
use crate::contest::{Contender, Round, Scale, timed};

const THREADS: usize = 2;
/// Each waits for the one before.
const ROUNDS_OF_WORK: usize = 20;

type Bodies = Tracked<Body>;

#[inline(always)]
fn think(body: &mut Body) {
    (0..ROUNDS_OF_WORK).for_each(|_| body[0] = Rng::new(body[0] ^ body[2]).next_u64());
}

pub fn contenders(scale: Scale) -> Vec<Contender> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(THREADS).build();
    let config = ParallelConfig::new("thinking").pool(Arc::new(pool.expect("two threads")));
    vec![
        contender("tickwright", scale, |kernel| {
            kernel.add_parallel_module(
                config,
                |bodies| (bodies, &()),
                |_, mut body| think(&mut body),
            )
        }),
        contender("serial", scale, |kernel| {
            kernel.add_module("thinking", |cx| {
                cx.world.iter_mut().for_each(|(_, body)| think(body))
            })
        }),
    ]
}

fn contender(
    name: &'static str,
    scale: Scale,
    add_module: impl FnOnce(&mut Kernel<Bodies>) -> Result<(), tickwright::Error>,
) -> Contender {
    let mut kernel = super::kernel();
    (kernel.add_tracked("bodies", |bodies| bodies, |bodies| bodies))
        .and_then(|()| add_module(&mut kernel))
        .expect("the first of each");
    let objects = create_objects(&mut kernel, scale.pick(100_000, 2000));
    let mut bodies = Bodies::from_iter(
        objects
            .into_iter()
            .zip(0..)
            .map(|(object, seed)| (object, [seed; 4])),
    );
    Contender::new(name, move |_| {
        let steps = scale.pick(20, 2);
        let time = timed(|| (0..steps).for_each(|_| _ = kernel.step(&mut bodies, kernel.period())));
        Round::micros_each(
            time,
            steps,
            checksum(bodies.iter().map(|(_, body)| body), 0),
        )
    })
}
