//! A panic in the host's destructors, or after a halt, goes no further.

use std::ops::ControlFlow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickwright::{Event, Expiry, FaultPolicy, Kernel, Ticks, TimerConfig, WorkerConfig};

use crate::support::*;

/// Panics as it is dropped, if it has a token. The token's count shows how many never were.
#[derive(Event, Clone, Default, Serialize, Deserialize)]
#[event(name = "test.bomb", codec, reply = ())]
struct Bomb(#[serde(skip)] Option<Arc<()>>);

impl Drop for Bomb {
    fn drop(&mut self) {
        // Not `panic!`, which would print a thousand messages.
        if self.0.is_some() {
            std::panic::resume_unwind(Box::new("in a destructor"));
        }
    }
}

#[derive(Event, Clone)]
#[event(name = "test.bombs", batched)]
struct Bundle(Bomb);

type Plant = fn(&mut Kernel<Bomb>, &mut Bomb, Bomb);

/// Each leaves a bomb, or several, where the kernel will have to drop it.
const PLANTS: [(&str, Plant); 10] = [
    ("queue", |kernel, _, bomb| {
        [bomb.clone(), bomb]
            .into_iter()
            .for_each(|bomb| kernel.publish(bomb).unwrap())
    }),
    ("column", |kernel, _, bomb| {
        kernel.on_batch(|_, _: &[Bundle]| {});
        [bomb.clone(), bomb]
            .into_iter()
            .for_each(|bomb| kernel.publish(Bundle(bomb)).unwrap());
    }),
    ("timers", |kernel, _, bomb| {
        let kind = kernel
            .add_timer_kind(
                TimerConfig::new("fuse").transient(),
                |_, _: Expiry<Bomb>| {},
            )
            .unwrap();
        (0..999).for_each(|_| _ = kernel.schedule(kind, Ticks(2), bomb.clone()).unwrap());
        kernel.schedule(kind, Ticks(2), bomb).unwrap();
    }),
    ("cancelled timer", |kernel, _, bomb| {
        let kind = kernel
            .add_timer_kind(
                TimerConfig::new("fuse").transient(),
                |_, _: Expiry<Bomb>| {},
            )
            .unwrap();
        let timer = kernel.schedule(kind, Ticks(2), bomb).unwrap();
        assert!(kernel.cancel(timer));
    }),
    ("request", |kernel, _, bomb| {
        let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
        let worker = kernel
            .spawn_worker(WorkerConfig::new("deaf").lockstep(true), &views, |_, ()| {})
            .unwrap();
        kernel.ask(worker, bomb, Ticks(2)).unwrap();
    }),
    ("tap", |kernel, _, bomb| {
        kernel.open_tap(move |_, _| bomb.leave()).unwrap();
    }),
    ("observer", |kernel, _, bomb| {
        kernel.observe(move |_| bomb.leave())
    }),
    ("listener", |kernel, _, bomb| {
        let listener = kernel.on(move |_, _: &Number| _ = bomb.leave());
        assert!(kernel.off(listener));
    }),
    ("registry", |kernel, _, bomb| {
        kernel.add_data("bomb", "", bomb).unwrap()
    }),
    ("section", |_, world, bomb| *world = bomb),
];

impl Bomb {
    /// For a callback that holds it.
    fn leave(&self) -> ControlFlow<()> {
        ControlFlow::Break(())
    }
}

#[test]
fn no_destructor_unwinds_out_of_the_kernel_stalls_it_or_leaks_another_value() {
    for policy in [FaultPolicy::Continue, FaultPolicy::Halt] {
        for (place, plant) in PLANTS {
            for upset in ["step", "reset", "load", "restore"] {
                let (mut kernel, token) =
                    (saving(Kernel::builder().fault_policy(policy)), Arc::new(()));
                let mut world = Bomb(None);
                let (save, snapshot) = (
                    kernel.save(&world).unwrap(),
                    kernel.snapshot(&world).unwrap(),
                );
                plant(&mut kernel, &mut world, Bomb(Some(token.clone())));
                match upset {
                    "reset" => kernel.reset(&mut world),
                    "load" => drop(kernel.load(&mut world, &save)),
                    "restore" => drop(kernel.restore(&mut world, &snapshot)),
                    _ => {}
                }
                let faults: usize = (0..3)
                    .map(|_| step(&mut kernel, &mut world).faults.len())
                    .sum();
                // Only these two outlast a step and a reset, and only the second a load.
                let is_left = match place {
                    "section" => matches!(upset, "step" | "reset"),
                    "registry" => upset != "restore",
                    _ => false,
                };
                assert_eq!(faults == 0, is_left, "{place}, {upset}, {policy:?}");
                let data = kernel.remove_data("bomb");
                drop(kernel);
                drop(std::panic::catch_unwind(std::panic::AssertUnwindSafe(
                    || drop((world, data)),
                )));
                assert_eq!(undropped(&token), 0, "{place}, {upset}, {policy:?}");
            }
        }
    }
}

#[test]
fn a_kernel_that_is_dropped_drops_every_payload_and_event() {
    for (place, plant) in &PLANTS[..3] {
        let (mut kernel, token) = (kernel::<Bomb>(), Arc::new(()));
        plant(&mut kernel, &mut Bomb(None), Bomb(Some(token.clone())));
        drop(kernel);
        assert_eq!(undropped(&token), 0, "{place}");
    }
}

#[test]
fn no_clean_up_runs_after_a_halt() {
    let (mut kernel, mut words) = (Kernel::<Words>::builder().build().unwrap(), Words::new());
    let map = kernel.open_scope::<Game>("map").unwrap();
    let mut within = kernel.within(map).unwrap();
    within.on_end(|cx| cx.world.push("after".into())).unwrap();
    within.on_end(|_| panic!("oops")).unwrap();
    within.on_end(|cx| cx.world.push("before".into())).unwrap();
    kernel.end_scope(&mut words, map);
    assert!(kernel.shutdown(&mut words).halted);
    assert_eq!(words, ["before"]);
}
