//! From the table of kinds to the kernel's.

use std::time::Duration;

use serde::de::value::{self, StrDeserializer};
use serde::{Deserialize, Serialize};
use tickwright::{ClockId, Context, EndedTimer, Kernel, ObjectId, TimerConfig, TimerKind};

use super::{Outcome, World};

#[derive(Deserialize)]
struct Row {
    id: u32,
    name: String,
    clock: String,
    persistent: Answer,
    arguments: String,
    cleanup: Answer,
}

/// Any other word is an error, and so cannot pass for "no".
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Yes,
    No,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Argument {
    Int(i32),
    Float(f32),
    Object(ObjectId),
    Script(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum ArgumentType {
    Int,
    Float,
    Object,
    Script,
}

/// Inline, and a script's name is data that it owns.
type Arguments = [Option<Argument>; 4];

pub struct Kind {
    pub name: String,
    pub handle: TimerKind<Arguments>,
    pub period: Duration,
    argument_types: Vec<ArgumentType>,
}

impl Kind {
    pub fn arguments_for(&self, person: ObjectId) -> Arguments {
        let mut types = self.argument_types.iter();
        std::array::from_fn(|_| {
            types.next().map(|sort| match sort {
                ArgumentType::Object => Argument::Object(person),
                ArgumentType::Script => Argument::Script(format!("on_{}", self.name)),
                ArgumentType::Float => Argument::Float(0.5),
                ArgumentType::Int => Argument::Int(1),
            })
        })
    }
}

fn objects_in(arguments: &Arguments) -> [ObjectId; 4] {
    arguments.each_ref().map(|argument| match argument {
        Some(Argument::Object(object)) => *object,
        _ => ObjectId::NULL,
    })
}

pub fn declare(kernel: &mut Kernel<World>) -> Outcome<Vec<Kind>> {
    let table = csv::ReaderBuilder::new()
        .trim(csv::Trim::All)
        .from_reader(&include_bytes!("timer-kinds.csv")[..]);
    let each = table.into_deserialize().map(|row| {
        let row: Row = row?;
        let clock = kernel.find_clock(&row.clock).ok_or("no such clock")?;
        let mut config = TimerConfig::new(&row.name)
            .transient()
            .clock(clock)
            .objects(objects_in);
        if row.persistent == Answer::Yes {
            config = config.persistent();
        }
        if row.cleanup == Answer::Yes {
            config = config.cleanup(|cx: &mut Context<'_, World>, ended: EndedTimer<_>| {
                *cx.world
                    .cleanups
                    .entry(format!("{:?}", ended.reason))
                    .or_default() += 1;
            });
        }
        let name = row.name.clone();
        let handle = kernel.add_timer_kind(config, move |cx, _| {
            *cx.world.expiries.entry(name.clone()).or_default() += 1
        })?;
        // A few seconds as the player feels them, which on the game's clock are minutes.
        let unit = Duration::from_secs(if clock == ClockId::GAME { 60 } else { 1 });
        Ok(Kind {
            name: row.name,
            handle,
            period: unit * (1 + row.id % 4),
            argument_types: (row.arguments.split_whitespace())
                .map(|word| ArgumentType::deserialize(StrDeserializer::<value::Error>::new(word)))
                .collect::<Result<_, _>>()?,
        })
    });
    each.collect()
}
