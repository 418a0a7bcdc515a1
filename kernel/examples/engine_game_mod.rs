//! An engine, a game and a mod, across two map changes.
//!
//! ```sh
//! cargo run -p tickwright --example engine_game_mod
//! ```

use std::error::Error;

use tickwright::events::LinePrinted;
use tickwright::{Audience, Event, Kernel};

/// What the console has shown.
type World = Vec<String>;

/// The engine knows the audiences, and says what each may hear.
mod engine {
    use tickwright::events::ScopeEnded;
    use tickwright::{Context, Error, Scope, ScopeConfig};

    use super::*;

    pub enum Game {}
    impl Audience for Game {
        const NAME: &str = "game";
    }

    pub enum Mods {}
    impl Audience for Mods {
        const NAME: &str = "mods";
    }

    /// Somebody has stepped on a plate.
    #[derive(Event)]
    #[event(name = "physics.touched", audiences(Game, Mods))]
    pub struct Touched(pub &'static str);

    /// A player has given the password, which is none of a mod's business.
    #[derive(Event)]
    #[event(name = "physics.unlocked", audiences(Game))]
    pub struct Unlocked;

    /// Asks for another map.
    #[derive(Event)]
    #[event(name = "engine.change_map")]
    pub struct ChangeMap(pub &'static str);

    pub type Events = (Touched, Unlocked, ChangeMap);

    /// Ends the old map's scope, and when that is done gives the game and the mod a new one each.
    pub fn install(kernel: &mut Kernel<World>, module: Scope<Game>) {
        kernel.on(move |cx, &ChangeMap(name): &ChangeMap| {
            let Some(old) = cx.find_scope::<Game>("game/map") else {
                return load(cx, module, name).expect("the first map opens");
            };
            cx.end_scope(old);
            cx.publish(ChangeMap(name)).expect("the queue has room");
        });
        kernel.on(|cx, ended: &ScopeEnded| {
            cx.print(format_args!("engine: {} has ended", ended.path))
        });
    }

    fn load(
        cx: &mut Context<'_, World>,
        module: Scope<Game>,
        name: &'static str,
    ) -> Result<(), Error> {
        cx.print(format_args!("engine: loading {name}"));
        let map = cx.open_scope::<Game>(ScopeConfig::new("map").parent(module))?;
        game::start_map(&mut cx.within(map)?, name)?;
        let modded = cx.open_scope::<Mods>(ScopeConfig::new("mod").parent(map))?;
        the_mod::start_map(&mut cx.within(modded)?)
    }
}

/// The game adds events of its own, and a variable that outlives its maps.
mod game {
    use tickwright::events::ScopeEnding;
    use tickwright::{Context, CvarConfig, Error, InScope};

    use super::engine::{Game, Touched, Unlocked};
    use super::*;

    /// Points were won.
    #[derive(Event)]
    #[event(name = "game.scored", audiences(Game))]
    pub struct Scored(u32);

    pub type Events = (engine::Events, Scored);

    pub fn start_module(module: &mut InScope<'_, World, Game>) -> Result<(), Error> {
        module.add_cvar(CvarConfig::new("game.points", 10_u32).range(1..=100))?;
        module.on(|cx, _: &Unlocked| cx.print("game: unlocked"));
        module.on_end(|cx| cx.print("game: goodbye"))
    }

    pub fn start_map(cx: &mut Context<'_, World, Game>, name: &'static str) -> Result<(), Error> {
        let (points, mut total) = (cx.cvar::<u32>("game.points")?, 0);
        cx.on(move |cx, _: &Touched| {
            cx.publish(Scored(points.get()))
                .expect("the queue has room")
        });
        cx.on(move |cx, &Scored(points): &Scored| {
            total += points;
            cx.print(format_args!("game: {total} points on {name}"));
        });
        cx.on(move |cx, _: &ScopeEnding| cx.print(format_args!("game: leaving {name}")));
        Ok(())
    }
}

/// The mod extends the game's set. It hears less, and nobody else hears it.
mod the_mod {
    use tickwright::{Context, Error, Topics};

    use super::engine::{Mods, Touched};
    use super::*;

    /// Confetti has been thrown.
    #[derive(Event)]
    #[event(name = "confetti.thrown", audiences(Mods))]
    pub struct Thrown(&'static str);

    pub type Events = (game::Events, Thrown);

    pub fn start_map(cx: &mut Context<'_, World, Mods>) -> Result<(), Error> {
        // `cx.on(|_, _: &engine::Unlocked| {})` would not compile, and this prefix leaves it out.
        cx.on_topics(Topics::prefix("physics"), |cx, event| {
            cx.print(format_args!("mod: saw {event}"))
        })?;
        cx.on(|cx, touched: &Touched| cx.publish(Thrown(touched.0)).expect("the queue has room"));
        cx.on(|cx, thrown: &Thrown| cx.print(format_args!("mod: confetti for {}", thrown.0)));
        cx.on_end(|cx| cx.print("mod: sweeping up"))
    }
}

fn play() -> Result<World, Box<dyn Error>> {
    let (mut kernel, mut console) = (Kernel::<World>::builder().build()?, World::new());
    kernel.register::<the_mod::Events>()?;
    kernel.on(|cx, printed: &LinePrinted| cx.world.push(printed.line.clone()));
    let module = kernel.open_scope::<engine::Game>("game")?;
    game::start_module(&mut kernel.within(module)?)?;
    engine::install(&mut kernel, module);

    let mut physics = kernel.lane("physics")?;
    for (map, points) in [("cellar", "10"), ("tower", "25"), ("garden", "900")] {
        if let Err(refusal) = kernel.set_cvar_text("game.points", points) {
            kernel.print(format_args!("engine: {refusal}"));
        }
        kernel.publish(engine::ChangeMap(map))?;
        kernel.step(&mut console, kernel.period());
        physics.push(engine::Unlocked)?;
        physics.push(engine::Touched("the hero"))?;
        kernel.step(&mut console, kernel.period());
    }
    kernel.shutdown(&mut console);
    Ok(console)
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("{}", play()?.join("\n"));
    Ok(())
}

#[test]
fn no_listener_outlives_its_map_and_the_mod_hears_only_its_grants() {
    let console = play().unwrap();
    let lines = |part: &str| Vec::from_iter(console.iter().filter(|line| line.contains(part)));
    let scores = [
        "game: 10 points on cellar",
        "game: 25 points on tower",
        "game: 25 points on garden",
    ];
    assert_eq!(lines("points on"), scores);
    assert_eq!(lines("mod: saw"), ["mod: saw physics.touched"; 3]);
    assert_eq!(
        ["confetti", "sweeping", "leaving", "unlocked", "goodbye"].map(|part| lines(part).len()),
        [3, 3, 3, 3, 1]
    );
}
