//! Bevy's way to find what changed.

use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemState;

use crate::cases::dirty::Tracker;

#[derive(Component)]
pub struct Value(pub u64);

pub struct BevyChanged {
    pub world: World,
    all: QueryState<&'static mut Value>,
    changed: SystemState<Query<'static, 'static, &'static Value, Changed<Value>>>,
}

impl BevyChanged {
    pub fn new() -> Self {
        let mut world = World::new();
        let (all, changed) = (world.query(), SystemState::new(&mut world));
        Self {
            world,
            all,
            changed,
        }
    }

    pub fn sum_of_changed(&mut self) -> u64 {
        let changed = self.changed.get(&self.world).expect("a plain query");
        changed
            .iter()
            .fold(0, |sum: u64, value| sum.wrapping_add(value.0))
    }
}

impl Tracker for BevyChanged {
    type Handle = Entity;

    fn create(&mut self, objects: usize) -> Vec<Entity> {
        let entities = self
            .world
            .spawn_batch((0..objects).map(|_| Value(0)))
            .collect();
        self.sum_of_changed();
        entities
    }

    fn pass(&mut self, changes: &[(Entity, u64)]) -> u64 {
        let mut all = self.all.query_mut(&mut self.world);
        for &(entity, amount) in changes {
            let mut value = all.get_mut(entity).expect("alive");
            value.0 = value.0.wrapping_add(amount);
        }
        self.sum_of_changed()
    }
}
