//! A game whose heroes have handles in their values and timers, for exporting and moving them.
//!
//! Committed fixtures were made with it, so what it stores must not change.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use tickwright::events::{MoveFailed, ObjectArrived, ObjectDelivered};
use tickwright::{
    Context, EndedTimer, Expiry, Kernel, KernelBuilder, ObjectId, Sections, StepReport, Ticks,
    TimerConfig, TimerId, TimerKind, Tracked,
};

use crate::support::Line;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hero {
    pub name: u32,
    pub health: u32,
    pub buff: Option<TimerId>,
    pub feelings: HashMap<ObjectId, Feeling>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Feeling {
    Pride,
    Envy(ObjectId, [TimerId; 3]),
}

/// The payload of a healing, and of the timer that ends one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spell {
    pub target: ObjectId,
    pub caster: ObjectId,
    pub ends: TimerId,
}

#[derive(Default, Sections)]
pub struct World {
    pub heroes: Tracked<Hero>,
    #[section(skip)]
    pub titles: BTreeMap<ObjectId, String>,
    #[section(skip)]
    pub news: Vec<String>,
}

pub struct Zone {
    pub kernel: Kernel<World>,
    pub world: World,
    pub heal: TimerKind<Spell>,
    pub fade: TimerKind<Spell>,
}

impl Zone {
    pub fn new(builder: KernelBuilder<World>) -> Self {
        let mut kernel = builder.build().unwrap();
        kernel.add_sections().unwrap();
        let read = |world: &World, object| world.titles.get(&object).cloned();
        let write = |world: &mut World, object, title| match title {
            Some(title) => _ = world.titles.insert(object, title),
            None => _ = world.titles.remove(&object),
        };
        kernel.add_records("titles", read, write).unwrap();
        let config = |name| {
            let config = TimerConfig::new(name).persistent();
            config.objects(|spell: &Spell| [spell.target, spell.caster])
        };
        let heal = kernel.add_timer_kind(config("heal"), |cx, timer: Expiry<Spell>| {
            cx.world.heroes[timer.payload.target].health += 1
        });
        let fade = config("fade").cleanup(|cx: &mut Context<World>, ended: EndedTimer<Spell>| {
            cx.world.news.push(format!("{:?}", ended.reason))
        });
        let fade = kernel.add_timer_kind(fade, |cx, timer: Expiry<Spell>| {
            _ = cx.cancel(timer.payload.ends)
        });
        kernel.on(|cx, it: &ObjectArrived| {
            let name = cx.world.heroes.get(it.object).map_or(0, |hero| hero.name);
            cx.world.news.push(format!("{name} from {}", it.from))
        });
        kernel.on(|cx, it: &ObjectDelivered| cx.world.news.push(format!("delivered to {}", it.to)));
        kernel.on(|cx, it: &MoveFailed| {
            let name = cx.world.heroes[it.object].name;
            cx.world.news.push(format!("{name} is back: {}", it.cause))
        });
        Self {
            kernel,
            world: World::default(),
            heal: heal.unwrap(),
            fade: fade.unwrap(),
        }
    }

    /// The zone "north", whose news are a plain section.
    pub fn north() -> Self {
        let mut zone = Self::new(Kernel::builder().identity(1));
        let kernel = &mut zone.kernel;
        kernel.enable_moves("north", &["south"]).unwrap();
        (kernel.add_optional_section("news", |it| &it.news, |it| &mut it.news)).unwrap();
        kernel.on(|cx, line: &Line| cx.world.news.push(line.0.clone()));
        zone
    }

    /// One who heals in every second step, until that fades after `steps`.
    pub fn add_hero(&mut self, name: u32, steps: u64) -> ObjectId {
        let kernel = &mut self.kernel;
        let target = kernel.create_object().unwrap();
        let spell = Spell {
            target,
            ..Spell::default()
        };
        let ends =
            (kernel.schedule_repeating(self.heal, Ticks(2), Ticks(2), spell.clone())).unwrap();
        let buff = kernel
            .schedule(self.fade, Ticks(steps), Spell { ends, ..spell })
            .ok();
        let feelings = HashMap::from([(target, Feeling::Pride)]);
        let hero = Hero {
            name,
            health: 0,
            buff,
            feelings,
        };
        self.world.heroes.insert(target, hero);
        self.world.titles.insert(target, format!("Sir {name}"));
        target
    }

    pub fn step(&mut self) -> StepReport {
        self.kernel.step(&mut self.world, self.kernel.period())
    }

    #[track_caller]
    pub fn run(&mut self, steps: usize) {
        for _ in 0..steps {
            assert_eq!(self.step().faults, []);
        }
    }

    pub fn names(&self) -> Vec<u32> {
        Vec::from_iter(self.world.heroes.iter().map(|(_, hero)| hero.name))
    }
}
