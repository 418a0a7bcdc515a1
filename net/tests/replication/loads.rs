//! A server that is saved, loaded, rolled back, reset and restarted under its clients.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwright::{ClientId, Event, Kernel, ObjectId, Received, Receiver, Save, Sections, Ticks};
use tickwright_net::*;

const PERIOD: Duration = Duration::from_millis(20);

#[derive(Ghost, Clone, Default)]
#[ghost(name = "bag")]
struct Bag(f32);

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "test.note", codec)]
struct Note(u32);

#[derive(Sections, Default)]
struct World {
    /// One with an owner is private.
    bags: BTreeMap<ObjectId, (f32, Option<ClientId>)>,
    notes: Vec<u32>,
    #[section(skip)]
    joined: Vec<ClientId>,
    #[section(skip)]
    left: Vec<ClientId>,
}

#[derive(Default)]
struct Screen {
    tracks: BTreeMap<ObjectId, Track<f32>>,
    ticks: Vec<tickwright::Tick>,
    notes: Vec<u32>,
    ending: Option<Ending>,
}

struct Client {
    kernel: Kernel<Screen>,
    screen: Screen,
    endpoint: Endpoint,
    link: MemoryTransport,
    clock: ServerClock,
    shown: BTreeMap<ObjectId, f32>,
}

struct Run {
    kernel: Kernel<World>,
    world: World,
    endpoint: Endpoint,
    port: MemoryTransport,
    clients: Vec<Client>,
    now: Duration,
}

fn builder() -> EndpointBuilder {
    let schema = Schema::new().ghost::<Bag>(Direction::ToClients);
    Endpoint::builder(schema.rpc::<Note>(Rpc::ordered(Direction::Both)))
}

fn describe(world: &World, object: ObjectId, description: Description<'_>) {
    match world.bags[&object] {
        (x, None) => _ = description.ghost(&Bag(x)),
        (x, owner) => _ = description.ghost(&Bag(x)).owner(owner).private(),
    }
}

impl Screen {
    fn push(&mut self, object: ObjectId, tick: tickwright::Tick, bag: &Bag) {
        let track = self.tracks.entry(object);
        (track.or_insert_with(|| Track::new(Ticks(4)))).push(tick, bag.0);
        self.ticks.push(tick);
    }
}

impl Run {
    fn new() -> Self {
        Self::with(builder())
    }

    fn with(builder: EndpointBuilder) -> Self {
        let mut kernel = Kernel::<World>::builder().tick_rate(50).build().unwrap();
        kernel.add_sections().unwrap();
        kernel.on(|cx, joined: &Established| cx.world.joined.push(joined.client));
        kernel.on(|cx, closed: &Closed| {
            if let tickwright::Side::Client(client) = closed.peer {
                cx.world.left.push(client);
            }
        });
        kernel.on(|cx, note: &Note| cx.world.notes.push(note.0));
        Self {
            endpoint: builder.server(&mut kernel, describe).unwrap(),
            kernel,
            world: World::default(),
            port: MemoryTransport::new(),
            clients: Vec::new(),
            now: Duration::ZERO,
        }
    }

    fn connect(&mut self) {
        let mut kernel = Kernel::<Screen>::builder().build().unwrap();
        kernel.on(|cx, it: &GhostCreated<Bag>| cx.world.push(it.object, it.tick, &it.state));
        kernel.on(|cx, it: &GhostUpdated<Bag>| cx.world.push(it.object, it.tick, &it.state));
        kernel.on(|cx, it: &GhostRemoved<Bag>| {
            cx.world.tracks.get_mut(&it.object).unwrap().end(it.tick)
        });
        kernel.on(|cx, note: &Note| cx.world.notes.push(note.0));
        kernel.on(|cx, closed: &Closed| cx.world.ending = Some(closed.reason.clone()));
        let mut link = MemoryTransport::new();
        link.connect(&self.port.address());
        self.clients.push(Client {
            endpoint: builder().client(&mut kernel).unwrap(),
            kernel,
            screen: Screen::default(),
            link,
            clock: ServerClock::new(PERIOD),
            shown: BTreeMap::new(),
        });
    }

    fn join(&mut self) -> ClientId {
        self.connect();
        self.run(4);
        self.world.joined.pop().unwrap()
    }

