//! The checks of a ring's invariants, on rings that are corrupted.

use super::*;
use crate::erased::Raw;

/// A ring with one record of three words.
fn filled() -> (Producer, Consumer) {
    let (mut producer, consumer) = ring(8);
    producer.push(&mut Raw::new(0, &[0; 8]).unwrap()).unwrap();
    (producer, consumer)
}

#[test]
#[should_panic = "out of order"]
fn the_check_finds_a_producer_that_would_overwrite_unread_records() {
    let (mut producer, _consumer) = filled();
    producer.limit += 1;
    producer.check_invariants();
}

#[test]
#[should_panic = "not what was released"]
fn the_check_finds_room_that_was_never_released() {
    let (_producer, consumer) = filled();
    consumer.ring.head.store(3, Relaxed);
    consumer.check_invariants();
}

#[test]
#[should_panic = "inside a record"]
fn the_check_finds_a_record_that_is_half_published() {
    let (_producer, consumer) = filled();
    // Its drop would read what is corrupted.
    let mut consumer = std::mem::ManuallyDrop::new(consumer);
    consumer.ring.tail.store(2, Relaxed);
    consumer.refresh();
    consumer.check_invariants();
}

#[test]
#[cfg(debug_assertions)]
#[should_panic = "out of order"]
fn a_debug_build_checks_at_each_push() {
    let (mut producer, _consumer) = filled();
    producer.limit += 1;
    let _ = producer.push(&mut Raw::new(0, &[]).unwrap());
}
