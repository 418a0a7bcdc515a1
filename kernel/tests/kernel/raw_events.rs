//! Event types that are registered at run time.

use std::alloc::Layout;

use tickwright::{
    Audience, Batch, Context, Error, Kernel, ObjectId, Priority, RawEventConfig, RawEventType,
    Refusal, Save, Scope,
};

use crate::support::*;

enum Mods {}

impl Audience for Mods {
    const NAME: &str = "mods";
}

fn byte(name: &str) -> RawEventConfig {
    RawEventConfig::new(name, Layout::new::<u8>())
}

#[test]
fn they_travel_in_order_with_the_rest() {
    let mut kernel = logging_kernel();
    let layout = Layout::from_size_align(3, 64).unwrap();
    let raw = kernel
        .register_raw(RawEventConfig::new("script.call", layout))
        .unwrap();
    let listener = |cx: &mut Context<Log>, bytes: &[u8]| {
        assert_eq!(bytes.as_ptr().addr() % 64, 0);
        cx.world.extend(bytes.iter().map(|&byte| u32::from(byte)));
    };
    kernel.on_raw(raw, listener).unwrap();
    let (mut lane, mut batch) = (kernel.lane(lane_for(8)).unwrap(), Batch::new());
    let sender = kernel.lanes().open_sender("tasks", 2).unwrap();
    assert_eq!(batch.push_raw(raw, &[1]), Err(Refusal::WrongSize));
    assert_eq!(lane.push_raw(raw, &[1]), Err(Refusal::WrongSize));
    assert_eq!(kernel.publish_raw(raw, &[1; 4]), Err(Refusal::WrongSize));
    for _wrapping in 0..10 {
        kernel.publish_raw(raw, &[1, 2, 3]).unwrap();
        batch.push(Number(4));
        batch.push_raw(raw, &[5, 6, 7]).unwrap();
        lane.push_batch(&mut batch).unwrap();
        lane.push_raw_blocking(raw, &[8, 9, 10]).unwrap();
        sender.push_raw(raw, &[11, 12, 13]).unwrap();
        assert_eq!(logged(&mut kernel), Log::from_iter(1..=13));
    }
    assert!(kernel.register_raw(byte("test.number")).is_err());
    assert!(kernel.register_raw(byte("Not a name")).is_err());
}

#[test]
fn one_whose_target_is_gone_reaches_no_further_listener() {
    let mut kernel = kernel::<Log>();
    let config = || RawEventConfig::new("test.hit", Layout::new::<[u32; 3]>());
    assert!(kernel.register_raw(config().target_at(5)).is_err());
    let hit = kernel.register_raw(config().target_at(4)).unwrap();
    for number in [1, 2] {
        let listener = move |cx: &mut Context<Log>, bytes: &[u8]| {
            cx.world.push(number);
            cx.destroy_object(bytemuck::pod_read_unaligned::<ObjectId>(&bytes[4..]));
        };
        kernel.on_raw(hit, listener).unwrap();
    }
    let bytes = [
        &[0; 4],
        bytemuck::bytes_of(&kernel.create_object().unwrap()),
    ]
    .concat();
    (0..2).for_each(|_| kernel.publish_raw(hit, &bytes).unwrap());
    let mut log = Log::new();
    assert_eq!(step(&mut kernel, &mut log).counts.events_skipped, 1);
    assert_eq!(log, [1]);
}

/// The engine logs each byte, and the scope the byte plus 100.
fn with_a_scope() -> (Kernel<Log>, RawEventType, Scope<Mods>) {
    let mut kernel = kernel::<Log>();
    let raw = kernel
        .register_raw(byte("test.byte").granted_to_all())
        .unwrap();
    let scope = kernel.open_scope::<Mods>("mod").unwrap();
    (kernel.on_raw_with_priority(raw, Priority(1), |cx, bytes| cx.world.push(bytes[0].into())))
        .unwrap();
    let mut inside = kernel.within(scope).unwrap();
    (inside.on_raw(raw, |cx, bytes| cx.world.push(u32::from(bytes[0]) + 100))).unwrap();
    (kernel, raw, scope)
}

#[test]
fn a_scope_hears_those_that_are_granted_and_alone_hears_its_own() {
    let (mut kernel, raw, scope) = with_a_scope();
    let secret = kernel.register_raw(byte("test.secret")).unwrap();
    let refused = kernel.within(scope).unwrap().on_raw(secret, |_, _| {});
    assert!(matches!(refused, Err(Error::NotGranted { .. })));

    kernel.publish_raw(raw, &[1]).unwrap();
    kernel
        .within(scope)
        .unwrap()
        .publish_raw(raw, &[2])
        .unwrap();
    assert_eq!(logged(&mut kernel), [1, 101, 102]);

    kernel
        .within(scope)
        .unwrap()
        .publish_raw(raw, &[3])
        .unwrap();
    kernel.publish_raw(raw, &[4]).unwrap();
    let mut log = Log::new();
    kernel.end_scope(&mut log, scope);
    assert_eq!(step(&mut kernel, &mut log).counts.events_skipped, 1);
    assert_eq!(log, [4]);
}

#[test]
fn a_save_keeps_a_scope_s_event_for_that_scope() {
    let (mut kernel, raw, scope) = with_a_scope();
    kernel
        .within(scope)
        .unwrap()
        .publish_raw(raw, &[1])
        .unwrap();
    kernel.publish_raw(raw, &[2]).unwrap();
    let bytes = kernel.save(&Log::new()).unwrap().to_bytes();

    let (mut later, ..) = with_a_scope();
    later
        .load(&mut Log::new(), &Save::from_bytes(&bytes).unwrap())
        .unwrap();
    let hashes = [&mut kernel, &mut later].map(|it| it.state_hash(&Log::new()).unwrap());
    assert_eq!(hashes[0], hashes[1]);
    assert_eq!(
        [logged(&mut kernel), logged(&mut later)],
        [[101, 2, 102]; 2]
    );
}

#[test]
fn publishing_one_within_a_scope_allocates_nothing() {
    let (mut kernel, raw, scope) = with_a_scope();
    let mut log = Log::with_capacity(10);
    let mut round = || {
        kernel
            .within(scope)
            .unwrap()
            .publish_raw(raw, &[1])
            .unwrap();
        step(&mut kernel, &mut log);
    };
    round();
    assert_eq!(allocation_counter::measure(round).count_total, 0);
    assert_eq!(log, [101, 101]);
}
