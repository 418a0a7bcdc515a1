use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use futures_lite::future::{block_on, poll_once};
use tickwright::events::Ready;
use tickwright::{Batch, Error, Event, Kernel, LaneConfig, Refusal, Refused};

use crate::support::*;

#[test]
fn pushes_succeed_while_the_tick_is_frozen_inside_a_drain() {
    let mut kernel = logging_kernel();
    let barrier = Arc::new(Barrier::new(2));
    let tick_side = barrier.clone();
    kernel.on(move |_, number: &Number| {
        if number.0 == 0 {
            tick_side.wait();
            tick_side.wait();
        }
    });
    let mut lane = kernel.lane(lane_for(8)).unwrap();
    lane.push(Number(0)).unwrap();
    let tick = thread::spawn(move || [logged(&mut kernel), logged(&mut kernel)]);
    barrier.wait();
    let accepted = (1..20)
        .take_while(|&n| lane.push(Number(n)).is_ok())
        .count();
    barrier.wait();
    assert_eq!(accepted, 7);
    assert_eq!(tick.join().unwrap(), [vec![0], Vec::from_iter(1..8)]);
}

#[test]
fn dropping_the_kernel_drops_queued_events_and_closes_its_lanes() {
    #[derive(Event)]
    #[event(name = "test.question")]
    struct Question(mpsc::Sender<()>);

    for has_stepped in [false, true] {
        let (mut kernel, token) = (logging_kernel(), Arc::new(()));
        let (mut lane, lanes) = (kernel.lane("worker").unwrap(), kernel.lanes());
        if has_stepped {
            logged(&mut kernel);
        }
        (0..3).for_each(|n| lane.push(Owning(n, token.clone())).unwrap());
        let (reply, answer) = mpsc::channel();
        lane.push(Question(reply)).unwrap();
        let waiting = thread::spawn(move || answer.recv());

        drop(kernel);
        assert_eq!(undropped(&token), 0);
        assert_eq!(waiting.join().unwrap(), Err(mpsc::RecvError));
        let refused = lane.push(Owning(9, token.clone())).unwrap_err();
        assert_eq!((refused.reason, refused.event.0), (Refusal::Closed, 9));
        assert!(matches!(lanes.open("late"), Err(Error::ShutDown)));
    }
}

#[test]
fn a_full_lane_hands_the_event_back_and_counts_it() {
    let mut kernel = logging_kernel();
    let mut lane = kernel.lane(lane_for(4)).unwrap();
    (0..4).for_each(|n| lane.push(Number(n)).unwrap());
    let refused = lane.push(Number(4)).unwrap_err();
    assert_eq!((refused.reason, refused.event), (Refusal::Full, Number(4)));
    assert_eq!(
        refused.to_string(),
        "test.number was refused: there is no room until the next step"
    );

    let reader = kernel.stats_reader();
    let before = thread::spawn(move || reader.read()).join().unwrap();
    assert_eq!(
        (before.lanes[0].depth_bytes, before.pushes_refused),
        (64, 1)
    );
    assert_eq!(logged(&mut kernel), [0, 1, 2, 3]);
    let after = &kernel.stats().lanes[0];
    assert_eq!((after.depth_bytes, after.high_water_bytes), (0, 64));
    assert_eq!((after.events, after.refused), (4, 1));
}

#[test]
fn what_is_larger_than_the_lane_is_refused_at_once_even_when_waiting() {
    #[derive(Event)]
    #[event(name = "test.large")]
    struct Large([u64; 8]);

    let kernel = logging_kernel();
    let mut lane = kernel.lane(lane_for(4)).unwrap();
    let refused = lane.push_blocking(Large([7; 8])).unwrap_err();
    assert_eq!(
        (refused.reason, refused.event.0),
        (Refusal::TooLarge, [7; 8])
    );
    assert_eq!(lane.push_slice(&[Number(0); 5]), Err(Refusal::TooLarge));
    let sender = kernel.lanes().open_sender(lane_for(4), 2).unwrap();
    assert_eq!(
        sender.push_blocking(Large([0; 8])).unwrap_err().reason,
        Refusal::TooLarge
    );
}

