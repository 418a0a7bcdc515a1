use std::collections::BTreeMap;
use std::sync::Barrier;
use std::thread;

use proptest::prelude::*;
use proptest::sample::Index;
use tickwright::{DirtyMask, Kernel, ObjectId};

use crate::support::*;

fn pass(kernel: &mut Kernel<()>) -> Vec<(ObjectId, u32)> {
    step(kernel, &mut ());
    let mut changes = Vec::from_iter(kernel.changes().iter().map(|c| (c.object, c.mask.0)));
    changes.sort_unstable();
    changes
}

#[test]
fn a_mark_made_after_the_collapse_is_reported_once_in_the_next_pass() {
    let mut kernel = kernel::<()>();
    let (object, marker) = (kernel.create_object().unwrap(), kernel.marker());
    let mut late_marks = vec![DirtyMask(2)];
    // Views are filled after the collapse, within the same step.
    let fill = move |(): &(), (): &mut (), _: tickwright::Missing| {
        late_marks.pop().map(|mask| marker.mark_dirty(object, mask));
    };
    kernel.add_views(1, fill).unwrap();
    kernel.mark_dirty(object, DirtyMask(1));
    assert_eq!(pass(&mut kernel), [(object, 1)]);
    assert_eq!(pass(&mut kernel), [(object, 2)]);
    assert_eq!(pass(&mut kernel), []);
}

#[test]
fn marks_racing_the_collapse_are_each_reported_once() {
    let mut kernel = kernel::<()>();
    let objects = Vec::from_iter((0..5000).map(|_| kernel.create_object().unwrap()));
    let (marker, mut reported) = (kernel.marker(), vec![0_u32; objects.len()]);
    let mut collect = || {
        for (object, bits) in pass(&mut kernel) {
            assert_eq!(reported[object.index()] & bits, 0, "reported twice");
            reported[object.index()] |= bits;
        }
    };
    thread::scope(|scope| {
        let (objects, marker) = (&objects, &marker);
        let threads = [0, 8, 16, 24].map(|first| {
            scope.spawn(move || {
                for mask in (first..first + 8).map(|bit| DirtyMask(1 << bit)) {
                    assert!(
                        objects
                            .iter()
                            .all(|&object| marker.mark_dirty(object, mask))
                    );
                }
            })
        });
        until(|| {
            collect();
            threads.iter().all(|thread| thread.is_finished())
        });
    });
    collect();
    assert!(reported.iter().all(|&bits| bits == u32::MAX));
}

/// More than a thread's log holds.
const MANY_MARKS: usize = 40_000;

#[test]
fn no_mark_is_lost_beyond_a_threads_log() {
    let mut kernel = kernel::<()>();
    let mut objects = Vec::from_iter((0..MANY_MARKS).map(|_| kernel.create_object().unwrap()));
    let marker = kernel.marker();
    for bits in [1, 2, 4] {
        assert!((objects.iter()).all(|&object| marker.mark_dirty(object, DirtyMask(bits))));
        // The last is on the list, and its slot's next owner must find its own marks there.
        let last = objects.last_mut().unwrap();
        assert!(marker.mark_dirty(*last, DirtyMask(8)) && kernel.destroy_object(&(), *last));
        *last = kernel.create_object().unwrap();
        assert!(marker.mark_dirty(*last, DirtyMask(bits)));
        let expected = Vec::from_iter(objects.iter().map(|&object| (object, bits)));
        let mut reported = pass(&mut kernel);
        reported.sort_unstable_by_key(|(object, _)| object.index());
        assert!(reported == expected);
    }
}

#[test]
fn no_mark_is_lost_when_there_are_more_threads_than_logs() {
    let mut kernel = kernel::<()>();
    let objects = Vec::from_iter((0..40).map(|_| kernel.create_object().unwrap()));
    let (marker, all_alive) = (kernel.marker(), Barrier::new(objects.len()));
    thread::scope(|scope| {
        for &object in &objects {
            let (marker, all_alive) = (&marker, &all_alive);
            scope.spawn(move || {
                for bits in [1, 2] {
                    marker.mark_dirty(object, DirtyMask(bits));
                    all_alive.wait();
                }
            });
        }
    });
    let expected = Vec::from_iter(objects.iter().map(|&object| (object, 3)));
    assert_eq!(pass(&mut kernel), expected);
}

