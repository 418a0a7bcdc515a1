//! A small game that stutters every two seconds, with the inspector attached to find out why.
//!
//! `cargo run --release -p tickwright-inspect --example slow_handler`, and open the address that it prints.

use std::error::Error;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tickwright::{ClockId, CvarConfig, Event, Expiry, Kernel, Outcome, Pacer, Row, Table, Ticks};
use tickwright_inspect::{Inspector, InspectorConfig};

#[derive(Event)]
#[event(name = "monster.moved")]
struct Moved(usize);

#[derive(Event)]
#[event(name = "monster.died")]
struct Died;

#[derive(Event)]
#[event(name = "boss.died")]
struct BossDied;

/// Nobody listens to this one.
#[derive(Event)]
#[event(name = "boss.roared")]
struct Roared;

/// How far each monster has walked.
type World = [u64; 200];

fn work_for(time: Duration) -> Outcome {
    let start = Instant::now();
    while start.elapsed() < time {}
    Outcome::SUCCESS
}

fn add_handlers(kernel: &mut Kernel<World>) -> Result<(), tickwright::Error> {
    let search_ms = CvarConfig::new("portal.search_ms", 24_u16).range(0..=100);
    let search_ms =
        kernel.add_cvar(search_ms.description("How long the search for a portal's place takes"))?;
    kernel.add_handler_fn("find_place", move |_, _| {
        work_for(Duration::from_millis(search_ms.get().into()))
    })?;
    kernel.add_handler_fn("give", |_, _| work_for(Duration::from_micros(150)))?;
    kernel.add_handler_fn("show_banner", |_, _| {
        Outcome::failed("the template has no </b> for its <b>")
    })?;
    let rows = [
        Row::new("monster.died", "sequence")
            .category("combat")
            .args("loot.coins"),
        Row::new("boss.died", "sequence")
            .category("combat")
            .args("loot.sword portal.open boss.banner"),
        Row::new("loot.*", "give").category("loot"),
        Row::new("portal.open", "find_place")
            .category("world")
            .description("Opens the way out"),
        Row::new("boss.banner", "show_banner")
            .category("display")
            .description("Shows <b>Victory</b>"),
    ];
    kernel.add_table(&Table::new("dungeon", rows))?;
    kernel.trigger_on::<Died>("monster.died")?;
    kernel.trigger_on::<BossDied>("boss.died")?;
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut kernel = Kernel::<World>::builder().tick_rate(60).build()?;
    add_handlers(&mut kernel)?;
    kernel.on(|cx, moved: &Moved| cx.world[moved.0] += 1);
    kernel.add_module("wander", |cx| {
        for monster in 0..cx.world.len() {
            if cx.rng().below(2) == 0 {
                let _ = cx.publish(Moved(monster));
            }
        }
        work_for(Duration::from_micros(900));
    })?;
    let fight = kernel.add_timer_kind("fight", |cx, _: Expiry<()>| drop(cx.publish(Died)))?;
    kernel.schedule_repeating(fight, Ticks(1), Ticks(7), ())?;
    kernel.hold(ClockId::ANIMATION, "no screen")?;

    let config = InspectorConfig::default().control(true);
    let config = config.panel("Monsters", ["number", "steps"], |world: &World, panel| {
        (world.iter().enumerate())
            .for_each(|(number, &steps)| panel.row([number.into(), steps.into()]));
    });
    let inspector = Inspector::attach(&mut kernel, config)?;
    eprintln!("{}", inspector.url());

    let mut network = kernel.lane("network")?;
    Pacer::new().run(&mut kernel, &mut [0; 200], |beat| {
        if !beat.report.paused && beat.report.tick.0 % 120 == 30 {
            let _ = (network.push(Roared), network.push(BossDied));
        }
        ControlFlow::Continue(())
    });
    Ok(())
}