#[test]
fn a_refused_batch_stays_whole_and_lands_in_one_step() {
    let (mut kernel, token) = (logging_kernel(), Arc::new(()));
    kernel.on(|cx, owning: &Owning| cx.world.push(owning.0));
    let (mut lane, mut batch) = (kernel.lane(lane_for(4)).unwrap(), Batch::new());
    lane.push(Number(1)).unwrap();
    batch.push(Number(2));
    batch.push(Owning(3, token.clone()));
    batch.push(Number(4));
    assert_eq!(lane.push_batch(&mut batch), Err(Refusal::Full));
    assert_eq!(logged(&mut kernel), [1]);
    assert_eq!(lane.push_batch(&mut batch), Ok(()));
    assert!(batch.is_empty());
    assert_eq!((logged(&mut kernel), undropped(&token)), (vec![2, 3, 4], 0));
}

#[test]
fn lanes_drain_in_the_order_of_opening_after_what_was_published() {
    let mut kernel = logging_kernel();
    let lanes = kernel.lanes();
    let mut first = kernel.lane("first").unwrap();
    let second = lanes.open_sender("second", 2).unwrap();
    let mut third = thread::spawn(move || lanes.open("third"))
        .join()
        .unwrap()
        .unwrap();
    third.push(Number(3)).unwrap();
    second.push(Number(2)).unwrap();
    first.push(Number(1)).unwrap();
    kernel.publish(Number(0)).unwrap();
    assert_eq!(logged(&mut kernel), [0, 1, 2, 3]);
}

#[test]
fn a_flooding_producer_cannot_hold_a_step_open() {
    let mut kernel = logging_kernel();
    let mut lane = kernel.lane("flood").unwrap();
    lane.push(Number(0)).unwrap();
    kernel.on(move |_, number: &Number| lane.push(Number(number.0 + 1)).unwrap());
    assert_eq!([logged(&mut kernel), logged(&mut kernel)], [[0], [1]]);
}

#[test]
fn closing_a_lane_keeps_what_it_accepted_and_frees_its_place() {
    let mut kernel = tickwright::Kernel::<Log>::builder()
        .max_lanes(1)
        .build()
        .unwrap();
    kernel.on(|cx, number: &Number| cx.world.push(number.0));
    for round in 0..200 {
        let mut lane = kernel.lane("only").unwrap();
        assert!(matches!(
            kernel.lane("second"),
            Err(Error::LimitReached { limit: 1, .. })
        ));
        lane.push(Number(round)).unwrap();
        let id = lane.id();
        assert!(kernel.lanes().close(id));
        assert_eq!(lane.push(Number(0)).unwrap_err().reason, Refusal::Closed);
        drop(lane);
        assert_eq!(logged(&mut kernel), [round]);
        assert!(!kernel.lanes().close(id));
    }
    let stats = kernel.stats();
    assert_eq!((stats.lanes.len(), stats.pushes_refused), (64, 200));
    assert!(
        stats
            .lanes
            .iter()
            .all(|lane| lane.closed && lane.events == 1)
    );
}

#[test]
fn an_async_push_waits_for_the_step_that_makes_room() {
    let mut kernel = logging_kernel();
    let mut lane = kernel.lane(lane_for(4)).unwrap();
    lane.push_slice(&[Number(0); 4]).unwrap();
    let mut push = Box::pin(lane.push_async(Number(1)));
    assert!(block_on(poll_once(&mut push)).is_none());
    assert_eq!(logged(&mut kernel), [0; 4]);
    block_on(push).unwrap();
    assert_eq!(
        (logged(&mut kernel), kernel.stats().pushes_refused),
        (vec![1], 0)
    );
}

