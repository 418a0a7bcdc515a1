//! The 38 timer kinds of a role-playing game, through a fight, a dialogue, a rest, a map change, and
//! a save and load.
//!
//! ```sh
//! cargo run -p tickwright --example role_playing
//! ```

mod kinds;

use std::collections::BTreeMap;
use std::error::Error;
use std::time::Duration;

use tickwright::events::{ScopeNeeded, TimerCapReached};
use tickwright::{
    Audience, ClockId, Kernel, ObjectId, Save, Scope, ScopeConfig, Sections, Speed, TimeAway,
};

use kinds::Kind;

const SECOND: Duration = Duration::from_secs(1);

enum Maps {}
impl Audience for Maps {
    const NAME: &str = "maps";
}

/// By name, how often something has happened.
type Tally = BTreeMap<String, u64>;

#[derive(Sections, Default)]
struct World {
    expiries: Tally,
    cleanups: Tally,
    largest_backlog: u64,
}

struct Game {
    kernel: Kernel<World>,
    world: World,
    kinds: Vec<Kind>,
}

type Outcome<T> = Result<T, Box<dyn Error>>;

impl Game {
    fn new() -> Outcome<Self> {
        let mut kernel = Kernel::<World>::builder().tick_rate(30).build()?;
        kernel.add_sections()?;
        kernel.on(|cx, reached: &TimerCapReached| {
            cx.world.largest_backlog = cx.world.largest_backlog.max(reached.backlog);
        });
        kernel.on(|cx, needed: &ScopeNeeded| _ = cx.open_scope::<Maps>(&*needed.path));
        let (kinds, world) = (kinds::declare(&mut kernel)?, World::default());
        Ok(Self {
            kernel,
            world,
            kinds,
        })
    }

    /// A map that is new gets a timer of each kind for each of its folk, and an old one gets its own back.
    fn enter(&mut self, name: &str, folk: &[ObjectId]) -> Outcome<Scope<Maps>> {
        let scope = self.kernel.open_scope(ScopeConfig::new(name).loading())?;
        let mut map = self.kernel.within(scope)?;
        if map.has_parked_timers(name) {
            map.restore_timers(name, TimeAway::Counted)?;
        }
        for (kind, &person) in self
            .kinds
            .iter()
            .flat_map(|kind| folk.iter().map(move |person| (kind, person)))
        {
            map.schedule_repeating(
                kind.handle,
                kind.period,
                kind.period,
                kind.arguments_for(person),
            )?;
        }
        map.begin();
        Ok(scope)
    }

    fn leave(&mut self, name: &str) -> Outcome<()> {
        let scope = self
            .kernel
            .find_scope::<Maps>(name)
            .ok_or("not on that map")?;
        self.kernel.within(scope)?.park_timers(name)?;
        self.kernel.end_scope(&mut self.world, scope);
        Ok(())
    }

    /// Plays for ten seconds, and returns the expiries on the real, game and animation clocks.
    fn play(&mut self, scene: &str) -> Outcome<[u64; 3]> {
        let (before, until) = (self.world.expiries.clone(), self.kernel.now() + 10 * SECOND);
        self.kernel
            .run_until(&mut self.world, ClockId::REAL, until, 100_000)?;
        let expiries = [ClockId::REAL, ClockId::GAME, ClockId::ANIMATION].map(|clock| {
            let count = |tally: &Tally, kind: &Kind| tally.get(&kind.name).copied().unwrap_or(0);
            let kinds = self
                .kinds
                .iter()
                .filter(|kind| kind.handle.clock() == clock);
            kinds
                .map(|kind| count(&self.world.expiries, kind) - count(&before, kind))
                .sum()
        });
        let ([real, game, animation], time) = (expiries, self.kernel.time(ClockId::GAME));
        println!(
            "{scene:<12} {time}  expired: {real:>3} real, {game:>5} game, {animation:>3} animation"
        );
        Ok(expiries)
    }

    fn play_holding(&mut self, scene: &str, clocks: &[ClockId]) -> Outcome<[u64; 3]> {
        clocks
            .iter()
            .try_for_each(|&clock| self.kernel.hold(clock, scene))?;
        let expiries = self.play(scene)?;
        clocks
            .iter()
            .try_for_each(|&clock| self.kernel.release(clock, scene))?;
        Ok(expiries)
    }
}

fn adventure() -> Outcome<(BTreeMap<&'static str, [u64; 3]>, Game)> {
    let (mut game, mut scenes) = (Game::new()?, BTreeMap::new());
    game.kernel.set_speed(ClockId::GAME, Speed::times(60))?;
    game.kernel.skip(ClockId::GAME, 9 * 3600 * SECOND)?;
    let (hero, bandit) = (game.kernel.create_object()?, game.kernel.create_object()?);
    game.enter("village", &[hero, bandit])?;
    scenes.insert("walk", game.play("walk")?);

    scenes.insert("fight", game.play_holding("fight", &[ClockId::GAME])?);
    game.kernel.destroy_object(&game.world, bandit);
    scenes.insert(
        "dialogue",
        game.play_holding("dialogue", &[ClockId::GAME, ClockId::ANIMATION])?,
    );

    game.kernel.skip(ClockId::GAME, 8 * 3600 * SECOND)?;
    scenes.insert("rest", game.play("rest")?);
    println!(
        "{:<12} left a backlog of {} for a while",
        "", game.world.largest_backlog
    );

    game.leave("village")?;
    game.enter("dungeon", &[hero])?;
    scenes.insert("dungeon", game.play("dungeon")?);

    let file = game.kernel.save(&game.world)?.to_bytes();
    let mut game = Game::new()?;
    game.kernel
        .load(&mut game.world, &Save::from_bytes(&file)?)?;
    println!(
        "{:<12} saved and loaded {} bytes; only the persistent kinds go on",
        "",
        file.len()
    );
    scenes.insert("loaded", game.play("loaded")?);

    game.leave("dungeon")?;
    game.enter("village", &[])?;
    scenes.insert("return", game.play("return")?);
    Ok((scenes, game))
}

fn main() -> Outcome<()> {
    let (
        _,
        Game {
            kernel, mut world, ..
        },
    ) = adventure()?;
    kernel.shutdown(&mut world);
    println!(
        "{} kinds have expired; cleanups: {:?}",
        world.expiries.len(),
        world.cleanups
    );
    Ok(())
}

#[test]
fn every_kind_expires_on_its_own_clock_and_each_fade_is_cleaned_up_once() {
    let (
        scenes,
        Game {
            kernel, mut world, ..
        },
    ) = adventure().unwrap();
    kernel.shutdown(&mut world);
    let running = |scene| scenes[scene].map(|expiries| expiries > 0);
    assert_eq!(
        [running("fight"), running("dialogue")],
        [[true, false, true], [true, false, false]]
    );
    assert!(scenes["rest"][1] > 20 * scenes["walk"][1] && world.largest_backlog > 0);
    assert!((0..3).all(|clock| (1..scenes["dungeon"][clock]).contains(&scenes["loaded"][clock])));
    assert_eq!(world.expiries.len(), 38);
    assert_eq!(
        world.cleanups,
        Tally::from([
            ("Skipped".into(), 1),
            ("ScopeEnded".into(), 1),
            ("Reset".into(), 1)
        ])
    );
}
