use std::time::Duration;

use tickwright::{
    Error, Expiry, Kernel, KernelBuilder, LaneConfig, RawEventConfig, Refusal, Ticks,
};

use crate::support::*;

fn builder() -> KernelBuilder<Log> {
    Kernel::builder()
}

#[test]
fn a_setting_out_of_range_is_named() {
    let builders = [
        (
            "tick_rate is 0, but must be from 1 to 1000000",
            builder().tick_rate(0),
        ),
        ("timer_cap", builder().timer_cap(0)),
        ("cascade_budget", builder().cascade_budget(0)),
        ("max_lanes", builder().max_lanes(usize::MAX)),
        ("max_objects", builder().max_objects(u32::MAX)),
        ("max_timers", builder().max_timers(0)),
        ("max_queue_bytes", builder().max_queue_bytes(1)),
        (
            "a lane's capacity",
            builder().lane_capacity_bytes(usize::MAX),
        ),
    ];
    for (expected, builder) in builders {
        let message = builder.build().unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
    let mut kernel = kernel::<Log>();
    let kind = logging_kind(&mut kernel);
    let errors = [
        kernel.lane(LaneConfig::new("tiny").capacity_bytes(0)).err(),
        kernel.lanes().open_sender("none", 0).err(),
        kernel.add_views(255, |_, (): &mut (), _| {}).err(),
        kernel
            .schedule_repeating(kind, Ticks(1), Duration::ZERO, 0)
            .err(),
        kernel
            .add_timer_kind(
                tickwright::TimerConfig::new("huge").transient(),
                |_, _: Expiry<[u8; 1 << 17]>| {},
            )
            .err(),
    ];
    assert!(
        errors
            .iter()
            .all(|error| matches!(error, Some(Error::OutOfRange { .. })))
    );
}

#[test]
fn full_tables_refuse_count_and_recover() {
    let mut kernel = builder()
        .max_objects(1)
        .max_timers(1)
        .max_queue_bytes(64)
        .build()
        .unwrap();
    let kind = logging_kind(&mut kernel);
    kernel.register::<Bulk>().unwrap();
    let (object, timer) = (
        kernel.create_object().unwrap(),
        kernel.schedule(kind, Ticks(9), 0).unwrap(),
    );
    assert_eq!(
        kernel.create_object().unwrap_err().to_string(),
        "the limit of 1 objects is reached"
    );
    assert!(matches!(
        kernel.schedule(kind, Ticks(1), 0),
        Err(Error::LimitReached { .. })
    ));
    let ordered = (0..99)
        .find_map(|n| kernel.publish(Number(n)).err())
        .unwrap();
    let batched = (0..99).find_map(|n| kernel.publish(Bulk(n)).err()).unwrap();
    assert_eq!(
        (ordered.reason, ordered.event, batched.event),
        (Refusal::Full, Number(4), Bulk(16))
    );

    let counts = step(&mut kernel, &mut Log::new()).counts;
    assert_eq!(
        (
            counts.objects_refused,
            counts.timers_refused,
            counts.publishes_refused
        ),
        (1, 1, 2)
    );
    assert!(kernel.destroy_object(&Vec::new(), object) && kernel.cancel(timer));
    assert!(kernel.create_object().is_ok() && kernel.schedule(kind, Ticks(1), 0).is_ok());
    assert!(kernel.publish(Number(0)).is_ok());

    let raw = kernel.register_raw(RawEventConfig::new(
        "test.large",
        std::alloc::Layout::new::<[u8; 64]>(),
    ));
    assert_eq!(
        kernel.publish_raw(raw.unwrap(), &[0; 64]),
        Err(Refusal::TooLarge)
    );
}

#[test]
fn a_listener_beyond_the_limit_is_a_fault_and_is_never_called() {
    let mut kernel = kernel::<Log>();
    (0..1 << 20).for_each(|_| _ = kernel.on(|_, _: &Bulk| {}));
    let refused = kernel.on(|cx, _: &Number| cx.world.push(0));
    kernel.publish(Number(0)).unwrap();
    let mut log = Log::new();
    assert!(
        step(&mut kernel, &mut log).faults[0]
            .message
            .contains("1048576 listeners")
    );
    assert!(log.is_empty() && !kernel.off(refused));
}

#[test]
fn names_are_unique_within_their_sort() {
    let mut kernel = kernel::<Log>();
    let views = kernel.add_views(2, |_, (): &mut (), _| {}).unwrap();
    let mut add_each = || {
        [
            kernel.add_timer_kind::<()>("twin", |_, _| {}).err(),
            kernel.add_module("twin", |_| {}).err(),
            kernel.spawn_worker("twin", &views, |_, ()| {}).err(),
        ]
    };
    assert!(add_each().iter().all(Option::is_none));
    assert!(
        add_each()
            .iter()
            .all(|error| matches!(error, Some(Error::NameTaken { .. })))
    );
}

#[test]
fn another_kernels_timer_kind_cannot_misread_a_payload() {
    let foreign = kernel::<Log>()
        .add_timer_kind::<String>("text", |_, _| {})
        .unwrap();
    let mut kernel = kernel::<Log>();
    logging_kind(&mut kernel);
    assert!(matches!(
        kernel.schedule(foreign, Ticks(1), "no".into()),
        Err(Error::Foreign { .. })
    ));
}

#[test]
fn another_kernels_timer_kind_cannot_put_a_timer_on_the_wrong_clock() {
    let config = tickwright::TimerConfig::new("log")
        .transient()
        .clock(tickwright::ClockId::ANIMATION);
    let foreign = kernel::<Log>()
        .add_timer_kind::<u32>(config, |_, _| {})
        .unwrap();
    let mut kernel = kernel::<Log>();
    logging_kind(&mut kernel);
    assert!(matches!(
        kernel.schedule(foreign, Ticks(1), 7),
        Err(Error::Foreign { .. })
    ));
}

#[test]
fn a_kernel_can_move_to_another_thread_whatever_its_world() {
    let mut kernel = kernel::<std::rc::Rc<()>>();
    let tick = std::thread::spawn(move || step(&mut kernel, &mut Default::default()).tick);
    assert_eq!(tick.join().unwrap().0, 1);
}
