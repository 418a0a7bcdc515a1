//! Other ways to find what changed.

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

/// For one thread only, with no masks and no check for stale handles.
#[derive(Default)]
pub struct BitsetVec {
    values: Vec<u64>,
    is_listed: Vec<u64>,
    listed: Vec<u32>,
}

impl BitsetVec {
    #[inline(always)]
    pub fn change(&mut self, index: u32) -> &mut u64 {
        let (word, bit) = (&mut self.is_listed[index as usize / 64], 1 << (index % 64));
        if *word & bit == 0 {
            *word |= bit;
            self.listed.push(index);
        }
        &mut self.values[index as usize]
    }

    pub fn sum_of_changed(&mut self) -> u64 {
        self.listed.drain(..).fold(0, |sum: u64, index| {
            self.is_listed[index as usize / 64] = 0;
            sum.wrapping_add(self.values[index as usize])
        })
    }
}

impl Tracker for BitsetVec {
    type Handle = u32;

    fn create(&mut self, objects: usize) -> Vec<u32> {
        (self.values, self.is_listed) = (vec![0; objects], vec![0; objects.div_ceil(64)]);
        (0..objects as u32).collect()
    }

    fn pass(&mut self, changes: &[(u32, u64)]) -> u64 {
        for &(index, amount) in changes {
            let value = self.change(index);
            *value = value.wrapping_add(amount);
        }
        self.sum_of_changed()
    }
}
