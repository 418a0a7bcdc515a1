use std::sync::Arc;

use loom::thread::{self, JoinHandle};

use super::{exhaustively, with_preemptions};
use crate::lockfree::mark_logs::MarkLogs;
use crate::shim::AtomicU32;
use crate::shim::Ordering::Relaxed;

/// As a `Marker` does it.
fn push(logs: &MarkLogs, object: u64) -> bool {
    logs.push_at_once(object, !object as u32) || logs.push(object, !object as u32)
}

/// Returns the objects whose marks were accepted.
fn spawn_marks(logs: &Arc<MarkLogs>, objects: &'static [u64]) -> JoinHandle<Vec<u64>> {
    let logs = logs.clone();
    let is_accepted = move |&object: &u64| push(&logs, object);
    let marking = thread::spawn(|| objects.iter().copied().filter(is_accepted).collect());
    thread::yield_now();
    marking
}

fn drain(logs: &MarkLogs, reported: &mut Vec<u64>) {
    logs.drain(|object, mask| {
        assert_eq!(mask, !object as u32, "a torn mark");
        reported.push(object);
    });
}

#[test]
fn a_log_that_fills_and_goes_round_reports_each_accepted_mark_once() {
    exhaustively(|| {
        let (logs, mut reported) = (Arc::new(MarkLogs::new()), Vec::new());
        let marking = spawn_marks(&logs, &[1, 2, 3, 4]);
        drain(&logs, &mut reported);
        drain(&logs, &mut reported);
        let accepted = marking.join().unwrap();
        assert_eq!(logs.has_marks(), reported != accepted);
        drain(&logs, &mut reported);
        assert!(accepted.starts_with(&[1, 2]));
        assert_eq!(reported, accepted);
    });
}

#[test]
fn of_three_threads_that_race_for_two_logs_one_is_refused() {
    with_preemptions(3, || {
        let (logs, mut reported) = (Arc::new(MarkLogs::new()), Vec::new());
        let marking = [spawn_marks(&logs, &[1, 2]), spawn_marks(&logs, &[3, 4])];
        let mut accepted = Vec::from_iter([5, 6]);
        accepted.retain(|&object| push(&logs, object));
        accepted.extend(marking.into_iter().flat_map(|it| it.join().unwrap()));
        drain(&logs, &mut reported);
        accepted.sort_unstable();
        reported.sort_unstable();
        assert_eq!((accepted.len(), &accepted), (4, &reported));
    });
}

#[test]
fn a_drain_sees_what_was_written_before_the_mark() {
    exhaustively(|| {
        let (logs, value) = (Arc::new(MarkLogs::new()), Arc::new(AtomicU32::new(0)));
        let marking = {
            let (logs, value) = (logs.clone(), value.clone());
            thread::spawn(move || {
                value.store(7, Relaxed);
                logs.push(1, 1)
            })
        };
        thread::yield_now();
        let mut replicated = Vec::new();
        logs.drain(|_, _| replicated.push(value.load(Relaxed)));
        assert!(marking.join().unwrap());
        logs.drain(|_, _| replicated.push(value.load(Relaxed)));
        assert_eq!(replicated, [7]);
    });
}
