//! Each request ends exactly once.

use std::collections::BTreeMap;
use std::sync::mpsc;

use tickwright::{
    Context, Error, Event, Job, Kernel, Question, Reply, RequestError, RequestId, Rng, Ticks,
    WorkerConfig, WorkerId,
};

use crate::support::*;

#[derive(Event, Clone)]
#[event(name = "maths.double", audiences(Game), bridged, reply = u32)]
struct Double(u32);

fn tell_of<A>(name: &'static str) -> impl FnMut(&mut Context<'_, Words, A>, &Reply<Double>) {
    move |cx, reply| {
        cx.world
            .push(format!("{name}:{}={:?}", reply.request.0, reply.outcome))
    }
}

fn with_worker(
    mut work: impl FnMut(&mut Job, Question<Double>) + Send + 'static,
) -> (Kernel<Words>, WorkerId) {
    let mut kernel = kernel::<Words>();
    kernel.on(tell_of("engine"));
    let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
    let config = WorkerConfig::new("maths")
        .lockstep(true)
        .lane_capacity_bytes(64);
    let worker = kernel.spawn_worker(config, &views, move |job, ()| job.receive(&mut work));
    (kernel, worker.unwrap())
}

fn answer(job: &mut Job, question: Question<Double>) {
    job.emit(question.answer(question.request.0 * 2));
}

fn said_in(kernel: &mut Kernel<Words>, steps: usize) -> Vec<String> {
    Vec::from_iter((0..steps).map(|_| said(kernel)))
}

#[test]
fn the_typed_answer_comes_once_and_the_timeout_never() {
    let (mut kernel, worker) = with_worker(|job, question| {
        answer(job, question.clone());
        answer(job, question);
    });
    kernel.ask(worker, Double(4), Ticks(3)).unwrap();
    assert_eq!(said_in(&mut kernel, 5), ["", "engine:4=Ok(8)", "", "", ""]);
    let stats = kernel.stats();
    assert_eq!(
        (
            stats.counts.answers_late,
            stats.requests_open,
            stats.timers_pending
        ),
        (1, 0, 0)
    );
}

#[test]
fn a_request_times_out_and_its_late_answer_is_dropped() {
    let (kept, questions) = mpsc::channel();
    let (mut kernel, worker) = with_worker(move |_, question| kept.send(question).unwrap());
    kernel.ask(worker, Double(1), Ticks(3)).unwrap();
    kernel.ask(worker, Double(2), Ticks(9)).unwrap();
    assert_eq!(said_in(&mut kernel, 3), ["", "", "engine:1=Err(TimedOut)"]);
    let mut lane = kernel.lane("helper").unwrap();
    questions
        .try_iter()
        .for_each(|question| lane.push(question.answer(0)).unwrap());
    assert_eq!(
        (said(&mut kernel), kernel.stats().counts.answers_late),
        ("engine:2=Ok(0)".into(), 1)
    );
}

#[test]
fn a_worker_that_is_gone_fails_its_open_requests_and_later_ones() {
    let (mut kernel, worker) = with_worker(|job, _| job.exit());
    kernel.ask(worker, Double(1), Ticks(9)).unwrap();
    said(&mut kernel);
    kernel.ask(worker, Double(2), Ticks(9)).unwrap();
    assert_eq!(
        said(&mut kernel),
        "engine:1=Err(WorkerGone) engine:2=Err(WorkerGone)"
    );
    kernel.ask(worker, Double(3), Ticks(9)).unwrap();
    assert_eq!(
        said_in(&mut kernel, 12).concat(),
        "engine:3=Err(WorkerGone)"
    );
}

