//! What loading and rolling back do to the scopes and timers that are there.

use tickwright::events::ScopeNeeded;
use tickwright::{
    ClientId, Context, Decoded, EndedTimer, Event, Expiry, Job, Kernel, Received, Sent, Ticks,
    TimerConfig, WorkerTask,
};

use crate::support::*;

fn reopening() -> Kernel<Words> {
    let mut kernel = saving::<Words>(Kernel::builder());
    kernel.on(|cx, needed: &ScopeNeeded| {
        let (scope, path) = (
            cx.open_scope::<Game>(&*needed.path).unwrap(),
            needed.path.clone(),
        );
        cx.within(scope)
            .unwrap()
            .on(move |cx, _: &Line| cx.world.push(path.to_string()));
    });
    kernel
}

#[test]
fn scopes_are_opened_again_in_the_order_that_they_had() {
    let (mut first, mut second) = (reopening(), reopening());
    for name in ["town", "cellar", "well"] {
        first.open_scope::<Game>(name).unwrap();
    }
    second
        .load(&mut Words::new(), &first.save(&Words::new()).unwrap())
        .unwrap();
    second.publish(line("")).unwrap();
    assert_eq!(said(&mut second), "town cellar well");
}

#[test]
fn after_a_load_no_way_in_delivers_from_a_client_whose_id_the_save_has_for_another() {
    let (mut first, mut second) = (logging_kernel(), logging_kernel());
    first.client_ids().note_given(ClientId(5));
    second.client_ids().note_given(ClientId(1));
    let save = first.save(&Log::new()).unwrap();
    second.load(&mut Log::new(), &save).unwrap();
    let newcomer = second.client_ids().first_unused();
    let mut lane = second.lane("lane").unwrap();
    let sender = second.lanes().open_sender("sender", 1).unwrap();
    for (client, number) in [(ClientId(1), 1), (newcomer, 2)] {
        lane.push(Received::from(client, Number(number))).unwrap();
        sender.push(Received::from(client, Number(number))).unwrap();
    }
    assert_eq!(logged(&mut second), [2, 2]);
}

#[test]
fn a_scope_that_a_cleanup_ends_during_a_load_is_opened_again() {
    let mut kernel = reopening();
    let config = TimerConfig::new("limit").persistent().cleanup(
        |cx: &mut Context<Words>, _: EndedTimer<()>| {
            cx.find_scope::<Game>("round")
                .map(|round| cx.end_scope(round));
        },
    );
    let limit = kernel.add_timer_kind(config, |_, _| {}).unwrap();
    kernel.open_scope::<Game>("round").unwrap();
    kernel.schedule(limit, Ticks(5), ()).unwrap();
    let save = kernel.save(&Words::new()).unwrap();
    kernel.load(&mut Words::new(), &save).unwrap();
    assert!(kernel.find_scope::<Game>("round").is_some());
}

#[test]
fn a_rollback_runs_no_cleanup_and_survives_a_payload_that_panics_as_it_is_dropped() {
    #[derive(Clone)]
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("bang");
        }
    }
    let (mut kernel, mut words) = (kernel::<Words>(), Words::new());
    let config = TimerConfig::new("tidy")
        .transient()
        .cleanup(|cx: &mut Context<Words>, _: EndedTimer<()>| cx.world.push("cleanup".into()));
    let tidy = kernel.add_timer_kind(config, |_, _| {}).unwrap();
    let bomb = kernel
        .add_timer_kind(
            tickwright::TimerConfig::new("bomb").transient(),
            |_, _: Expiry<Bomb>| {},
        )
        .unwrap();
    let snapshot = kernel.snapshot(&words).unwrap();
    let map = kernel.open_scope::<Game>("map").unwrap();
    kernel
        .within(map)
        .unwrap()
        .schedule(tidy, Ticks(9), ())
        .unwrap();
    kernel.schedule(bomb, Ticks(9), Bomb).unwrap();
    kernel.restore(&mut words, &snapshot).unwrap();
    assert_eq!(step(&mut kernel, &mut words).faults[0].message, "bang");
    assert_eq!((words.len(), kernel.stats().timers_pending), (0, 0));
}

