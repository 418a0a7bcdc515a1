//! The server's side of prediction as one call.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tickwright::{ClientId, FaultPolicy, Kernel, Receiver, Ticks};
use tickwright_net::*;

use crate::rig::{A, B};

#[derive(Pack, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Runner(i32);

impl Controlled for Runner {
    const NAME: &str = "runner";
    type Input = i8;
}

fn step(runner: &mut Runner, next: &Move<i8>) {
    runner.0 += i32::from(next.input);
}

#[derive(Default)]
struct World {
    runners: BTreeMap<ClientId, Runner>,
    authorities: BTreeMap<ClientId, Authority<Runner>>,
    /// The server's physics differ, as the client cannot know.
    is_slippery: bool,
    is_excused: bool,
    panics: bool,
    desyncs: u32,
}

type Client = (
    Kernel<Predictor<Runner>>,
    Predictor<Runner>,
    Endpoint,
    MemoryTransport,
);

struct Race {
    kernel: Kernel<World>,
    world: World,
    endpoint: Endpoint,
    port: MemoryTransport,
    clients: Vec<Client>,
}

impl Race {
    /// Its two clients run at speeds of 1 and 2.
    fn new() -> Self {
        let builder = || Endpoint::builder(Schema::new().controlled::<Runner>());
        let kernel = Kernel::<World>::builder().fault_policy(FaultPolicy::Continue);
        let (mut kernel, port) = (kernel.build().unwrap(), MemoryTransport::new());
        let served = serve_moves(
            &mut kernel,
            "runners",
            |world| &mut world.authorities,
            |cx, moves| {
                let (world, client) = (&mut *cx.world, moves.client);
                assert!(!world.panics);
                let desync = moves.run(world.runners.entry(client).or_default(), |runner, next| {
                    step(runner, next);
                    runner.0 += i32::from(world.is_slippery);
                });
                world.desyncs += u32::from(desync.is_some());
                if world.is_excused {
                    world.authorities.get_mut(&client).unwrap().excuse(Ticks(5));
                }
            },
        );
        served.unwrap();
        let clients = [1, 2].map(|speed| {
            let mut kernel = Kernel::<Predictor<Runner>>::builder().build().unwrap();
            kernel.on(|cx, it: &Confirmation<Runner>| _ = cx.world.confirm(it, step));
            let added = kernel.add_module("runner", move |cx| {
                let (predictor, mut kernel) = cx.split();
                predictor.apply(speed, Moment::default(), step);
                (predictor.moves()).for_each(|moves| kernel.send(Receiver::Server, moves).unwrap());
            });
            added.unwrap();
            let (endpoint, mut link) = (builder().client(&mut kernel), MemoryTransport::new());
            link.connect(&port.address());
            (kernel, Predictor::new(), endpoint.unwrap(), link)
        });
        let mut race = Self {
            endpoint: builder().server(&mut kernel, |_, _, _| {}).unwrap(),
            kernel,
            world: World::default(),
            port,
            clients: clients.into(),
        };
        race.run(50);
        race
    }

    fn run(&mut self, ticks: u32) {
        for _ in 0..ticks {
            let period = self.kernel.period();
            let now = period * self.kernel.step(&mut self.world, period).tick.0 as u32;
            self.endpoint.update(&mut self.port, now).unwrap();
            for (kernel, predictor, endpoint, link) in &mut self.clients {
                kernel.step(predictor, period);
                endpoint.update(link, now).unwrap();
            }
        }
    }
}

#[test]
fn each_client_moves_its_own_object_without_a_correction_until_it_leaves() {
    let mut race = Race::new();
    for (speed, client) in [(1, A), (2, B)] {
        let ran = race.world.authorities[&client].ran().0 as i32;
        assert!(ran > 35);
        assert_eq!(race.world.runners[&client], Runner(speed * ran));
    }
    assert!(race.clients.iter().all(|it| it.1.corrections() == 0));
    race.clients.remove(0);
    race.run(3);
    assert_eq!(Vec::from_iter(race.world.authorities.keys()), [&B]);
}

#[test]
fn an_excuse_from_within_a_turn_holds_and_a_panic_loses_no_authority() {
    let mut race = Race::new();
    race.world.is_excused = true;
    race.run(1);
    race.world.is_slippery = true;
    race.run(30);
    assert_eq!(race.world.desyncs, 0);
    race.world.is_excused = false;
    race.run(30);
    assert!(race.world.desyncs > 0);

    let ran = race.world.authorities[&A].ran();
    race.world.panics = true;
    race.run(1);
    assert_eq!(race.world.authorities[&A].ran(), ran);
}
