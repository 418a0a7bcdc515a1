use std::sync::Arc;

use tickwright::{Event, Expiry, FaultPolicy, Kernel, ObjectId, Refusal, Ticks, WorkerConfig};

use crate::support::*;

/// Sets up something that panics in every step, and returns how a fault must name it.
type Saboteur = fn(&mut Kernel<Log>) -> &'static str;

const SABOTEURS: [Saboteur; 6] = [
    |kernel| {
        kernel
            .add_module("feed", |cx| cx.publish(Number(0)).unwrap())
            .unwrap();
        kernel.on(|_, _: &Number| panic!("boom"));
        "the listener of \"test.number\" at kernel/tests/kernel/faults.rs"
    },
    |kernel| {
        kernel
            .add_module("feed", |cx| cx.publish(Bulk(0)).unwrap())
            .unwrap();
        kernel.on_batch(|_, _: &[Bulk]| panic!("{}", String::from("boom")));
        "the listener of \"test.bulk\""
    },
    |kernel| {
        let kind = kernel.add_timer_kind("fuse", |_, _: Expiry<()>| panic!("boom"));
        kernel
            .schedule_repeating(kind.unwrap(), Ticks(1), Ticks(1), ())
            .unwrap();
        "timer kind \"fuse\""
    },
    |kernel| {
        kernel.add_module("rules", |_| panic!("boom")).unwrap();
        "module \"rules\""
    },
    |kernel| {
        kernel
            .add_views(1, |_, _: &mut u8, _| panic!("boom"))
            .unwrap();
        "view \"u8\""
    },
    |kernel| {
        let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
        let config = WorkerConfig::new("ai").lockstep(true);
        let work = |job: &mut tickwright::Job, (): &()| {
            job.emit(Number(0));
            job.fan_out(0..4, |part, _| assert!(part != 2, "boom"));
        };
        kernel.spawn_worker(config, &views, work).unwrap();
        kernel.on(|cx, _: &Number| cx.world.push(99));
        logged(kernel);
        "worker \"ai\""
    },
];

#[test]
fn a_panic_anywhere_is_named_and_the_policy_decides_what_follows() {
    let policies = [
        (FaultPolicy::Continue, 3),
        (FaultPolicy::Disable, 1),
        (FaultPolicy::Halt, 1),
    ];
    for (policy, expected_faults) in policies {
        for sabotage in SABOTEURS {
            let mut kernel = Kernel::<Log>::builder()
                .fault_policy(policy)
                .build()
                .unwrap();
            let name = sabotage(&mut kernel);
            kernel
                .add_module("bystander", |cx| cx.world.push(1))
                .unwrap();
            let mut log = Log::new();
            let reports = [(); 3].map(|()| step(&mut kernel, &mut log));

            let faults = Vec::from_iter(reports.iter().flat_map(|report| &report.faults));
            assert_eq!(faults.len(), expected_faults, "{name} under {policy:?}");
            assert!(faults[0].to_string().starts_with(name), "{}", faults[0]);
            assert_eq!(faults[0].message, "boom");
            assert_eq!(kernel.stats().counts.faults, expected_faults as u64);
            assert_eq!(reports[2].halted, policy == FaultPolicy::Halt);
            match policy {
                FaultPolicy::Halt => assert!(log.len() <= 1 && reports[2].tick == reports[0].tick),
                _ => assert_eq!(log, [1; 3]),
            }
        }
    }
}

#[test]
fn other_listeners_and_events_outlive_a_panic_unless_the_kernel_halts() {
    for (policy, expected) in [
        (FaultPolicy::Continue, &[0, 1, 2][..]),
        (FaultPolicy::Halt, &[0]),
    ] {
        let mut kernel = Kernel::<Log>::builder()
            .fault_policy(policy)
            .build()
            .unwrap();
        let token = Arc::new(());
        kernel.on(|_, owning: &Owning| assert_ne!(owning.0, 1));
        kernel.on(|cx, owning: &Owning| cx.world.push(owning.0));
        let mut lane = kernel.lane("owning").unwrap();
        (0..3).for_each(|n| lane.push(Owning(n, token.clone())).unwrap());
        assert_eq!(logged(&mut kernel), expected);
        drop(kernel);
        assert_eq!(undropped(&token), 0);
    }
}

