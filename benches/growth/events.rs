//! Events in a step, and requests.

use tickwright::{
    Audience, Event, FaultPolicy, Kernel, LaneConfig, Question, Reply, RequestError, Ticks,
};

use crate::{Fallible, Round, Row, STEP, counting};

pub const ROWS: &[Row] = &[
    ("pushing and delivering one", 10_000, events),
    ("a request to a worker, of as many open", 500, round_trips),
    ("a request whose server panics", 500, failures),
];

pub enum Unit {}

impl Audience for Unit {
    const NAME: &str = "unit";
}

#[derive(Event, Clone, Copy, Debug)]
#[event(name = "growth.counted", audiences(Unit))]
pub struct Counted(pub u64);

fn events(count: u32) -> Fallible<Round> {
    let mut kernel = Kernel::builder().build()?;
    kernel.on(|cx, event: &Counted| *cx.world += event.0);
    let mut lane = kernel.lane(LaneConfig::new("worker").capacity_bytes(16 * count as usize))?;
    counting(kernel, move |kernel, items| {
        (0..count).try_for_each(|_| lane.push(Counted(1)))?;
        kernel.step(items, STEP);
        Ok(())
    })
}

#[derive(Event, Clone)]
#[event(name = "growth.asked", reply = u64)]
struct Asked(u64);

/// The worker's job runs between the two steps, and its time counts.
fn round_trips(requests: u32) -> Fallible<Round> {
    let mut kernel = Kernel::builder().build()?;
    let views = kernel.add_views(1, |_, (): &mut (), _| {})?;
    let mut worker = kernel.add_worker("echo", &views, |job, ()| {
        job.receive(|job, question: Question<Asked>| job.emit(question.answer(question.request.0)));
    })?;
    kernel.on(|cx, reply: &Reply<Asked>| *cx.world += reply.outcome.unwrap_or(0));
    counting(kernel, move |kernel, items| {
        (0..requests).try_for_each(|_| kernel.ask(worker.id(), Asked(1), Ticks(1000)).map(drop))?;
        for _ in 0..2 {
            kernel.step(items, STEP);
            worker.run_due();
        }
        assert_eq!(*items, u64::from(requests), "each request is answered");
        Ok(())
    })
}

#[derive(Event, Clone)]
#[event(name = "growth.doomed", bridged, reply = ())]
struct Doomed;

/// Another kernel fails each by itself. Both kernels' time counts.
fn failures(requests: u32) -> Fallible<Round> {
    let mut kernel = Kernel::builder().build()?;
    let mut other = Kernel::builder()
        .fault_policy(FaultPolicy::Continue)
        .build()?;
    let (bridge, end) = kernel.open_bridge(LaneConfig::new("other").capacity_bytes(1 << 24))?;
    other.attach_bridge("asker", end)?;
    // This unwinds with no message.
    other.serve(|_, _: &Doomed| std::panic::resume_unwind(Box::new(())));
    kernel.on(|cx, reply: &Reply<Doomed>| {
        *cx.world += u64::from(reply.outcome == Err(RequestError::JobFailed));
    });
    counting(kernel, move |kernel, items| {
        (0..requests).try_for_each(|_| kernel.ask(bridge, Doomed, Ticks(1000)).map(drop))?;
        for _ in 0..4 {
            kernel.step(items, STEP);
            other.step(&mut (), STEP);
        }
        assert_eq!(*items, u64::from(requests), "each request fails");
        Ok(())
    })
}
