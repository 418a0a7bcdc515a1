use std::sync::Arc;

use loom::thread::{self, JoinHandle};

use super::{exhaustively, with_preemptions};
use crate::lockfree::dirty::{DirtyList, ObjectSlot};
use crate::shim::Ordering::Relaxed;
use crate::shim::{AtomicU32, Pages};

/// A slot, a generation and bits.
type Mark = (u32, u32, u32);

/// The list, used as a `Marker` with no log and the tick thread use it.
struct DirtyTable {
    slots: Pages<ObjectSlot>,
    list: DirtyList,
}

impl DirtyTable {
    fn renew(&self, index: usize, generation: u32) {
        self.slots[index].set_generation(generation);
    }

    fn mark(&self, index: u32, generation: u32, bits: u32) -> bool {
        let is_alive = self.slots[index as usize].generation() == generation;
        if is_alive {
            self.list
                .mark(&self.slots, index as usize, generation, bits);
        }
        is_alive
    }

    fn collapse(&self, mut report: impl FnMut(u32, u32, u32)) {
        self.list.collapse(|index, generation, bits| {
            if self.slots[index as usize].generation() == generation {
                report(index, generation, bits);
            }
        });
    }
}

/// Three slots in generation 1, of which the first and the last share a list.
fn table() -> Arc<DirtyTable> {
    let (slots, list) = (Pages::new(3), DirtyList::new(3));
    let table = DirtyTable { slots, list };
    (0..3).for_each(|index| table.renew(index, 1));
    Arc::new(table)
}

/// Returns the marks that were accepted.
fn spawn_marks(table: &Arc<DirtyTable>, marks: &'static [Mark]) -> JoinHandle<Vec<Mark>> {
    let table = table.clone();
    let is_accepted = move |&(index, generation, bits): &Mark| table.mark(index, generation, bits);
    let marking = thread::spawn(|| marks.iter().copied().filter(is_accepted).collect());
    // Loom finds other orders by moving an access ahead of the last one before it. Starting from the
    // collapse, the marker's own load of a head hides the collapse's, and the race is never tried.
    thread::yield_now();
    marking
}

/// Adds a pass to `reported`, one bit at a time.
fn collapse(table: &DirtyTable, reported: &mut Vec<Mark>) {
    let mut slots = Vec::new();
    table.collapse(|index, generation, bits| {
        assert!(!slots.contains(&index), "reported twice in one pass");
        slots.push(index);
        let single_bits = (0..8).map(|bit| bits & 1 << bit).filter(|&bit| bit != 0);
        reported.extend(single_bits.map(|bit| (index, generation, bit)));
    });
    reported.sort_unstable();
}

#[test]
fn marks_racing_two_collapses_are_each_reported_once() {
    exhaustively(|| {
        let (table, mut reported) = (table(), Vec::new());
        let marking = spawn_marks(&table, &[(0, 1, 1), (0, 1, 2), (2, 1, 1)]);
        collapse(&table, &mut reported);
        collapse(&table, &mut reported);
        let accepted = marking.join().unwrap();
        collapse(&table, &mut reported);
        assert_eq!((reported.len(), &reported), (3, &accepted));
    });
}

#[test]
fn two_threads_marking_one_slot_and_one_list_lose_nothing() {
    with_preemptions(3, || {
        let (table, mut reported) = (table(), Vec::new());
        let marking = [
            spawn_marks(&table, &[(0, 1, 1), (1, 1, 1)]),
            spawn_marks(&table, &[(2, 1, 1), (0, 1, 2)]),
        ];
        collapse(&table, &mut reported);
        marking
            .into_iter()
            .for_each(|thread| drop(thread.join().unwrap()));
        collapse(&table, &mut reported);
        assert_eq!(reported, [(0, 1, 1), (0, 1, 2), (1, 1, 1), (2, 1, 1)]);
    });
}

#[test]
fn a_slot_that_another_thread_lists_again_keeps_none_of_its_old_link() {
    exhaustively(|| {
        let (table, mut reported) = (table(), Vec::new());
        let marking = spawn_marks(&table, &[(0, 1, 2)]);
        assert!(table.mark(2, 1, 1) && table.mark(0, 1, 1));
        collapse(&table, &mut reported);
        marking.join().unwrap();
        table.list.check_lists();
        collapse(&table, &mut reported);
        assert_eq!(reported, [(0, 1, 1), (0, 1, 2), (2, 1, 1)]);
    });
}

#[test]
fn a_stale_mark_racing_slot_reuse_never_reaches_the_new_owner() {
    exhaustively(|| {
        let (table, mut reported) = (table(), Vec::new());
        let stale = spawn_marks(&table, &[(0, 1, 1)]);
        table.renew(0, 2);
        table.renew(0, 3);
        assert!(table.mark(0, 3, 2));
        collapse(&table, &mut reported);
        stale.join().unwrap();
        collapse(&table, &mut reported);
        assert_eq!(reported, [(0, 3, 2)]);
    });
}

#[test]
fn a_new_owners_mark_is_kept_whether_or_not_the_slot_was_still_linked() {
    for collapses_first in [false, true] {
        exhaustively(move || {
            let (table, mut reported) = (table(), Vec::new());
            assert!(table.mark(0, 1, 1));
            // This thread learns of the new owner from the slot alone.
            let marking = spawn_marks(&table, &[(0, 3, 2)]);
            if collapses_first {
                collapse(&table, &mut Vec::new());
            }
            table.renew(0, 3);
            collapse(&table, &mut reported);
            let accepted = marking.join().unwrap();
            collapse(&table, &mut reported);
            assert_eq!(reported, accepted);
        });
    }
}

#[test]
fn the_last_pass_to_report_an_object_sees_what_was_written_before_marking_it() {
    exhaustively(|| {
        let (table, value) = (table(), Arc::new(AtomicU32::new(0)));
        assert!(table.mark(0, 1, 1));
        let marking = {
            let (table, value) = (table.clone(), value.clone());
            thread::spawn(move || {
                value.store(7, Relaxed);
                table.mark(0, 1, 1)
            })
        };
        let mut replicated = 0;
        table.collapse(|_, _, _| replicated = value.load(Relaxed));
        assert!(marking.join().unwrap());
        table.collapse(|_, _, _| replicated = value.load(Relaxed));
        assert_eq!(replicated, 7);
    });
}

#[test]
fn the_lists_can_be_checked_while_another_thread_marks() {
    exhaustively(|| {
        let table = table();
        let checked = table.clone();
        let checking = thread::spawn(move || checked.list.check_lists());
        assert!(table.mark(0, 1, 1) && table.mark(2, 1, 1));
        checking.join().unwrap();
        assert_eq!(table.list.check_lists(), 2);
    });
}