#[derive(Event)]
#[event(name = "test.bomb")]
struct Bomb(Arc<()>);

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("in a destructor");
    }
}

#[test]
fn a_panicking_destructor_runs_once_and_harms_no_other_event() {
    for is_heard in [false, true] {
        let (mut kernel, token) = (logging_kernel(), Arc::new(()));
        if is_heard {
            kernel.on(|_, _: &Bomb| {});
        }
        let (mut lane, mut log) = (kernel.lane("bombs").unwrap(), Log::new());
        lane.push(Bomb(token.clone())).unwrap();
        lane.push(Number(1)).unwrap();
        let report = step(&mut kernel, &mut log);
        assert_eq!(report.faults[0].culprit.to_string(), "event \"test.bomb\"");
        assert_eq!(log, [1]);

        (0..2).for_each(|_| lane.push(Bomb(token.clone())).unwrap());
        drop(kernel);
        assert_eq!(undropped(&token), 0);
    }
}

#[test]
fn skipped_events_whose_destructors_panic_cost_their_batch_nothing() {
    #[derive(Event)]
    #[event(name = "test.parcel", batched)]
    struct Parcel(#[event(target)] ObjectId, u32, Option<Bomb>);

    let (mut kernel, mut log, token) = (kernel::<Log>(), Log::new(), Arc::new(()));
    kernel.on(|cx, parcel: &Parcel| cx.world.push(parcel.1));
    let alive = kernel.create_object().unwrap();
    for number in 0..3 {
        kernel
            .publish(Parcel(ObjectId::NULL, 9, Some(Bomb(token.clone()))))
            .unwrap();
        kernel.publish(Parcel(alive, number, None)).unwrap();
    }
    let counts = step(&mut kernel, &mut log).counts;
    assert_eq!(
        (log, counts.events_skipped, counts.faults, undropped(&token)),
        (vec![0, 1, 2], 3, 3, 0)
    );
}

#[test]
fn a_halted_kernel_accepts_nothing_and_strands_no_producer() {
    let mut kernel = Kernel::<()>::builder()
        .fault_policy(FaultPolicy::Halt)
        .build()
        .unwrap();
    kernel.add_module("fragile", |_| panic!("boom")).unwrap();
    let mut lane = kernel.lane(lane_for(4)).unwrap();
    let sender = kernel.lanes().open_sender("pool", 1).unwrap();
    let flooding =
        std::thread::spawn(move || (0..99).find_map(|n| lane.push_blocking(Number(n)).err()));
    assert!(step(&mut kernel, &mut ()).halted);
    let refusals = [
        flooding.join().unwrap(),
        sender.push(Number(0)).err(),
        kernel.publish(Number(0)).err(),
    ];
    assert_eq!(
        refusals.map(|refused| refused.unwrap().reason),
        [Refusal::Closed; 3]
    );
    assert!(kernel.lane("late").is_err());
}

#[test]
fn a_report_spells_out_the_first_faults_and_counts_all() {
    let mut kernel = kernel::<()>();
    kernel.on(|_, _: &Bulk| std::panic::resume_unwind(Box::new("two\nlines")));
    (0..100).for_each(|n| kernel.publish(Bulk(n)).unwrap());
    let report = step(&mut kernel, &mut ());
    assert_eq!((report.faults.len(), report.counts.faults), (64, 100));
    assert_eq!(report.faults[0].to_string().lines().count(), 1);
}

#[test]
fn two_types_with_one_name_are_reported_and_never_confused() {
    #[derive(Event)]
    #[event(name = "test.number")]
    struct Impostor(String);

    let (mut kernel, mut log) = (logging_kernel(), Log::new());
    let message = kernel.register::<Impostor>().unwrap_err().to_string();
    assert!(
        message.contains("::Impostor") && message.contains("::Number"),
        "{message}"
    );

    kernel.on(|cx, impostor: &Impostor| cx.world.push(impostor.0.len() as u32));
    kernel.publish(Number(1)).unwrap();
    kernel.publish(Impostor("ab".into())).unwrap();
    assert_eq!(step(&mut kernel, &mut log).faults[0].message, message);
    assert_eq!(log, [1, 2]);
}
