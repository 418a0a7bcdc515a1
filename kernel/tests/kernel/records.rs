//! Events of awkward shapes, with and without envelopes and headers, arrive whole and are dropped once.

use std::cell::Cell;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickwright::{
    AnyEvent, ClientId, Event, Kernel, Lane, LaneConfig, Origin, Received, Receiver, Refusal, Rng,
    Sent, Side, Topics,
};

use crate::support::{BulkHit, Number, Owning, kernel, logged, logging_kernel, step, undropped};

/// Its size is no whole number of words.
#[derive(Event, Clone, Copy)]
#[event(name = "record.odd")]
struct Odd([u32; 3]);

#[derive(Event, Clone, Copy)]
#[event(name = "record.odd_batched", batched)]
struct OddBatched([u32; 3]);

#[derive(Event, Clone, Copy)]
#[event(name = "record.even_batched", batched)]
struct EvenBatched([u64; 2]);

#[derive(Event, Clone, Copy)]
#[event(name = "record.empty")]
struct Empty;

/// It is lent as a copy, and its first listener changes it.
#[derive(Event)]
#[event(name = "record.aligned")]
#[repr(align(32))]
struct Aligned(u32, Cell<Option<Arc<()>>>);

/// Too large and too strictly aligned to lie inside a `Decoded`.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "record.large", codec)]
#[repr(align(16))]
struct Large([u32; 20], String);

