//! The numbers of the game, each a console variable.

use std::ops::{RangeInclusive, Sub};
use std::sync::Arc;

use tickwright::{Cvar, CvarConfig, CvarType, Error, Kernel};

#[inline(never)]
fn add_one<W: 'static, T: CvarType + Sub>(
    kernel: &mut Kernel<W>,
    name: &str,
    default: T,
    range: RangeInclusive<T>,
    doc: &str,
) -> Result<(), Error> {
    let config = CvarConfig::new(name, default).range(range);
    kernel.add_cvar(config.description(doc.trim())).map(drop)
}

#[inline(never)]
fn added<W: 'static, T: CvarType>(kernel: &Kernel<W>, name: &str) -> Cvar<T> {
    kernel.cvar(name).expect("it has just been added")
}

macro_rules! variables {
    ($(#[doc = $doc:literal] $name:literal $field:ident: $ty:ty = $default:expr, $range:expr;)*) => {
        /// The values at one moment, for a step or a job to work with.
        #[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
        pub struct Rules {
            $(#[doc = $doc] pub $field: $ty,)*
        }

        impl Rules {
            /// A client checks what its server sends.
            pub fn are_in_range(&self) -> bool {
                $(($range).contains(&self.$field))&&*
            }
        }

        #[cfg(test)]
        pub const DEFAULT_RULES: Rules = Rules { $($field: $default,)* };

        /// The variables themselves, which any thread reads without a lock.
        #[derive(Clone)]
        pub struct Variables(Arc<Handles>);

        struct Handles {
            $($field: Cvar<$ty>,)*
        }

        impl Variables {
            pub fn add<W: 'static>(kernel: &mut Kernel<W>) -> Result<Self, Error> {
                // In two passes, since code that may fail with some of the handles in hand is many times as large.
                let adders: &[fn(&mut Kernel<W>) -> Result<(), Error>] =
                    &[$(|kernel| add_one::<W, $ty>(kernel, $name, $default, $range, $doc),)*];
                adders.iter().try_for_each(|add| add(kernel))?;
                Ok(Self(Arc::new(Handles { $($field: added(kernel, $name),)* })))
            }

            pub fn read(&self) -> Rules {
                Rules { $($field: self.0.$field.get(),)* }
            }
        }
    };
}

variables! {
    /// In blocks a second squared.
    "physics.gravity" gravity: f32 = 60.0, 0.0..=1000.0;
    /// The share of its speed that a body loses in a second, roughly.
    "physics.air_drag" air_drag: f32 = 0.1, 0.0..=100.0;
    /// The same on a floor, for a body that is not walking.
    "physics.floor_friction" floor_friction: f32 = 12.0, 0.0..=1000.0;
    /// In blocks a second.
    "physics.walk_speed" walk_speed: f32 = 9.0, 0.0..=200.0;
    /// In blocks a second squared.
    "physics.walk_acceleration" walk_acceleration: f32 = 60.0, 0.0..=10_000.0;
    /// In blocks a second. The default rises about four and a half blocks.
    "physics.jump_speed" jump_speed: f32 = 23.5, 0.0..=200.0;
    /// Jumps between two landings, the one from the floor included.
    "physics.jumps" jumps: u8 = 2, 1..=10;
    /// A slower bounce is no bounce.
    "physics.rest_speed" rest_speed: f32 = 1.0, 0.01..=100.0;
    /// A body bounces by this times its own.
    "terrain.elasticity" terrain_elasticity: f32 = 0.6, 0.0..=1.0;
    /// Of each block, from the next match on.
    "terrain.health" block_health: u8 = 30, 1..=255;
    /// How well a player bounces.
    "player.elasticity" player_elasticity: f32 = 0.15, 0.0..=1.0;
    /// At the start of a life.
    "player.health" player_health: u16 = 200, 1..=10_000;
    /// The most shield that a player can gather.
    "player.max_shield" max_shield: u16 = 100, 0..=10_000;
    /// How well a bot bounces.
    "bot.elasticity" bot_elasticity: f32 = 0.25, 0.0..=1.0;
    /// At the start of a life.
    "bot.health" bot_health: u16 = 100, 1..=10_000;
    /// Between two thoughts, in sixtieths of a second.
    "bot.thought_period" thought_period: u32 = 10, 1..=600;
    /// In blocks.
    "bot.sight_range" sight_range: f32 = 24.0, 0.0..=100.0;
    /// That a bot with a target and a ready gun fires, at each thought.
    "bot.trigger_chance" trigger_chance: f32 = 0.6, 0.0..=1.0;
    /// From here on a bot hunts.
    "bot.hunt.adrenaline" hunt_adrenaline: u32 = 100, 0..=1_000_000;
    /// From here on a bot panics.
    "bot.panic.adrenaline" panic_adrenaline: u32 = 1500, 0..=1_000_000;
    /// Adrenaline from being hit.
    "bot.wander.damage" wander_damage: u32 = 150, 0..=10_000;
    /// Adrenaline from seeing an enemy.
    "bot.wander.sight" wander_sight: u32 = 80, 0..=10_000;
    /// Adrenaline from a shot, less its distance in blocks.
    "bot.wander.hearing" wander_hearing: f32 = 50.0, 0.0..=100.0;
    /// Adrenaline from touching a wall.
    "bot.wander.touch" wander_touch: u32 = 20, 0..=10_000;
    /// Adrenaline from being hit.
    "bot.hunt.damage" hunt_damage: u32 = 50, 0..=10_000;
    /// Adrenaline from seeing an enemy.
    "bot.hunt.sight" hunt_sight: u32 = 20, 0..=10_000;
    /// Adrenaline from a shot, less its distance in blocks.
    "bot.hunt.hearing" hunt_hearing: f32 = 20.0, 0.0..=100.0;
    /// Adrenaline from touching a wall.
    "bot.hunt.touch" hunt_touch: u32 = 0, 0..=10_000;
    /// Adrenaline from being hit.
    "bot.panic.damage" panic_damage: u32 = 25, 0..=10_000;
    /// Adrenaline from seeing an enemy.
    "bot.panic.sight" panic_sight: u32 = 10, 0..=10_000;
    /// Adrenaline from a shot, less its distance in blocks.
    "bot.panic.hearing" panic_hearing: f32 = 10.0, 0.0..=100.0;
    /// Adrenaline from touching a wall.
    "bot.panic.touch" panic_touch: u32 = 0, 0..=10_000;
    /// In blocks a second.
    "gun.projectile_speed" projectile_speed: f32 = 40.0, 1.0..=200.0;
    /// In sixtieths of a second.
    "gun.projectile_lifetime" projectile_lifetime: u32 = 45, 1..=3600;
    /// Of one shot.
    "gun.basic.damage" basic_damage: u8 = 10, 0..=255;
    /// Between two shots, in sixtieths of a second.
    "gun.basic.cooldown" basic_cooldown: u32 = 20, 1..=3600;
    /// Of one shot.
    "gun.fast.damage" fast_damage: u8 = 15, 0..=255;
    /// Between two shots, in sixtieths of a second.
    "gun.fast.cooldown" fast_cooldown: u32 = 15, 1..=3600;
    /// Of one shot.
    "gun.heavy.damage" heavy_damage: u8 = 50, 0..=255;
    /// Between two shots, in sixtieths of a second.
    "gun.heavy.cooldown" heavy_cooldown: u32 = 30, 1..=3600;
    /// How well a pickup bounces.
    "loot.elasticity" pickup_elasticity: f32 = 0.4, 0.0..=1.0;
    /// What a health or shield pickup gives.
    "loot.points" pickup_points: u16 = 50, 0..=10_000;
    /// Of what a bot drops, in sixtieths of a second.
    "loot.lifetime" loot_lifetime: u32 = 600, 1..=216_000;
    /// Its weight among the four things that a prop can be.
    "prop.share.health" health_share: u32 = 55, 0..=1000;
    /// Its weight among the four things that a prop can be.
    "prop.share.shield" shield_share: u32 = 25, 0..=1000;
    /// Its weight among the four things that a prop can be.
    "prop.share.fast_gun" fast_gun_share: u32 = 10, 0..=1000;
    /// Its weight among the four things that a prop can be.
    "prop.share.heavy_gun" heavy_gun_share: u32 = 10, 0..=1000;
    /// The first player with this many wins.
    "match.kills_to_win" kills_to_win: u32 = 20, 1..=1_000_000;
    /// In sixtieths of a second.
    "match.respawn_delay" respawn_delay: u32 = 30, 1..=216_000;
    /// Between two added bots, in sixtieths of a second, from the next match on.
    "match.reinforcement_period" reinforcement_period: u32 = 300, 1..=216_000;
}