#[test]
fn waiting_producers_wake_when_the_kernel_goes() {
    let kernel = logging_kernel();
    let mut lane = kernel.lane(lane_for(4)).unwrap();
    let sender = kernel.lanes().open_sender(lane_for(4), 1).unwrap();
    let flood = |push: &mut dyn FnMut() -> Option<Refusal>| (0..9).find_map(|_| push());
    let through_sender = || flood(&mut || Some(sender.push_blocking(Number(0)).err()?.reason));
    thread::scope(|scope| {
        let waiters = [
            scope.spawn(|| flood(&mut || Some(lane.push_blocking(Number(0)).err()?.reason))),
            scope.spawn(through_sender),
            scope.spawn(through_sender),
        ];
        until(|| {
            kernel
                .stats()
                .lanes
                .iter()
                .all(|lane| lane.depth_bytes == 64)
        });
        drop(kernel);
        assert_eq!(
            waiters.map(|waiter| waiter.join().unwrap()),
            [Some(Refusal::Closed); 3]
        );
    });
}

#[test]
fn a_waiter_that_is_no_longer_polled_holds_up_no_other() {
    let mut kernel = logging_kernel();
    let sender = kernel.lanes().open_sender(lane_for(4), 1).unwrap();
    sender.push_slice(&[Number(0); 4]).unwrap();
    let mut neglected = Box::pin(sender.push_async(Number(9)));
    assert!(block_on(poll_once(&mut neglected)).is_none());
    let mut log = Log::new();
    thread::scope(|scope| {
        for _ in 0..20 {
            scope.spawn(|| sender.push_blocking(Number(1)).unwrap());
        }
        until(|| step(&mut kernel, &mut log).faults.is_empty() && log.len() == 24);
    });
}

#[test]
fn a_sender_keeps_its_order_across_its_lanes() {
    let mut kernel = logging_kernel();
    let sender = kernel.lanes().open_sender(lane_for(8), 3).unwrap();
    // The long pushes overflow to later lanes, while the short ones still fit the first.
    let numbers = Vec::from_iter((0..24).map(Number));
    for range in [0..2, 2..9, 9..10, 10..16, 16..21, 21..22, 22..24] {
        sender.clone().push_slice(&numbers[range]).unwrap();
    }
    assert_eq!(sender.push(Number(24)).unwrap_err().reason, Refusal::Full);
    assert_eq!(logged(&mut kernel), Vec::from_iter(0..24));
}

/// A full lane and a full sender, as a function each that makes a blocking push.
fn blocking_pushes(kernel: &Kernel<Log>) -> [Box<dyn FnMut() -> Option<Refusal> + Send>; 2] {
    let mut lane = kernel.lane(lane_for(4)).unwrap();
    let sender = kernel.lanes().open_sender(lane_for(4), 1).unwrap();
    lane.push_slice(&[Number(0); 4]).unwrap();
    sender.push_slice(&[Number(0); 4]).unwrap();
    let reason = |refused: Refused<Number>| {
        assert_eq!(refused.event.0, 7);
        refused.reason
    };
    [
        Box::new(move || lane.push_blocking(Number(7)).err().map(reason)),
        Box::new(move || sender.push_blocking(Number(7)).err().map(reason)),
    ]
}

#[test]
fn a_blocking_push_inside_a_step_is_refused() {
    let mut kernel = logging_kernel();
    let mut pushes = blocking_pushes(&kernel);
    kernel.on(move |_, _: &Ready| {
        assert_eq!(
            pushes.each_mut().map(|push| push()),
            [Some(Refusal::TickThread); 2]
        );
    });
    assert_eq!(logged(&mut kernel), [0; 8]);
    assert_eq!(kernel.stats().pushes_refused, 2);
}

#[test]
fn a_blocking_push_between_the_threads_own_steps_is_refused() {
    let attempts = [0, 1].map(|which| {
        let mut kernel = logging_kernel();
        thread::spawn(move || {
            logged(&mut kernel);
            blocking_pushes(&kernel)[which]()
        })
    });
    let refusals = attempts.map(|thread| thread.join().unwrap());
    assert_eq!(refusals, [Some(Refusal::TickThread); 2]);
}

#[test]
fn a_thread_that_has_handed_the_kernel_over_may_block() {
    let mut kernel = logging_kernel();
    logged(&mut kernel);
    let pushes = blocking_pushes(&kernel);
    let tick = thread::spawn(move || {
        let mut log = Log::new();
        until(|| step(&mut kernel, &mut log).faults.is_empty() && log.len() == 10);
    });
    assert_eq!(pushes.map(|mut push| push()), [None; 2]);
    tick.join().unwrap();
}

