//! bevy_ggrs, through the schedules that its session runs for GGRS's requests.
//!
//! Bodies are components. The timers are those of `copies` in a resource, which is quicker than an entity for each.

// The derives name `bevy_ecs`, and the crate of that name here is a later version.
use bevy::ecs as bevy_ecs;
use bevy::prelude::*;
use bevy_ggrs::{
    Checksum, ChecksumPlugin, ConfirmedFrameCount, LoadWorld, Rollback, RollbackApp,
    RollbackFrameCount, SaveWorld, SnapshotPlugin,
};
use xxhash_rust::xxh3::xxh3_64;

use crate::cases::rollback::{Body, Input, Rules, STEPS_BACK, Session, change, checksum};
use crate::peers::rollback::HeapTimers;

#[derive(Component, Clone, Copy, Default)]
struct BodyOf(Body);

#[derive(Resource, Clone)]
struct Timers(HeapTimers);

pub struct BevyGgrs {
    rules: Rules,
    app: App,
    entities: Vec<Entity>,
    bodies: QueryState<&'static mut BodyOf>,
}

impl BevyGgrs {
    fn save(&mut self) -> u64 {
        let world = self.app.world_mut();
        let frame = world.resource::<RollbackFrameCount>().0;
        world.insert_resource(ConfirmedFrameCount(frame - STEPS_BACK as i32));
        world.run_schedule(SaveWorld);
        world.resource::<Checksum>().0 as u64
    }
}

impl Session for BevyGgrs {
    type Handle = Entity;

    fn start(rules: Rules) -> (Self, Vec<Entity>) {
        let mut app = App::new();
        app.add_plugins((SnapshotPlugin, ChecksumPlugin))
            .insert_resource(Timers(HeapTimers::start(rules)))
            .rollback_component_with_copy::<BodyOf>()
            .rollback_resource_with_clone::<Timers>()
            .checksum_component::<BodyOf>(|body| xxh3_64(bytemuck::bytes_of(&body.0)))
            .checksum_resource::<Timers>(|timers| timers.0.hash());
        let world = app.world_mut();
        let entities = (0..rules.objects).map(|_| world.spawn((BodyOf::default(), Rollback)).id());
        let mut session = Self {
            rules,
            entities: entities.collect(),
            bodies: world.query(),
            app,
        };
        session.save();
        let entities = session.entities.clone();
        (session, entities)
    }

    fn advance(&mut self, input: &Input<Entity>) -> u64 {
        let world = self.app.world_mut();
        world.resource_mut::<RollbackFrameCount>().0 += 1;
        world.resource_mut::<Timers>().0.step(self.rules);
        let mut bodies = self.bodies.query_mut(world);
        for &(entity, amount) in input.iter() {
            let mut body = bodies.get_mut(entity).expect("none dies");
            change(&mut body.0, amount);
        }
        self.save()
    }

    fn go_back(&mut self) {
        let world = self.app.world_mut();
        world.resource_mut::<RollbackFrameCount>().0 -= STEPS_BACK as i32;
        world.run_schedule(LoadWorld);
    }

    fn checksum(&self) -> u64 {
        let world = self.app.world();
        let body_of = |&entity: &Entity| &world.get::<BodyOf>(entity).expect("none dies").0;
        let expiries = world.resource::<Timers>().0.expiries;
        checksum(self.entities.iter().map(body_of), expiries)
    }
}
