//! Living objects.

use tickwright::{DirtyMask, Kernel, Rng};

use crate::{Fallible, Round, Row, STEP, counting};

pub const ROWS: &[Row] = &[
    ("a change, of 1,000 a step", 100_000, |objects| {
        changes(objects, false)
    }),
    ("the same with a view", 100_000, |objects| {
        changes(objects, true)
    }),
];

fn changes(objects: u32, has_view: bool) -> Fallible<Round> {
    let (mut kernel, mut rng) = (Kernel::builder().max_objects(objects).build()?, Rng::new(2));
    let all = (0..objects)
        .map(|_| kernel.create_object())
        .collect::<Result<Vec<_>, _>>()?;
    if has_view {
        kernel.add_views(1, |_, view: &mut usize, missing| *view = missing.count())?;
    }
    counting(kernel, move |kernel, items| {
        for _ in 0..50 {
            (0..1000)
                .for_each(|_| kernel.mark_dirty(all[rng.below(objects) as usize], DirtyMask::ALL));
            *items += kernel.step(&mut 0, STEP).counts.objects_changed;
        }
        Ok(())
    })
}