    fn add(&mut self, owner: Option<ClientId>) -> ObjectId {
        let object = self.kernel.create_object().unwrap();
        self.world.bags.insert(object, (7.0, owner));
        object
    }

    fn run(&mut self, ticks: u32) {
        for _ in 0..ticks {
            self.now += PERIOD;
            assert_eq!(self.kernel.step(&mut self.world, PERIOD).faults, []);
            self.endpoint.update(&mut self.port, self.now).unwrap();
            for client in &mut self.clients {
                client.endpoint.update(&mut client.link, self.now).unwrap();
                client.kernel.step(&mut client.screen, PERIOD);
                client.endpoint.update(&mut client.link, self.now).unwrap();
                (client.screen.ticks.drain(..))
                    .for_each(|tick| client.clock.observe(tick, self.now));
                let (view, tracks) = (client.clock.advance(self.now), &mut client.screen.tracks);
                tracks.retain(|_, track| !track.has_ended(view));
                client.shown = (tracks.iter_mut())
                    .filter_map(|(&object, track)| Some((object, track.advance(view)?)))
                    .collect();
            }
        }
    }

    fn run_moving(&mut self, ticks: u32, object: ObjectId) {
        for _ in 0..ticks {
            self.world.bags.get_mut(&object).unwrap().0 += 1.0;
            self.kernel.mark_dirty(object, Bag::FIELD_0_MASK);
            self.run(1);
        }
    }

    fn save(&mut self) -> Save {
        Save::from_bytes(&self.kernel.save(&self.world).unwrap().to_bytes()).unwrap()
    }

    fn load(&mut self, save: &Save) {
        self.kernel.load(&mut self.world, save).unwrap();
    }
}

/// In which the first client has a private bag.
fn save_with_an_owner() -> (Run, ClientId, Save) {
    let mut run = Run::new();
    let owner = run.join();
    run.add(Some(owner));
    run.run(3);
    assert_eq!(run.clients[0].screen.tracks.len(), 1);
    let save = run.save();
    (run, owner, save)
}

#[test]
fn no_id_is_given_twice_across_restarts_from_one_save_or_from_an_earlier_one() {
    let (mut first, owner, save) = save_with_an_owner();
    let mut given = BTreeSet::from([owner, first.join()]);
    for _ in 0..3 {
        let mut run = Run::new();
        run.load(&save);
        assert!(given.insert(run.join()), "{given:?}");
        let later = run.save();
        for save in [&save, &later] {
            run.load(save);
            assert!(given.insert(run.join()), "{given:?}");
        }
        for client in &run.clients {
            assert_eq!(
                (client.screen.tracks.len(), &client.screen.ending),
                (0, &None)
            );
        }
    }
}

#[test]
fn a_save_that_holds_no_count_of_ids_keeps_its_owner_from_strangers() {
    // That of `save_with_an_owner`, from a build that stored no ids.
    let save = Save::from_bytes(include_bytes!("../fixtures/owner.save")).unwrap();
    let mut run = Run::new();
    run.load(&save);
    assert_eq!(
        Vec::from_iter(run.world.bags.values()),
        [&(7.0, Some(ClientId(0)))]
    );
    assert_ne!(run.join(), ClientId(0));
    assert!(run.clients[0].screen.tracks.is_empty());
}

#[test]
fn a_client_who_came_before_another_runs_save_is_not_taken_for_its_owner() {
    let (_, owner, save) = save_with_an_owner();
    let mut run = Run::new();
    assert_eq!(run.join(), owner);
    run.join();
    // This waits in the lane as the save is loaded.
    run.clients[0]
        .kernel
        .send(Receiver::Server, Note(1))
        .unwrap();
    run.run(2);
    run.load(&save);
    run.run(5);
    let [namesake, bystander] = [0, 1].map(|place| &run.clients[place].screen);
    let ending = namesake.ending.as_ref().map(Ending::to_string);
    assert!(ending.unwrap_or_default().contains("join again"));
    assert!(namesake.ticks.is_empty() && run.clients[0].clock.present(run.now).is_none());
    assert!(!run.world.left.contains(&owner) && bystander.ending.is_none());
    assert_eq!(run.world.notes, [0_u32; 0]);
}

