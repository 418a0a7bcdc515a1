//! A lane against a `VecDeque`.

use std::collections::VecDeque;
use std::sync::Arc;

use proptest::prelude::*;
use tickwright::{Batch, Event, LaneConfig, Refusal};

use crate::support::*;

#[derive(Event)]
#[event(name = "test.wide")]
struct Wide([u32; 21]);

#[derive(Clone, Copy, Debug)]
enum Sort {
    Number,
    Wide,
    Owning,
}

impl Sort {
    fn bytes(self) -> usize {
        8 + match self {
            Sort::Number => size_of::<Number>(),
            Sort::Wide => size_of::<Wide>(),
            Sort::Owning => size_of::<Owning>(),
        }
        .next_multiple_of(8)
    }
}

#[derive(Clone, Debug)]
enum Action {
    Push(Sort),
    PushSlice(usize),
    PushBatch(Vec<Sort>),
    Step,
    Close,
}

fn action() -> impl Strategy<Value = Action> {
    let sort = || prop::sample::select(&[Sort::Number, Sort::Wide, Sort::Owning]);
    prop_oneof![
        120 => sort().prop_map(Action::Push),
        30 => (0..12_usize).prop_map(Action::PushSlice),
        60 => prop::collection::vec(sort(), 0..6).prop_map(Action::PushBatch),
        70 => Just(Action::Step),
        1 => Just(Action::Close),
    ]
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_lane_behaves_like_a_bounded_deque(
        capacity in prop::sample::select(&[64_usize, 128, 256, 1024]),
        actions in prop::collection::vec(action(), 0..300),
    ) {
        let (mut kernel, token) = (logging_kernel(), Arc::new(()));
        kernel.on(|cx, owning: &Owning| cx.world.push(owning.0));
        kernel.on(|cx, wide: &Wide| cx.world.push(wide.0.iter().sum::<u32>() / 21));
        let mut lane = kernel.lane(LaneConfig::new("model").capacity_bytes(capacity)).unwrap();
        let mut model = VecDeque::<(u32, Sort)>::new();
        let (mut closed, mut refusals) = (false, 0);

        for (first, action) in (0..).step_by(100).zip(actions) {
            let (sorts, result) = match action {
                Action::Step => {
                    let expected = Vec::from_iter(model.drain(..).map(|(number, _)| number));
                    prop_assert_eq!(logged(&mut kernel), expected);
                    continue;
                }
                Action::Close => {
                    closed = kernel.lanes().close(lane.id());
                    continue;
                }
                Action::Push(sort) => (vec![sort], match sort {
                    Sort::Number => lane.push(Number(first)).map_err(|r| r.reason),
                    Sort::Wide => lane.push(Wide([first; 21])).map_err(|r| r.reason),
                    Sort::Owning => lane.push(Owning(first, token.clone())).map_err(|r| r.reason),
                }),
                Action::PushSlice(len) => {
                    let numbers = Vec::from_iter((first..).take(len).map(Number));
                    (vec![Sort::Number; len], lane.push_slice(&numbers))
                }
                Action::PushBatch(sorts) => {
                    let mut batch = Batch::new();
                    (first..).zip(&sorts).for_each(|(number, sort)| match sort {
                        Sort::Number => batch.push(Number(number)),
                        Sort::Wide => batch.push(Wide([number; 21])),
                        Sort::Owning => batch.push(Owning(number, token.clone())),
                    });
                    (sorts, lane.push_batch(&mut batch))
                }
            };
            let held: usize = model.iter().map(|(_, sort)| sort.bytes()).sum();
            let expected = match sorts.iter().map(|sort| sort.bytes()).sum::<usize>() {
                _ if closed => Err(Refusal::Closed),
                bytes if bytes > capacity => Err(Refusal::TooLarge),
                bytes if held + bytes > capacity => Err(Refusal::Full),
                _ => Ok(()),
            };
            prop_assert_eq!(result, expected);
            match result {
                Ok(()) => model.extend((first..).zip(sorts)),
                Err(_) => refusals += 1,
            }
            let owning = model.iter().filter(|(_, sort)| matches!(sort, Sort::Owning));
            prop_assert_eq!(undropped(&token), owning.count());
        }
        prop_assert_eq!(kernel.stats().pushes_refused, refusals);
        drop(kernel);
        prop_assert_eq!(undropped(&token), 0);
    }
}