#[test]
fn a_workers_mail_comes_back_in_the_wrappers_that_it_was_told_in() {
    fn with_reader() -> (Kernel<Words>, WorkerTask) {
        let mut kernel = saving::<Words>(Kernel::builder());
        kernel.on(echo("read"));
        let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
        let task = kernel.add_worker("reader", &views, |job, ()| {
            fn read<E: Event>(job: &mut Job, show: fn(E) -> String) {
                job.receive(|job, event| job.emit(line(show(event))));
            }
            let text_of = |event: Decoded| format!("{:?}", event.event().get::<Line>());
            read(job, text_of);
            read(job, |it: Received<Decoded>| {
                format!("{:?} {:?}", it.sender, it.event.event().get::<Line>())
            });
            read(job, |it: Received<Sent<Line>>| format!("{it:?}"));
            read(job, |it: Received<Line>| format!("{it:?}"));
            read(job, |it: Sent<Line>| format!("{it:?}"));
            read(job, |it: Line| format!("{it:?}"));
        });
        (kernel, task.unwrap())
    }
    let read_out = |kernel: &mut Kernel<Words>, task: &mut WorkerTask| {
        said(kernel);
        task.run_due();
        said(kernel)
    };

    let (mut kernel, mut task) = with_reader();
    let (worker, sender, words) = (task.id(), ClientId(3), &mut Words::new());
    let sent = |text| Sent::to(ClientId(4), line(text));
    let decoded = |payload: &[u8]| kernel.catalogue().decode_bytes(Line::NAME, payload);
    let (bare, wrapped) = (decoded(b"\x01e").unwrap(), decoded(b"\x01f").unwrap());
    kernel.tell(worker, line("a")).unwrap();
    kernel.tell(worker, sent("b")).unwrap();
    (kernel.tell(worker, Received::from(sender, line("c")))).unwrap();
    (kernel.tell(worker, Received::from(sender, sent("d")))).unwrap();
    kernel.tell(worker, bare).unwrap();
    (kernel.tell(worker, Received::from(sender, wrapped))).unwrap();
    let (save, snapshot) = (kernel.save(words).unwrap(), kernel.snapshot(words).unwrap());
    let expected = read_out(&mut kernel, &mut task);
    assert_eq!(expected.matches("read:").count(), 6);

    kernel.restore(words, &snapshot).unwrap();
    let restored = [(); 2].map(|()| read_out(&mut kernel, &mut task));
    assert_eq!(restored.concat(), expected);

    let (mut later, mut task) = with_reader();
    later.load(words, &save).unwrap();
    let again = later.save(words).unwrap();
    later.load(words, &again).unwrap();
    assert_eq!(read_out(&mut later, &mut task), expected);
}

#[test]
fn a_snapshot_goes_into_a_kernel_whose_kinds_have_other_places_and_types() {
    #[derive(tickwright::Sections, Default)]
    struct Old {
        paid: Vec<u8>,
    }
    #[derive(tickwright::Sections, Default)]
    struct New {
        paid: Vec<u64>,
    }
    let mut old = tickwright::Kernel::<Old>::builder().build().unwrap();
    old.add_sections().unwrap();
    let wages = old.add_timer_kind::<u8>("wages", |_, _| {}).unwrap();
    old.schedule(wages, tickwright::Ticks(1), 200).unwrap();
    let snapshot = old.snapshot(&Old { paid: vec![130] }).unwrap();
    drop(old);

    for has_another_first in [false, true] {
        let (mut kernel, mut world) = (
            tickwright::Kernel::<New>::builder().build().unwrap(),
            New::default(),
        );
        kernel.add_sections().unwrap();
        if has_another_first {
            kernel.add_timer_kind::<()>("first", |_, _| {}).unwrap();
        }
        (kernel.add_timer_kind::<u64>("wages", |cx, timer| cx.world.paid.push(*timer.payload)))
            .unwrap();
        kernel.restore(&mut world, &snapshot).unwrap();
        kernel.step(&mut world, kernel.period());
        assert_eq!(world.paid, [130, 200]);
    }
}