#[test]
fn events_of_any_size_and_alignment_arrive_intact() {
    #[derive(Event)]
    #[event(name = "test.aligned")]
    #[repr(align(128))]
    struct Aligned(u32);
    #[derive(Event)]
    #[event(name = "test.bulk_aligned", batched)]
    #[repr(align(64))]
    struct BulkAligned(u32);
    #[derive(Event, Clone, Copy)]
    #[event(name = "test.empty", batched)]
    struct Empty;

    let mut kernel = logging_kernel();
    let misalignment = |address: usize, alignment| (address % alignment) as u32;
    kernel.on(move |cx, e: &Aligned| {
        cx.world
            .push(e.0 + misalignment(std::ptr::from_ref(e).addr(), 128))
    });
    kernel.on_batch(move |cx, e: &[BulkAligned]| {
        cx.world.push(e[0].0 + misalignment(e.as_ptr().addr(), 64))
    });
    kernel.on_batch(|cx, events: &[Empty]| cx.world.push(events.len() as u32));
    let mut lane = kernel.lane(lane_for(16)).unwrap();
    for round in 0..50 {
        lane.push_slice(&[Empty; 3]).unwrap();
        lane.push(Aligned(round)).unwrap();
        lane.push(BulkAligned(round + 1)).unwrap();
        assert_eq!(logged(&mut kernel), [round, round + 1, 3]);
    }
    assert_eq!(
        lane.push_slice(&[Empty; usize::MAX]),
        Err(Refusal::TooLarge)
    );
}

#[test]
fn shutdown_delivers_what_was_accepted() {
    let (mut kernel, mut log) = (logging_kernel(), Log::new());
    let mut lane = kernel.lane("late").unwrap();
    kernel.publish(Number(1)).unwrap();
    lane.push(Number(2)).unwrap();
    assert_eq!(kernel.shutdown(&mut log).counts.events, 2);
    assert_eq!(log, [1, 2]);
    assert_eq!(lane.push(Number(3)).unwrap_err().reason, Refusal::Closed);
}

#[test]
fn a_batch_larger_than_its_lane_passes_in_pieces_and_in_order() {
    #[derive(Event)]
    #[event(name = "piece")]
    struct Piece(String);

    let (mut kernel, mut batch, mut seen) = (
        Kernel::<Vec<String>>::builder().build().unwrap(),
        Batch::new(),
        Vec::new(),
    );
    kernel.on(|cx, piece: &Piece| cx.world.push(piece.0.clone()));
    let mut lane = kernel
        .lane(LaneConfig::new("small").capacity_bytes(1024))
        .unwrap();
    let texts = Vec::from_iter((0..100).map(|number| format!("{number}")));
    texts
        .iter()
        .for_each(|text| batch.push(Piece(text.clone())));
    for _ in 0..4 {
        assert!(!batch.is_empty());
        (0..2).for_each(|_| lane.push_what_fits(&mut batch).unwrap());
        kernel.step(&mut seen, kernel.period());
    }
    assert_eq!((seen, kernel.stats().pushes_refused), (texts, 0));
    drop(kernel);
    batch.push(Piece(String::new()));
    assert_eq!(
        (lane.push_what_fits(&mut batch), batch.is_empty()),
        (Err(Refusal::Closed), false)
    );
}

#[test]
fn the_totals_count_every_lane_there_ever_was_under_a_bounded_number_of_names() {
    let mut kernel = logging_kernel();
    for number in 0..1100 {
        for name in ["save".to_owned(), format!("client {number}")] {
            let config = LaneConfig::new(name).capacity_bytes(64);
            kernel.lane(config).unwrap().push(Number(number)).unwrap();
        }
        assert_eq!(logged(&mut kernel), [number; 2]);
    }
    let totals = kernel.stats().lane_totals;
    let events = ["save", "client 0", ""].map(|name| totals[name].events);
    assert_eq!((events, totals.len()), ([1100, 1, 1100 - 1023], 1025));
}