#[derive(Default, Debug, PartialEq)]
struct Heard {
    ordered: Vec<(&'static str, u32, Origin)>,
    odd: Vec<u32>,
    even: Vec<u32>,
}

fn listen(kernel: &mut Kernel<Heard>) {
    fn on<E: Event>(kernel: &mut Kernel<Heard>, number: fn(&E) -> u32) {
        kernel.on(move |cx, event: &E| {
            assert!(std::ptr::from_ref(event).is_aligned());
            cx.world.ordered.push((E::NAME, number(event), cx.origin()));
        });
    }
    on(kernel, |&Odd([a, b, c])| a + b - c);
    on(kernel, |Empty| 0);
    on(kernel, |Owning(number, _)| *number);
    on(kernel, |Large(numbers, text)| {
        numbers[19] + text.len() as u32
    });
    on(kernel, |Aligned(number, token)| {
        token.take().map_or(0, |_| *number)
    });
    kernel.on(|_, Aligned(_, token)| assert!(token.take().is_none()));
    let by_name = |_: &mut tickwright::Context<'_, Heard>, event: AnyEvent<'_>| {
        assert!(event.get::<Aligned>().unwrap().1.take().is_none());
    };
    kernel
        .on_topics(Topics::name(Aligned::NAME), by_name)
        .unwrap();
    kernel.on(|cx, &OddBatched([a, b, c])| cx.world.odd.push(a + b - c));
    kernel.on(|cx, &EvenBatched([a, b])| cx.world.even.push((2 * a - b) as u32));
}

/// Pushes the event, now and then as from a client, and notes it if it is accepted.
fn push<E: Event>(lane: &mut Lane, is_received: bool, (event, number): (E, u32), due: &mut Heard) {
    let side = Side::from(ClientId(number.into()));
    let (pushed, origin) = match is_received {
        true => (
            lane.push(Received::from(side, event)).is_ok(),
            Origin::Network(side),
        ),
        false => (lane.push(event).is_ok(), Origin::Local),
    };
    due.ordered
        .extend(pushed.then_some((E::NAME, number, origin)));
}

#[test]
fn runs_of_every_shape_go_round_a_small_lane_whole_and_in_order() {
    for seed in 0..40 {
        let (mut kernel, mut rng, token) = (kernel::<Heard>(), Rng::new(seed), Arc::new(()));
        listen(&mut kernel);
        let config = LaneConfig::new("small").capacity_bytes(1024 << rng.below(3));
        let (mut lane, (mut heard, mut due)) = (kernel.lane(config).unwrap(), Default::default());
        let due: &mut Heard = &mut due;
        for _ in 0..200 {
            let (shape, is_received, len) = (rng.below(9), rng.chance(0.2), rng.below(40));
            let numbers = Vec::from_iter((0..len).map(|_| 1 + rng.below(1000)));
            let odd = Vec::from_iter(numbers.iter().map(|&number| Odd([number; 3])));
            let even = Vec::from_iter(numbers.iter().map(|&it| EvenBatched([it.into(); 2])));
            if shape == 0 && lane.push_slice(&odd).is_ok() {
                (due.ordered).extend(numbers.iter().map(|&it| (Odd::NAME, it, Origin::Local)));
            } else if shape == 1 && lane.push_slice(&even).is_ok() {
                due.even.extend(&numbers);
            }
            for number in numbers {
                let (lane, token) = (&mut lane, token.clone());
                match shape {
                    2 => push(lane, is_received, (Odd([number; 3]), number), due),
                    3 => push(lane, is_received, (Empty, 0), due),
                    4 => push(lane, is_received, (Owning(number, token), number), due),
                    5 => push(
                        lane,
                        is_received,
                        (Aligned(number, Some(token).into()), number),
                        due,
                    ),
                    6 => due
                        .odd
                        .extend(lane.push(OddBatched([number; 3])).ok().map(|()| number)),
                    7 => (due.even).extend(
                        lane.push(EvenBatched([number.into(); 2]))
                            .ok()
                            .map(|()| number),
                    ),
                    8 => {
                        let mut bytes = Vec::new();
                        AnyEvent::of(&Large([number; 20], "ab".into()))
                            .encode(&mut bytes)
                            .unwrap();
                        let decoded = kernel
                            .catalogue()
                            .decode_bytes(Large::NAME, &bytes)
                            .unwrap();
                        if lane.push(decoded).is_ok() {
                            due.ordered.push((Large::NAME, number + 2, Origin::Local));
                        }
                    }
                    _ => {}
                }
            }
            if rng.chance(0.5) {
                assert_eq!(step(&mut kernel, &mut heard).faults, []);
                assert!(heard == *due, "seed {seed}");
            }
        }
        // Whatever the lane still holds is dropped with the kernel.
        drop(kernel);
        assert_eq!(undropped(&token), 0, "seed {seed}");
    }
}

#[test]
fn a_long_run_of_one_type_takes_no_room_for_headers() {
    let kernel = &mut logging_kernel();
    let mut lane = (kernel.lane(LaneConfig::new("run").capacity_bytes(4096))).unwrap();
    let accepted = (0..)
        .take_while(|&it| lane.push(Number(it)).is_ok())
        .count() as u32;
    // With headers, 256 would fit.
    assert!(accepted > 490, "{accepted}");
    assert_eq!(logged(kernel), Vec::from_iter(0..accepted));
}

#[test]
fn a_listener_that_is_added_or_removed_inside_a_run_counts_from_the_next_event() {
    let (mut kernel, mut log) = (kernel::<Vec<u32>>(), Vec::new());
    let own = Arc::new(std::sync::OnceLock::new());
    let shared = own.clone();
    let first = kernel.on(move |cx, &Number(number)| match number {
        30 => _ = cx.on(|cx, &Number(number)| cx.world.push(number)),
        32 => _ = cx.off(*shared.get().unwrap()),
        _ => assert!(number < 32),
    });
    own.set(first).unwrap();
    let mut lane = kernel.lane("run").unwrap();
    (0..60).for_each(|number| lane.push(Number(number)).unwrap());
    assert_eq!(step(&mut kernel, &mut log).faults, []);
    assert_eq!(log, Vec::from_iter(31..60));
}

#[test]
fn a_refused_wrapper_comes_back_whole() {
    let mut kernel = kernel::<()>();
    kernel.register::<Large>().unwrap();
    let mut lane = (kernel.lane(LaneConfig::new("tiny").capacity_bytes(64))).unwrap();
    let mut bytes = Vec::new();
    AnyEvent::of(&Large([7; 20], "whole".into()))
        .encode(&mut bytes)
        .unwrap();
    let decoded = kernel
        .catalogue()
        .decode_bytes(Large::NAME, &bytes)
        .unwrap();
    let receiver = Receiver::only([1, 2, 3].map(ClientId));

    let refused = lane.push(Sent::to(receiver.clone(), decoded)).unwrap_err();
    assert_eq!(
        (refused.reason, &refused.event.receiver),
        (Refusal::TooLarge, &receiver)
    );

    let mut outbox = kernel.open_outbox("out").unwrap();
    kernel.publish(refused.event).unwrap();
    step(&mut kernel, &mut ());
    let sent = outbox.drain(|to, event| {
        assert_eq!(
            (to, event.get::<Large>().unwrap().1.as_str()),
            (&receiver, "whole")
        );
    });
    assert_eq!(sent, 1);
}

#[test]
fn a_decoded_event_that_no_queue_could_hold_is_too_large() {
    let mut kernel = Kernel::<()>::builder().max_queue_bytes(64).build().unwrap();
    kernel.register::<Large>().unwrap();
    let mut bytes = Vec::new();
    AnyEvent::of(&Large([7; 20], String::new()))
        .encode(&mut bytes)
        .unwrap();
    let decoded = kernel
        .catalogue()
        .decode_bytes(Large::NAME, &bytes)
        .unwrap();
    assert_eq!(
        kernel.publish(decoded).unwrap_err().reason,
        Refusal::TooLarge
    );
}

#[test]
fn a_panic_whose_payload_panics_does_not_make_a_lane_misread_a_streak() {
    struct Payload;

    impl Drop for Payload {
        fn drop(&mut self) {
            panic!("the payload's");
        }
    }

    #[derive(Event)]
    #[event(name = "record.bomb")]
    struct Bomb;

    impl Drop for Bomb {
        fn drop(&mut self) {
            std::panic::panic_any(Payload);
        }
    }

    let (kernel, token) = (kernel::<()>(), Arc::new(()));
    let mut lane = kernel.lane("lane").unwrap();
    lane.push(Bomb).unwrap();
    lane.push_slice(&[EvenBatched([0x1000; 2]); 20]).unwrap();
    lane.push(Owning(1, token.clone())).unwrap();
    drop(kernel);
    assert_eq!(undropped(&token), 0);
}

#[test]
fn a_batched_event_whose_target_is_gone_gives_its_sender_no_place_among_the_slices() {
    let (mut kernel, mut heard) = (kernel::<Vec<u32>>(), Vec::new());
    kernel.on(|cx, hit: &BulkHit| cx.world.push(hit.1));
    let [gone, living] = [(); 2].map(|()| kernel.create_object().unwrap());
    kernel.destroy_object(&heard, gone);
    for (client, target) in [(1, gone), (2, living), (1, living)] {
        (kernel.publish(Received::from(
            ClientId(client),
            BulkHit(target, client as u32),
        )))
        .unwrap();
    }
    assert_eq!(step(&mut kernel, &mut heard).counts.events_skipped, 1);
    assert_eq!(heard, [2, 1]);
}

#[test]
fn opening_a_wrapper_leaks_neither_its_receiver_nor_its_box() {
    let (mut kernel, mut bytes) = (kernel::<()>(), Vec::new());
    kernel.on(|_, _: &Large| {});
    AnyEvent::of(&Large([7; 20], "text".into()))
        .encode(&mut bytes)
        .unwrap();
    let mut outbox = kernel.open_outbox("out").unwrap();
    let mut send_one = || {
        let decoded = kernel
            .catalogue()
            .decode_bytes(Large::NAME, &bytes)
            .unwrap();
        kernel
            .send(Receiver::all_but([1, 2].map(ClientId)), decoded)
            .unwrap();
        step(&mut kernel, &mut ());
        assert_eq!(outbox.drain(|_, _| {}), 1);
    };
    (0..3).for_each(|_| send_one());
    let allocations = allocation_counter::measure(send_one);
    assert!(
        allocations.count_total > 0 && allocations.count_current == 0,
        "{allocations:?}"
    );
}
