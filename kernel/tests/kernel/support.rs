//! Events and helpers that the tests share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use proptest::test_runner::{Config, RngSeed};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tickwright::{
    Audience, Context, Event, Expiry, FaultPolicy, Kernel, KernelBuilder, LaneConfig, ObjectId,
    StepReport, TimerKind,
};

/// The usual world: the numbers seen so far.
pub type Log = Vec<u32>;

#[derive(Event, Clone, Copy, Debug, PartialEq)]
#[event(name = "test.number")]
pub struct Number(pub u32);

#[derive(Event, Clone, Copy, Debug, PartialEq)]
#[event(name = "test.bulk", batched)]
pub struct Bulk(pub u32);

#[derive(Event, Clone, Copy)]
#[event(name = "test.hit")]
pub struct Hit(#[event(target)] pub ObjectId, pub u32);

#[derive(Event, Clone, Copy)]
#[event(name = "test.bulk_hit", batched)]
pub struct BulkHit(#[event(target)] pub ObjectId, pub u32);

/// Its token's count shows how many have not been dropped.
#[derive(Event, Debug)]
#[event(name = "test.owning")]
pub struct Owning(pub u32, pub Arc<()>);

pub fn undropped(token: &Arc<()>) -> usize {
    Arc::strong_count(token) - 1
}

/// It goes on after a fault, so that a test can see what follows, and needs no sections.
pub fn kernel<W: 'static>() -> Kernel<W> {
    let builder = Kernel::builder().fault_policy(FaultPolicy::Continue);
    let mut kernel = builder.build().unwrap();
    kernel.leave_world_out();
    kernel
}

/// A kernel that logs each `Number`.
pub fn logging_kernel() -> Kernel<Log> {
    let mut kernel = kernel::<Log>();
    kernel.on(|cx, number: &Number| cx.world.push(number.0));
    kernel
}

/// A timer kind that logs its payloads.
pub fn logging_kind(kernel: &mut Kernel<Log>) -> TimerKind<u32> {
    (kernel.add_timer_kind("log", |cx, timer: Expiry<u32>| {
        cx.world.push(*timer.payload)
    }))
    .unwrap()
}

pub fn step<W: 'static>(kernel: &mut Kernel<W>, world: &mut W) -> StepReport {
    kernel.step(world, kernel.period())
}

/// What one step logs.
pub fn logged(kernel: &mut Kernel<Log>) -> Log {
    let mut log = Log::new();
    step(kernel, &mut log);
    log
}

/// A lane with room for this many `Number`s.
pub fn lane_for(numbers: usize) -> LaneConfig {
    LaneConfig::new("small").capacity_bytes(16 * numbers)
}

pub fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Repeats `is_done` until it holds. The limit only keeps a broken kernel from hanging the tests.
#[track_caller]
pub fn until(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < Duration::from_secs(120), "never happened");
        std::thread::yield_now();
    }
}

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(0x71c4),
        failure_persistence: None,
        ..Config::default()
    }
}

/// A world in which callbacks say what they heard.
pub type Words = Vec<String>;

pub enum Game {}
impl Audience for Game {
    const NAME: &str = "game";
}

pub enum Mods {}
impl Audience for Mods {
    const NAME: &str = "mods";
}

/// Something that was said.
#[derive(Event, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[event(name = "chat.line", audiences(Game, Mods), bridged, codec)]
pub struct Line(pub String);

#[derive(Event, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[event(name = "chat.typed", audiences(Game), bridged, codec, batched)]
pub struct Typed(pub u32);

pub fn line(text: impl ToString) -> Line {
    Line(text.to_string())
}

/// A listener that says its name and the line.
pub fn echo<A>(name: &'static str) -> impl FnMut(&mut Context<'_, Words, A>, &Line) + use<A> {
    move |cx, line| cx.world.push(format!("{name}:{}", line.0))
}

/// A listener that says a word, whatever it hears.
pub fn say<A, E>(word: &'static str) -> impl FnMut(&mut Context<'_, Words, A>, &E) + use<A, E> {
    move |cx, _| cx.world.push(word.to_owned())
}

/// What one step without a fault says.
#[track_caller]
pub fn said(kernel: &mut Kernel<Words>) -> String {
    let mut words = Words::new();
    assert_eq!(step(kernel, &mut words).faults, []);
    words.join(" ")
}

/// A kernel whose whole world is one section.
pub fn saving<W: Serialize + DeserializeOwned + 'static>(builder: KernelBuilder<W>) -> Kernel<W> {
    let mut kernel = builder.build().unwrap();
    kernel
        .add_section("world", |world| world, |world| world)
        .unwrap();
    kernel
}
