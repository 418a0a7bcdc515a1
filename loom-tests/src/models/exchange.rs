//! Loom's cells fail these models if a buffer is ever written while it is read, and `publish`
//! panics if it finds none free.

use loom::thread;

use super::{exhaustively, with_preemptions};
use crate::lockfree::exchange::{ExchangeReader, ExchangeWriter, exchange};

/// Prefers low buffers, so that one is reused as early as can be.
fn publish(writer: &mut ExchangeWriter<u32>, value: u32) {
    writer.publish(std::cmp::Reverse, |_, buffer| {
        *buffer = value;
        true
    });
}

#[test]
fn a_reader_sees_whole_views_that_never_go_back() {
    exhaustively(|| {
        let (mut writer, mut readers) = exchange(1, || 0);
        let mut reader = readers.remove(0);
        let reading = thread::spawn(move || {
            assert!([(); 3].map(|()| reader.read(|&view| view)).is_sorted());
            reader
        });
        (1..=4).for_each(|value| publish(&mut writer, value));
        assert_eq!(reading.join().unwrap().read(|&view| view), 4);
    });
}

#[test]
fn publishing_goes_on_around_a_frozen_reader_and_a_lively_one() {
    exhaustively(|| {
        let (mut writer, mut readers) = exchange(2, || 0);
        let mut lively = readers.remove(0);
        readers[0].read(|frozen| {
            let reading = thread::spawn(move || [(); 2].map(|()| lively.read(|&view| view)));
            (1..=4).for_each(|value| publish(&mut writer, value));
            assert!(reading.join().unwrap().is_sorted());
            assert_eq!(*frozen, 0);
        });
    });
}

#[test]
fn two_readers_may_share_a_buffer() {
    with_preemptions(4, || {
        let (mut writer, readers) = exchange(2, || 0);
        let spawn =
            |mut reader: ExchangeReader<u32>| thread::spawn(move || reader.read(|&view| view));
        let reading = Vec::from_iter(readers.into_iter().map(spawn));
        (1..=3).for_each(|value| publish(&mut writer, value));
        assert!(
            reading
                .into_iter()
                .all(|thread| thread.join().unwrap() <= 3)
        );
    });
}
