//! Zones, and the timelines that are made of them.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, thread};

use allocation_counter::measure;
use serde_json::Value;
use tickwright::{Error, Job, Kernel, Profiler, TraceConfig, WorkerConfig, Zone};

use crate::support::*;

const ODD_NAME: &str = "say \"hi\"\\\n";
/// No step takes this long by accident.
const NEVER: Duration = Duration::from_secs(3600);

fn busy_kernel() -> Kernel<()> {
    let mut kernel = kernel::<()>();
    kernel.add_module(ODD_NAME, |_| {}).unwrap();
    let views = kernel.add_views(1, |_, (): &mut (), _| {}).unwrap();
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .thread_name(|_| "pool".into());
    let config = WorkerConfig::new("physics")
        .lockstep(true)
        .pool(pool.build().unwrap().into());
    let work = |job: &mut Job, _: &_| job.fan_out(0..2, |_, _| {});
    kernel.spawn_worker(config, &views, work).unwrap();
    kernel
}

fn read(path: &Path) -> Vec<Value> {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn named<'a>(events: &'a [Value], category: &str, name: &str) -> Vec<&'a Value> {
    Vec::from_iter(
        events
            .iter()
            .filter(|event| event["cat"] == category && event["name"] == name),
    )
}

#[test]
fn a_trace_has_each_phase_module_and_job_inside_its_step_on_its_threads_track() {
    let (mut kernel, folder) = (busy_kernel(), tempfile::tempdir().unwrap());
    let path = folder.path().join("trace.json");
    let trace = kernel
        .trace(&path, TraceConfig::default().budget(NEVER))
        .unwrap();
    assert!(matches!(
        kernel.trace(&path, TraceConfig::default()),
        Err(Error::LimitReached { .. })
    ));
    let zones = kernel.zones();
    let host = thread::Builder::new()
        .name("audio".into())
        .spawn(move || drop(zones.enter("mix")));
    host.unwrap().join().unwrap();
    (0..20).for_each(|_| drop(step(&mut kernel, &mut ())));
    assert_eq!(
        measure(|| (0..20).for_each(|_| drop(step(&mut kernel, &mut ())))).count_total,
        0
    );
    kernel.shutdown(&mut ());
    let summary = trace.finish().unwrap();
    assert_eq!((summary.overruns, summary.zones_dropped), (0, 0));

    let events = read(&summary.files[0]);
    let thread_of = |zone: &Value| {
        let track = events
            .iter()
            .find(|event| event["name"] == "thread_name" && event["tid"] == zone["tid"]);
        track.unwrap()["args"]["name"].as_str().unwrap()
    };
    let nanos = |zone: &Value| {
        ["ts", "dur"].map(|key| (zone[key].as_f64().unwrap() * 1000.0).round() as u64)
    };
    let steps = named(&events, "step", "step");
    let phases = [
        "lockstep_wait",
        "events",
        "timers",
        "modules",
        "collapse",
        "views",
    ]
    .map(|name| ("phase", name));
    for (category, name) in phases.into_iter().chain([("module", ODD_NAME)]) {
        let zones = named(&events, category, name);
        assert_eq!(zones.len(), 40, "{name}");
        for (zone, step) in zones.into_iter().zip(&steps) {
            let ([start, length], [step_start, step_length]) = (nanos(zone), nanos(step));
            assert!(step_start <= start && start + length <= step_start + step_length);
            assert_eq!(
                (&zone["tid"], &zone["args"]["tick"]),
                (&step["tid"], &step["args"]["tick"])
            );
        }
    }
    for (category, name, thread, count) in [
        ("job", "physics", "physics", 40),
        ("part", "physics", "pool", 80),
        ("host", "mix", "audio", 1),
    ] {
        let threads = Vec::from_iter(named(&events, category, name).into_iter().map(thread_of));
        assert_eq!(threads, vec![thread; count]);
    }
}