#[test]
fn a_failed_job_fails_the_requests_that_it_was_given_and_no_others() {
    let (mut kernel, worker) = with_worker(|job, question| {
        assert_ne!(question.request.0, 13);
        answer(job, question);
    });
    kernel.ask(worker, Double(13), Ticks(9)).unwrap();
    said(&mut kernel);
    kernel.ask(worker, Double(1), Ticks(9)).unwrap();
    let mut words = Words::new();
    assert_eq!(step(&mut kernel, &mut words).faults.len(), 1);
    assert_eq!(
        [words.concat(), said(&mut kernel)],
        ["engine:13=Err(JobFailed)", "engine:1=Ok(2)"]
    );
}

#[test]
fn a_cancelled_request_ends_as_cancelled_and_so_does_one_at_shutdown() {
    let (mut kernel, worker) = with_worker(answer);
    let request = kernel.ask(worker, Double(1), Ticks(3)).unwrap();
    assert!(kernel.cancel_request(request) && !kernel.cancel_request(request));
    assert_eq!(said_in(&mut kernel, 4).concat(), "engine:1=Err(Cancelled)");
    kernel.ask(worker, Double(2), Ticks(3)).unwrap();
    let mut words = Words::new();
    kernel.shutdown(&mut words);
    assert_eq!(words, ["engine:2=Err(Cancelled)"]);
}

#[test]
fn a_reply_is_for_whoever_asked_and_a_request_ends_with_its_scope() {
    let (mut kernel, worker) = with_worker(answer);
    kernel.ask(worker, Double(0), Ticks(9)).unwrap();
    let [_, ended] = [("kept", 1), ("ended", 2)].map(|(name, number)| {
        let scope = kernel.open_scope::<Game>(name).unwrap();
        let mut within = kernel.within(scope).unwrap();
        within.on(tell_of(name));
        within.ask(worker, Double(number), Ticks(9)).unwrap();
        scope
    });
    said(&mut kernel);
    kernel.end_scope(&mut Words::new(), ended);
    assert_eq!(
        said_in(&mut kernel, 12).concat(),
        "engine:0=Ok(0) kept:1=Ok(2)"
    );
    assert_eq!(
        (
            kernel.stats().counts.answers_late,
            kernel.stats().requests_open
        ),
        (1, 0)
    );
}

#[test]
fn a_kernel_beyond_a_bridge_answers_until_it_is_gone() {
    #[derive(Event, Clone)]
    #[event(name = "maths.local", reply = ())]
    struct Local;

    let (mut near, mut far) = (kernel::<Words>(), kernel::<()>());
    near.on(tell_of("near"));
    far.serve(|_, double: &Double| double.0 * 2);
    far.serve(|_, _: &Double| 0);
    let (bridge, end) = near.open_bridge("far").unwrap();
    far.attach_bridge("near", end).unwrap();
    assert!(matches!(
        near.ask(bridge, Local, Ticks(9)),
        Err(Error::NotBridged { .. })
    ));
    near.ask(bridge, Double(1), Ticks(9)).unwrap();
    said(&mut near);
    step(&mut far, &mut ());
    near.ask(bridge, Double(2), Ticks(9)).unwrap();
    drop(far);
    assert_eq!(said(&mut near), "near:1=Ok(2) near:2=Err(WorkerGone)");
}

#[test]
fn open_requests_are_limited_and_none_is_lost_to_a_full_queue_or_the_budget() {
    let mut kernel = Kernel::<usize>::builder()
        .max_queue_bytes(4 << 20)
        .cascade_budget(10)
        .build()
        .unwrap();
    kernel.on(|cx, _: &Reply<Double>| *cx.world += 1);
    let (bridge, end) = kernel.open_bridge("nobody").unwrap();
    let asked = (0..70_000)
        .filter(|&n| kernel.ask(bridge, Double(n), Ticks(9)).is_ok())
        .count();
    drop(end);
    let mut replies = 0;
    let counts = kernel.shutdown(&mut replies).counts;
    assert_eq!(
        (asked, replies, counts.requests_refused),
        (65_536, 65_536, 70_000 - 65_536)
    );
}

