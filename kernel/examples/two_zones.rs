//! A character with a buff walks from the town to the cave. The cave crashes just then, and she still arrives once.
//!
//! ```sh
//! cargo run -p tickwright --example two_zones
//! ```

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwright::events::ObjectArrived;
use tickwright::{
    Error, Expiry, JournalConfig, JournalSeries, Kernel, ObjectId, Sections, TimerConfig, TimerId,
    TimerKind, Tracked,
};

#[derive(Clone, Serialize, Deserialize)]
struct Character {
    name: String,
    speed: u32,
    /// The timer that ends her haste.
    haste: Option<TimerId>,
}

#[derive(Default, Sections)]
struct World {
    characters: Tracked<Character>,
}

struct Zone {
    kernel: Kernel<World>,
    world: World,
    haste: TimerKind<ObjectId>,
}

impl Zone {
    /// Serves for the first start, and after a crash.
    fn start(
        root: &Path,
        identity: u16,
        name: &'static str,
        neighbour: &str,
    ) -> Result<Self, Error> {
        let mut kernel = Kernel::<World>::builder().identity(identity).build()?;
        kernel.add_sections()?;
        // `objects` says whose timer it is, so that it goes where she goes.
        let haste = TimerConfig::new("haste")
            .persistent()
            .objects(|&owner: &ObjectId| [owner]);
        let haste = kernel.add_timer_kind(haste, move |cx, timer: Expiry<ObjectId>| {
            let character = &mut cx.world.characters[*timer.payload];
            character.speed /= 2;
            character.haste = None;
            println!("{name}: {}'s haste wears off", character.name);
        })?;
        kernel.enable_moves(name, &[neighbour])?;
        kernel.on(move |cx, arrived: &ObjectArrived| {
            let character = &cx.world.characters[arrived.object];
            if let Some(left) = character.haste.and_then(|timer| cx.remaining(timer))
                && !cx.is_repeat()
            {
                println!(
                    "{name}: {} arrives with {left:.1?} of haste",
                    character.name
                );
            }
        });

        let (mut world, series) = (World::default(), JournalSeries::open(root.join(name))?);
        kernel.recover(&mut world, series, JournalConfig::default())?;
        Ok(Self {
            kernel,
            world,
            haste,
        })
    }

    fn join(&mut self, cave: &mut Self) -> Result<(), Error> {
        let (_, far_end) = self.kernel.open_bridge("cave")?;
        cave.kernel.attach_bridge("town", far_end).map(drop)
    }

    fn step(&mut self) {
        let report = self.kernel.step(&mut self.world, self.kernel.period());
        assert_eq!(report.faults, []);
    }

    fn speeds(&self) -> Vec<u32> {
        Vec::from_iter(self.world.characters.iter().map(|(_, it)| it.speed))
    }
}

/// Steps both zones until `is_done`, a good deal faster than in real time.
fn run(town: &mut Zone, cave: &mut Zone, is_done: impl Fn(&Zone, &Zone) -> bool) {
    for _ in 0..100_000 {
        if is_done(town, cave) {
            return;
        }
        town.step();
        cave.step();
        std::thread::sleep(Duration::from_millis(1));
    }
    panic!("the disk has not answered");
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = tempfile::tempdir()?;
    let mut town = Zone::start(root.path(), 1, "town", "cave")?;
    let mut cave = Zone::start(root.path(), 2, "cave", "town")?;
    town.join(&mut cave)?;

    let ada = town.kernel.create_object()?;
    let haste = town
        .kernel
        .schedule(town.haste, Duration::from_secs(10), ada)?;
    let character = Character {
        name: "Ada".into(),
        speed: 12,
        haste: Some(haste),
    };
    town.world.characters.insert(ada, character);
    (0..180).for_each(|_| town.step());

    println!("town: Ada sets out after 3 s of her 10 s of haste");
    town.kernel.move_object(ada, "cave")?;
    run(&mut town, &mut cave, |_, cave| cave.speeds() == [12]);

    println!("cave: crashes before it has answered, and recovers");
    drop(cave);
    let mut cave = Zone::start(root.path(), 2, "cave", "town")?;
    town.join(&mut cave)?;
    assert_eq!(town.kernel.objects_under_way().len(), 1);
    run(&mut town, &mut cave, |town, cave| {
        town.kernel.objects_under_way().len() == 0 && cave.speeds() != [12]
    });

    assert_eq!((town.speeds(), cave.speeds()), (vec![], vec![6]));
    println!("There is one Ada, and she is in the cave.");
    Ok(())
}

#[test]
fn she_arrives_once_and_her_haste_ends_there() {
    main().unwrap();
}