#[test]
fn a_run_that_loads_its_own_save_keeps_its_clients_and_their_bags() {
    let (mut run, _, save) = save_with_an_owner();
    run.load(&save);
    run.run(5);
    let screen = &run.clients[0].screen;
    assert_eq!((screen.tracks.len(), &screen.ending), (1, &None));
    assert_eq!(run.join(), ClientId(1));
}

#[test]
fn a_second_endpoint_of_one_kernel_gives_none_of_the_firsts_ids() {
    let (mut run, owner, _) = save_with_an_owner();
    run.endpoint = Run::new().endpoint;
    run.kernel.step(&mut run.world, PERIOD);
    run.endpoint = builder().server(&mut run.kernel, describe).unwrap();
    (run.port, run.clients) = (MemoryTransport::new(), Vec::new());
    assert_ne!(run.join(), owner);
}

#[test]
fn an_rpc_that_waits_as_the_server_goes_back_is_neither_lost_nor_repeated() {
    for is_a_load in [false, true] {
        let mut run = Run::new();
        let client = run.join();
        run.kernel.send(Receiver::Everyone, Note(1)).unwrap();
        let (snapshot, save) = (run.kernel.snapshot(&run.world).unwrap(), run.save());
        let go_back = |run: &mut Run| match is_a_load {
            true => run.load(&save),
            false => run.kernel.restore(&mut run.world, &snapshot).unwrap(),
        };
        go_back(&mut run);
        run.clients[0]
            .kernel
            .send(Receiver::Server, Note(10))
            .unwrap();
        run.run(2);
        assert_eq!(run.world.notes, [1]);
        run.kernel.send(client, Note(2)).unwrap();
        run.kernel.publish(Received::from(client, Note(9))).unwrap();
        go_back(&mut run);
        run.run(3);
        assert_eq!(run.clients[0].screen.notes, [1, 2]);
        assert_eq!(run.world.notes, [1, 9, 10]);

        run.kernel.send(client, Note(3)).unwrap();
        run.kernel.reset(&mut run.world);
        run.run(3);
        assert_eq!(run.clients[0].screen.notes, [1, 2, 3]);
    }
}

#[test]
fn a_still_object_stays_on_the_screen_and_a_removed_one_off_it_when_the_server_goes_back() {
    for ticks_back in [8, 20, 1000] {
        let mut run = Run::new();
        let [still, mover] = [(); 2].map(|()| run.add(None));
        run.run(10);
        let save = run.save();
        let passer = run.add(None);
        run.run_moving(ticks_back - 8, mover);
        run.join();
        run.run_moving(3, mover);
        run.kernel.destroy_object(&run.world, passer);
        run.run_moving(1, mover);
        run.load(&save);
        for tick in 0..ticks_back + 20 {
            run.run_moving(1, mover);
            let shown = &run.clients[0].shown;
            assert_eq!(shown.get(&still), Some(&7.0), "{ticks_back}, {tick}");
            let behind = run.world.bags[&mover].0 - shown[&mover];
            assert!(
                tick < 3 || (1.0..4.0).contains(&behind) && !shown.contains_key(&passer),
                "{ticks_back}, {tick}: {shown:?}"
            );
        }
    }
}

#[test]
fn repeatable_ids_go_on_from_the_saves() {
    let mut run = Run::with(builder().repeatable_ids());
    run.load(&save_with_an_owner().2);
    assert_eq!([run.join(), run.join()], [1, 2].map(ClientId));
}

#[test]
fn what_such_a_client_sent_beyond_a_full_lane_is_not_taken_for_the_owners_either() {
    let (_, owner, save) = save_with_an_owner();
    let small_lane = tickwright::LaneConfig::new("network").capacity_bytes(4096);
    let mut run = Run::with(builder().lane(small_lane));
    assert_eq!(run.join(), owner);
    for serial in 0..1000 {
        let kernel = &mut run.clients[0].kernel;
        kernel.send(Receiver::Server, Note(serial)).unwrap();
    }
    for _ in 0..20 {
        run.now += PERIOD;
        let client = &mut run.clients[0];
        client.kernel.step(&mut client.screen, PERIOD);
        client.endpoint.update(&mut client.link, run.now).unwrap();
        run.endpoint.update(&mut run.port, run.now).unwrap();
    }
    run.load(&save);
    run.run(40);
    assert_eq!(run.world.notes.len(), 0);
}