#[test]
fn a_flight_recorder_writes_only_on_an_overrun_and_only_the_last_moments() {
    let (mut kernel, folder) = (kernel::<()>(), tempfile::tempdir().unwrap());
    let (path, config) = (
        folder.path().join("flight.json"),
        TraceConfig::default().flight_recorder(ms(50)),
    );
    let trace = kernel.trace(&path, config.clone().budget(NEVER)).unwrap();
    step(&mut kernel, &mut ());
    assert!(trace.finish().unwrap().files.is_empty());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);

    let trace = kernel.trace(&path, config.budget(Duration::ZERO)).unwrap();
    drop(kernel.zones().enter("long ago"));
    thread::sleep(ms(100));
    step(&mut kernel, &mut ());
    until(|| path.exists());
    step(&mut kernel, &mut ());
    let summary = trace.finish().unwrap();
    assert_eq!(
        (summary.overruns, &summary.files[..]),
        (2, &[path.clone(), folder.path().join("flight-2.json")][..])
    );
    let events = read(&path);
    assert_eq!(named(&events, "step", "step")[0]["args"]["tick"], 2);
    assert!(
        named(&events, "host", "long ago").is_empty()
            && events.iter().any(|event| event["name"] == "overrun")
    );
}

#[test]
fn a_trace_keeps_to_its_size_and_a_bad_path_is_refused_at_once() {
    let (mut kernel, folder) = (kernel::<()>(), tempfile::tempdir().unwrap());
    let path = folder.path().join("small.json");
    let trace = kernel
        .trace(&path, TraceConfig::default().max_bytes(2000).budget(NEVER))
        .unwrap();
    (0..100).for_each(|_| drop(step(&mut kernel, &mut ())));
    let dropped = trace.finish().unwrap().zones_dropped;
    let kept = read(&path)
        .iter()
        .filter(|event| event["ph"] == "X")
        .count() as u64;
    assert!(fs::metadata(&path).unwrap().len() <= 2000 && kept > 0 && kept + dropped == 700);

    for config in [
        TraceConfig::default(),
        TraceConfig::default().flight_recorder(NEVER),
    ] {
        for path in [folder.path(), &folder.path().join("nowhere/trace.json")] {
            assert!(matches!(
                kernel.trace(path, config.clone()),
                Err(Error::File { .. })
            ));
        }
    }
}

#[test]
fn a_profiler_sees_nested_zones_until_it_is_taken_away_and_its_panics_harm_nothing() {
    struct Recorder(Mutex<String>);

    impl Profiler for Recorder {
        fn begin(&self, zone: &Zone) -> u64 {
            assert_ne!(zone.name(), "timers");
            *self.0.lock().unwrap() += &format!("({}", &zone.name()[..1]);
            zone.name().len() as u64
        }

        fn end(&self, zone: &Zone, begun: u64) {
            *self.0.lock().unwrap() += if begun == zone.name().len() as u64 {
                ")"
            } else {
                "?"
            };
        }
    }

    let (mut kernel, recorder) = (kernel::<()>(), Arc::new(Recorder(Mutex::default())));
    kernel.add_module("ai", |_| {}).unwrap();
    for profiler in [Some(recorder.clone() as _), None] {
        kernel.zones().set_profiler(profiler);
        assert_eq!(step(&mut kernel, &mut ()).faults, []);
    }
    assert_eq!(*recorder.0.lock().unwrap(), "(s(l)(e)(m(a))(c)(v))");
}

#[test]
fn a_trace_keeps_an_earlier_one_and_refuses_any_other_file() {
    let recorder = TraceConfig::default().flight_recorder(Duration::from_secs(1));
    for config in [TraceConfig::default(), recorder.budget(Duration::ZERO)] {
        let (folder, mut kernel) = (tempfile::tempdir().unwrap(), kernel::<()>());
        let [path, kept, notes] =
            ["t.json", "t.1.json", "notes.json"].map(|name| folder.path().join(name));
        let [first, _] = [(); 2].map(|()| {
            let trace = kernel.trace(&path, config.clone()).unwrap();
            step(&mut kernel, &mut ());
            trace.finish().unwrap();
            std::fs::read(&path).unwrap()
        });
        assert!(std::fs::read(kept).unwrap() == first);
        std::fs::write(&notes, "[1, 2]").unwrap();
        assert!(kernel.trace(&notes, config).is_err());
        assert_eq!(std::fs::read(notes).unwrap(), b"[1, 2]");
    }
}
