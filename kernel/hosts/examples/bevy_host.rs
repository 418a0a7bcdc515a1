//! The kernel in a headless Bevy app.
//!
//! Bevy's `World` is the kernel's world, so listeners and timers work on components directly. Messages
//! go in through a system that publishes them, and come out through listeners that write them.
//!
//! ```sh
//! cargo run -p tickwright-hosts --features bevy --example bevy_host
//! ```

use std::error::Error;
use std::time::Duration;

use bevy::app::ScheduleRunnerPlugin;
use bevy::platform::cell::SyncCell;
use bevy::prelude::*;
use tickwright::{Context, DirtyMask, Expiry, Kernel, ObjectId, Ticks};

const MONSTERS: usize = 3;
const HEALTH: DirtyMask = DirtyMask(1);

/// From Bevy's systems, or through a lane from any thread.
#[derive(tickwright::Event, Message, Clone, Copy)]
#[event(name = "combat.hit")]
struct Hit {
    #[event(target)]
    victim: ObjectId,
    damage: u32,
}

/// From the kernel to Bevy's systems.
#[derive(Message)]
struct Died(Entity);

#[derive(Component)]
struct Health(u32);

/// An entity's object.
#[derive(Component, Clone, Copy)]
struct Object(ObjectId);

/// Each object's entity, by the object's index.
#[derive(Resource, Default)]
struct Entities(Vec<Entity>);

/// A kernel is `Send` but not `Sync`, and a resource must be both.
#[derive(Resource)]
struct Simulation(SyncCell<Kernel<World>>);

#[derive(Resource, Default)]
struct Score {
    deaths: usize,
    updates: usize,
}

fn main() -> Result<AppExit, Box<dyn Error>> {
    let mut kernel = Kernel::<World>::builder().tick_rate(128).build()?;
    kernel.on(|cx, hit: &Hit| hurt(cx, hit.victim, hit.damage));
    // Each hit also bleeds, two ticks later.
    let bleeding = tickwright::TimerConfig::new("bleeding")
        .transient()
        .objects(|&victim: &ObjectId| [victim]);
    let bleeding = kernel.add_timer_kind(bleeding, |cx, timer: Expiry<ObjectId>| {
        hurt(cx, *timer.payload, 1)
    })?;
    kernel.on(move |cx, hit: &Hit| {
        cx.schedule(bleeding, Ticks(2), hit.victim)
            .expect("far fewer timers than the limit");
    });

    let mut app = App::new();
    app.add_plugins(MinimalPlugins.set(ScheduleRunnerPlugin::run_loop(Duration::from_millis(4))))
        .insert_resource(Time::<Fixed>::from_duration(kernel.period()))
        .insert_resource(Simulation(SyncCell::new(kernel)))
        .init_resource::<Entities>()
        .init_resource::<Score>()
        .add_message::<Hit>()
        .add_message::<Died>()
        .add_systems(Startup, spawn_monsters)
        .add_systems(FixedUpdate, (attack, publish_hits, step, bury).chain());
    Ok(app.run())
}

fn hurt(cx: &mut Context<World>, victim: ObjectId, damage: u32) {
    let entity = cx.world.resource::<Entities>().0[victim.index()];
    let mut health = cx
        .world
        .get_mut::<Health>(entity)
        .expect("a living object has an entity");
    health.0 = health.0.saturating_sub(damage);
    if health.0 > 0 {
        cx.mark_dirty(victim, HEALTH);
    } else {
        // From here on, the hits and timers that are aimed at it are skipped.
        cx.destroy_object(victim);
        cx.world.write_message(Died(entity));
    }
}

fn spawn_monsters(
    mut commands: Commands,
    mut simulation: ResMut<Simulation>,
    mut entities: ResMut<Entities>,
) -> Result {
    for nth in 1..=MONSTERS {
        let object = simulation.0.get().create_object()?;
        let slots = entities.0.len().max(object.index() + 1);
        entities.0.resize(slots, Entity::PLACEHOLDER);
        entities.0[object.index()] = commands
            .spawn((Object(object), Health(50 * nth as u32)))
            .id();
    }
    Ok(())
}

fn attack(monsters: Query<&Object>, mut hits: MessageWriter<Hit>) {
    hits.write_batch(
        monsters
            .iter()
            .map(|&Object(victim)| Hit { victim, damage: 4 }),
    );
}

fn publish_hits(mut hits: MessageReader<Hit>, mut simulation: ResMut<Simulation>) -> Result {
    Ok(hits
        .read()
        .try_for_each(|&hit| simulation.0.get().publish(hit))?)
}

fn step(world: &mut World) -> Result {
    world.resource_scope(|world, mut simulation: Mut<Simulation>| {
        let kernel = simulation.0.get();
        let report = kernel.step(world, kernel.period());
        // What a server would replicate, found without a scan.
        world.resource_mut::<Score>().updates += kernel.changes().len();
        report
            .faults
            .into_iter()
            .next()
            .map_or(Ok(()), |fault| Err(fault.into()))
    })
}

fn bury(
    mut deaths: MessageReader<Died>,
    mut commands: Commands,
    mut score: ResMut<Score>,
    mut exit: MessageWriter<AppExit>,
) {
    for &Died(entity) in deaths.read() {
        commands.entity(entity).despawn();
        score.deaths += 1;
        if score.deaths == MONSTERS {
            println!("{MONSTERS} monsters died, after {} updates", score.updates);
            exit.write(AppExit::Success);
        }
    }
}