#[test]
fn a_mark_from_before_a_restore_does_not_reach_the_next_object_with_that_handle() {
    for marks in [1, MANY_MARKS] {
        let mut kernel = kernel::<()>();
        let (empty, marker) = (kernel.snapshot(&()).unwrap(), kernel.marker());
        let object = kernel.create_object().unwrap();
        assert!((0..marks).all(|_| marker.mark_dirty(object, DirtyMask(1))));
        kernel.restore(&mut (), &empty).unwrap();
        assert_eq!(kernel.create_object().unwrap(), object);
        assert_eq!(pass(&mut kernel), []);
    }
}

#[test]
fn a_reused_slot_carries_none_of_the_old_bits() {
    let mut kernel = kernel::<()>();
    let (old, marker) = (kernel.create_object().unwrap(), kernel.marker());
    kernel.mark_dirty(old, DirtyMask(1));
    assert!(marker.mark_dirty(old, DirtyMask(2)));
    kernel.destroy_object(&(), old);
    let new = kernel.create_object().unwrap();
    assert_eq!(new.index(), old.index());
    kernel.mark_dirty(old, DirtyMask(4));
    assert!(!marker.mark_dirty(old, DirtyMask(8)));
    assert!(marker.mark_dirty(new, DirtyMask(16)));
    assert_eq!(pass(&mut kernel), [(new, 16)]);
}

#[test]
fn the_first_marker_keeps_the_pending_changes_and_the_free_slots() {
    let mut kernel = kernel::<()>();
    let [kept, first, second] = [(); 3].map(|()| kernel.create_object().unwrap());
    kernel.mark_dirty(kept, DirtyMask(1));
    assert!(kernel.destroy_object(&(), first) && kernel.destroy_object(&(), second));
    assert!(kernel.marker().mark_dirty(kept, DirtyMask(2)));
    kernel.mark_dirty(kept, DirtyMask(4));
    assert_eq!(pass(&mut kernel), [(kept, 7)]);
    let reused = [(); 3].map(|()| kernel.create_object().unwrap().index());
    assert_eq!(reused, [2, 1, 3]);
}

#[test]
fn null_and_made_up_handles_are_never_alive() {
    let mut kernel = kernel::<()>();
    let marker = kernel.marker();
    let gone = kernel.create_object().unwrap();
    kernel.destroy_object(&(), gone);
    for bits in [0, 1, 2 << 32, 3 << 32, u64::MAX] {
        let object = ObjectId::from_bits(bits);
        assert!(!kernel.is_alive(object) && !kernel.destroy_object(&(), object));
        kernel.mark_dirty(object, DirtyMask::ALL);
        assert!(!marker.mark_dirty(object, DirtyMask::ALL));
    }
    assert_eq!(kernel.create_object().unwrap().to_bits(), 3 << 32);
    assert_eq!(pass(&mut kernel), []);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_dirty_list_behaves_like_a_map(actions in prop::collection::vec((0..8, any::<Index>(), 0..16_u32), 0..400)) {
        let mut kernel = kernel::<()>();
        let mut handles = vec![ObjectId::NULL];
        let mut living = BTreeMap::<ObjectId, u32>::new();
        for (action, pick, bits) in actions {
            let (object, mask) = (*pick.get(&handles[handles.len().saturating_sub(24)..]), DirtyMask(bits));
            match action {
                0 | 1 => {
                    handles.push(kernel.create_object().unwrap());
                    prop_assert_eq!(living.insert(handles[handles.len() - 1], 0), None);
                }
                2 => prop_assert_eq!(kernel.destroy_object(&(), object), living.remove(&object).is_some()),
                3 => {
                    let masks = living.iter_mut().map(|(&object, bits)| (object, std::mem::take(bits)));
                    prop_assert_eq!(pass(&mut kernel), Vec::from_iter(masks.filter(|&(_, bits)| bits != 0)));
                }
                _ => {
                    let is_alive = living.get_mut(&object).map(|held| *held |= bits).is_some();
                    match action % 2 {
                        0 => kernel.mark_dirty(object, mask),
                        _ => prop_assert_eq!(kernel.marker().mark_dirty(object, mask), is_alive),
                    }
                }
            }
            tickwright::__private::tests::check_invariants(&mut kernel);
        }
    }
}

#[test]
fn an_object_is_not_alive_in_a_kernel_of_another_identity() {
    let [mut first, mut second] =
        [1, 2].map(|it| Kernel::<()>::builder().identity(it).build().unwrap());
    let (own, other) = (
        first.create_object().unwrap(),
        second.create_object().unwrap(),
    );
    assert_eq!(own.index(), other.index());
    assert!(first.is_alive(own) && !first.is_alive(other));
    assert!(!first.marker().mark_dirty(other, DirtyMask::ALL));
}