#[test]
fn with_a_free_running_worker_racing_timeouts_and_cancels_each_request_ends_once() {
    type Outcomes = BTreeMap<RequestId, Result<u32, RequestError>>;
    let (mut kernel, mut outcomes) = (kernel::<Outcomes>(), Outcomes::new());
    kernel.on(|cx, reply: &Reply<Double>| {
        assert!(reply.outcome.is_err() || reply.outcome == Ok(reply.request.0 * 2));
        assert!(cx.world.insert(reply.id, reply.outcome).is_none());
    });
    let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
    let worker = kernel
        .spawn_worker("maths", &views, |job, ()| job.receive(answer))
        .unwrap();
    let (mut rng, mut asked) = (Rng::new(1), Vec::new());
    for number in 0..20_000 {
        asked.push(
            kernel
                .ask(worker, Double(number), Ticks(rng.below(400).into()))
                .unwrap(),
        );
        kernel.cancel_request(asked[asked.len().saturating_sub(1 + rng.below(400) as usize)]);
        assert_eq!(step(&mut kernel, &mut outcomes).faults, []);
    }
    assert_eq!(kernel.shutdown(&mut outcomes).faults, []);
    assert_eq!(Vec::from_iter(outcomes.into_keys()), asked);
}

#[test]
fn a_question_follows_what_was_published_before_it_and_a_panic_in_answering_fails_it_at_once() {
    let (mut near, mut far) = (kernel::<Words>(), kernel::<Words>());
    near.on(tell_of("near"));
    far.on(echo("far"));
    far.serve(|cx, double: &Double| cx.world.len() as u32 / double.0);
    let (bridge, end) = near.open_bridge("far").unwrap();
    far.attach_bridge("near", end).unwrap();
    near.publish(line("first")).unwrap();
    [1, 0]
        .into_iter()
        .for_each(|n| _ = near.ask(bridge, Double(n), Ticks(9)).unwrap());
    said(&mut near);
    assert_eq!(step(&mut far, &mut Words::new()).faults.len(), 1);
    assert_eq!(said(&mut near), "near:1=Ok(1) near:0=Err(JobFailed)");
}

#[test]
fn failures_that_breed_requests_cannot_grow_the_queue_without_bound() {
    let builder = Kernel::<()>::builder()
        .max_queue_bytes(4096)
        .cascade_budget(1000);
    let (mut kernel, mut other) = (builder.build().unwrap(), kernel::<()>());
    let (gone, _) = other.open_bridge("gone").unwrap();
    kernel.on(move |cx, _: &Reply<Double>| {
        (0..2).for_each(|_| _ = cx.ask(gone, Double(0), Ticks(1)))
    });
    kernel.ask(gone, Double(0), Ticks(1)).unwrap();
    assert!((0..50).all(|_| step(&mut kernel, &mut ()).deferred.unwrap().events < 400));
}

#[test]
fn requests_that_end_in_any_order_each_end_once() {
    #[derive(Event, Clone)]
    #[event(name = "test.ignored", reply = ())]
    struct Ignored;

    let mut kernel = kernel::<Vec<RequestId>>();
    kernel.on(|cx, reply: &Reply<Ignored>| cx.world.push(reply.id));
    let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
    let worker = kernel.add_worker("deaf", &views, |_, ()| {}).unwrap();
    let (mut rng, mut asked, mut ended) = (Rng::new(1), Vec::new(), Vec::new());
    for _ in 0..500 {
        asked.push(kernel.ask(worker.id(), Ignored, Ticks(100)).unwrap());
        for reach in [3, 3, asked.len()] {
            let id = asked[(asked.len() - 1).saturating_sub(rng.below(reach as u32) as usize)];
            let is_open = !ended.contains(&id);
            assert_eq!(kernel.cancel_request(id), is_open);
            ended.extend(is_open.then_some(id));
        }
    }
    // Those that are left fail in the order of asking.
    asked.retain(|id| !ended.contains(id));
    assert!(!asked.is_empty());
    let mut heard = Vec::new();
    kernel.shutdown(&mut heard);
    assert_eq!(heard, [ended, asked].concat());
}
