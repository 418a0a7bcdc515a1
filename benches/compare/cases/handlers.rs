//! Executing 256 tags in random order, with telemetry and a blackbox. Each tag has its own args, and
//! one of 16 handlers.

use seq_macro::seq;
use tickwright::{Call, Context, Handler, Lifecycle, Outcome, Rng, Row, Table, TagId};

use crate::contest::{Contender, Round, Scale, timed};
use crate::peers;

pub const TAGS: usize = 256;
pub const KINDS: usize = 16;
const EXECUTIONS: usize = 10_000;

pub fn name_of(tag: usize) -> String {
    format!("gameplay.effect.number_{tag}")
}

/// What the handler of each kind does with its args.
#[inline(always)]
pub fn work<const KIND: usize>(world: &mut u64, amount: u64) {
    *world = world.wrapping_add(amount.rotate_left(KIND as u32));
}

/// Executes the tags with these numbers, and returns the world, to which each success adds one too.
pub type Run = Box<dyn FnMut(&[u8]) -> u64>;

pub fn contenders(lifecycle: Lifecycle, scale: Scale) -> Vec<Contender> {
    vec![
        contender("tickwright", ours(lifecycle), scale),
        contender("hashmap", peers::handlers::hashmap(), scale),
        contender("interned", peers::handlers::interned(), scale),
    ]
}

fn contender(name: &'static str, mut run: Run, scale: Scale) -> Contender {
    let (mut rng, steps) = (Rng::new(11), scale.pick(100, 2));
    Contender::new(name, move |_| {
        let (order, mut checksum) = (
            Vec::from_iter((0..steps * EXECUTIONS).map(|_| rng.below(TAGS as u32) as u8)),
            0,
        );
        let time = timed(|| {
            order
                .chunks(EXECUTIONS)
                .for_each(|step| checksum = run(step))
        });
        Round::nanos_each(time, order.len(), checksum)
    })
}

#[derive(Default)]
struct World {
    sum: u64,
    order: Vec<u8>,
}

struct Effect<const KIND: usize>(u64);

impl<const KIND: usize> Handler<World> for Effect<KIND> {
    type State = ();

    fn run(&self, (): &mut (), cx: &mut Context<'_, World>, _: &Call<'_>) -> Outcome {
        work::<KIND>(&mut cx.world.sum, self.0);
        Outcome::SUCCESS
    }
}

fn ours(lifecycle: Lifecycle) -> Run {
    let (mut kernel, mut world) = (super::kernel::<World>(), World::default());
    seq!(KIND in 0..16 {
        let added = kernel.add_handler(&format!("effect_{}", KIND), |args| args.parse().map(Effect::<KIND>));
        added.expect("a new name");
    });
    let row = |tag| {
        Row::new(name_of(tag), format!("effect_{}", tag % KINDS))
            .args(tag.to_string())
            .lifecycle(lifecycle)
    };
    kernel
        .add_table(&Table::new("bench", (0..TAGS).map(row)))
        .expect("good rows");
    let tags: [TagId; TAGS] =
        std::array::from_fn(|tag| kernel.tag(&name_of(tag)).expect("a good name"));
    let module = kernel.add_module("bench", move |cx| {
        let order = std::mem::take(&mut cx.world.order);
        for &tag in &order {
            let outcome = cx.execute(tags[usize::from(tag)]);
            cx.world.sum += u64::from(outcome.is_success());
        }
        cx.world.order = order;
    });
    module.expect("the first module");
    Box::new(move |order| {
        order.clone_into(&mut world.order);
        kernel.step(&mut world, kernel.period());
        world.sum
    })
}
