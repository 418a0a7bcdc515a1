//! What a kernel costs when there is nothing to do.

use tickwright::Kernel;

use crate::contest::{Contender, Round, Scale, timed};

/// A step with one open lane and no events.
pub fn empty_step(scale: Scale) -> Vec<Contender> {
    let (mut kernel, steps) = (super::kernel::<()>(), scale.pick(100_000, 10));
    let lane = kernel.lane("idle").expect("the first lane");
    vec![Contender::new("tickwright", move |_| {
        let _open = &lane;
        let time = timed(|| (0..steps).for_each(|_| drop(kernel.step(&mut (), kernel.period()))));
        Round::nanos_each(time, steps, kernel.tick().0)
    })]
}

/// Building a kernel with the default settings.
pub fn building(scale: Scale) -> Vec<Contender> {
    let count = scale.pick(200, 2);
    vec![Contender::new("tickwright", move |_| {
        let mut kernels = Vec::<Kernel<()>>::with_capacity(count);
        let time = timed(|| kernels.extend((0..count).map(|_| super::kernel())));
        Round::micros_each(time, count, kernels.len() as u64)
    })]
}
