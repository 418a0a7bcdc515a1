//! The inspector over loopback, as a script or a scraper meets it.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tickwright::events::Ready;
use tickwright::{
    Event, FaultPolicy, JournalConfig, Kernel, LaneConfig, Outcome, Replay, Row, Table,
};
use tickwright_inspect::{Error, Inspector, InspectorConfig};

const TOKEN: &str = "0123456789abcdef";
const ODD_NAME: &str = "a \"lane\"\\\n<b>";

#[derive(Event)]
#[event(name = "test.ping")]
struct Ping;

/// Its world counts the executions of `beat`.
fn game() -> Kernel<u64> {
    let mut kernel = Kernel::<u64>::builder()
        .fault_policy(FaultPolicy::Halt)
        .build()
        .unwrap();
    kernel
        .add_section("world", |world| world, |world| world)
        .unwrap();
    let count = kernel.add_handler_fn("count", |cx, _| {
        *cx.world += 1;
        Outcome::SUCCESS
    });
    count.unwrap();
    kernel
        .add_table(&Table::new(
            "rows",
            [Row::new("beat", "count").category("music")],
        ))
        .unwrap();
    let beat = kernel.tag("beat").unwrap();
    kernel
        .add_module("beat", move |cx| drop(cx.execute(beat)))
        .unwrap();
    kernel
}

/// Steps the kernel until the visitor is done.
fn visit<T: Send>(
    kernel: &mut Kernel<u64>,
    world: &mut u64,
    visitor: impl FnOnce() -> T + Send,
) -> T {
    thread::scope(|scope| {
        let visitor = scope.spawn(visitor);
        while !visitor.is_finished() {
            kernel.step(world, kernel.period());
            thread::sleep(Duration::from_millis(1));
        }
        visitor.join().unwrap()
    })
}

fn send(address: SocketAddr, request: &[u8]) -> (u16, String) {
    let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    stream.write_all(request).unwrap();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), body.to_owned())
}

fn request(address: SocketAddr, line: &str, headers: &str, body: &str) -> (u16, String) {
    let head = format!(
        "{line} HTTP/1.1\r\n{headers}Host: {address}\r\nContent-Length: {}",
        body.len()
    );
    send(address, format!("{head}\r\n\r\n{body}").as_bytes())
}

fn bearer() -> String {
    format!("Authorization: Bearer {TOKEN}\r\n")
}

fn command(address: SocketAddr, line: &str) -> (u16, String) {
    request(address, "POST /command", &bearer(), line)
}

/// Asks until the data passes a test. The limit only keeps a broken inspector from hanging the tests.
#[track_caller]
fn data_where(address: SocketAddr, query: &str, passes: impl Fn(&Value) -> bool) -> Value {
    let start = Instant::now();
    loop {
        let data = serde_json::from_str(
            &request(address, &format!("GET /data.json{query}"), &bearer(), "").1,
        )
        .unwrap();
        if passes(&data) {
            return data;
        }
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "never happened: {data}"
        );
    }
}

fn has_census(data: &Value) -> bool {
    !data["census"].is_null()
}

#[test]
fn the_data_the_metrics_and_the_report_show_the_kernel() {
    let mut kernel = game();
    let config = InspectorConfig::default()
        .panel("Broken", ["never"], |_, _| panic!("no rows"))
        .panel("Beats", ["even", "text"], |beats: &u64, panel| {
            (0..5000).for_each(|_| panel.row([(*beats > 0).into(), None::<u8>.into()]));
        });
    let inspector = Inspector::attach(&mut kernel, config).unwrap();
    let mut lanes = [(); 2].map(|()| {
        kernel
            .lane(LaneConfig::new(ODD_NAME).capacity_bytes(64))
            .unwrap()
    });
    lanes
        .iter_mut()
        .for_each(|lane| while lane.push(Ping).is_ok() {});
    let address = inspector.address();
    let (data, metrics, report) = visit(&mut kernel, &mut 0, || {
        let data = data_where(address, "?timing", |data| {
            data["modules"][0]["timing"]["calls"].as_u64() > Some(0)
        });
        (
            data,
            request(address, "GET /metrics", "", "").1,
            request(address, "GET /report.md", "", "").1,
        )
    });
    let ping = data["events"]
        .as_array()
        .unwrap()
        .iter()
        .find(|event| event["name"] == "test.ping")
        .unwrap();
    assert_eq!(
        (&ping["events"], &ping["unheard"]),
        (&json!(16), &json!(16))
    );
    assert_eq!(
        (
            &data["lanes"][0]["name"],
            &data["lanes"][0]["high_water_bytes"]
        ),
        (&json!(ODD_NAME), &json!(64))
    );
    assert_eq!(data["handlers"]["rows"][0]["category"], "music");
    assert_eq!(data["handlers"]["blackbox"][0]["status"], "success");
    assert_eq!(data["panels"][0]["panicked"], true);
    assert_eq!(
        (
            &data["panels"][1]["rows"][0],
            &data["panels"][1]["rows_omitted"]
        ),
        (&json!([true, null]), &json!(904))
    );
    assert!(data["steps"]["total"]["max_us"].as_f64() > Some(0.0));

    assert!(
        metrics.contains(r#"tickwright_lane_refused_total{lane="a \"lane\"\\\n<b>"} 2"#),
        "{metrics}"
    );
    let value = |series: &str| {
        metrics
            .lines()
            .find_map(|line| line.strip_prefix(series)?.trim().parse::<u64>().ok())
    };
    let steps = value("tickwright_step_duration_seconds_count");
    assert!(
        steps > Some(0) && steps == value("tickwright_step_duration_seconds_bucket{le=\"+Inf\"}")
    );
    assert!(report.contains("| beat | count |"), "{report}");
}

#[test]
fn strangers_and_bad_requests_are_refused_with_the_cause() {
    let mut kernel = game();
    let reading = Inspector::attach(&mut kernel, InspectorConfig::default().token(TOKEN)).unwrap();
    let controlling =
        Inspector::attach(&mut kernel, InspectorConfig::default().control(true)).unwrap();
    assert_eq!(command(reading.address(), "pause").0, 403);
    assert_eq!(request(reading.address(), "GET /metrics", "", "").0, 401);
    assert_eq!(
        command(controlling.address(), "pause"),
        (401, "The token is wrong.\n".into())
    );
    assert!(
        controlling
            .url()
            .ends_with(&format!("/#token={}", controlling.token().unwrap()))
    );

    let address = controlling.address();
    let bearer = &format!("Authorization: Bearer {}\r\n", controlling.token().unwrap());
    let (long, own_origin) = ("a".repeat(70_000), format!("Origin: http://{address}\r\n"));
    for (line, headers, body, status) in [
        ("GET /", &*own_origin, "", 200),
        ("HEAD /", "Host: localhost:9\r\n", "", 200),
        ("GET /", "Host: game.example\r\n", "", 403),
        ("GET /metrics", "Host: 192.0.2.1\r\n", "", 403),
        ("GET /data.json", "Origin: null\r\n", "", 403),
        (
            "GET /data.json?timing",
            "Sec-Fetch-Site: cross-site\r\nSec-Fetch-Dest: document\r\n",
            "",
            403,
        ),
        ("POST /command", "", "pause", 401),
        (
            "POST /command",
            &format!("{bearer}Origin: http://127.0.0.1:1\r\n"),
            "pause",
            403,
        ),
        ("GET /command", bearer, "pause", 405),
        ("POST /command", bearer, "pause\nresume", 400),
        ("POST /command", bearer, &long, 413),
        ("POST /command", "Transfer-Encoding: chunked\r\n", "", 411),
        ("GET /", &format!("Cookie: {long}\r\n"), "", 431),
        ("GET /../Cargo.toml", "", "", 404),
        ("\0", "", "", 400),
    ] {
        assert_eq!(
            request(address, line, headers, body).0,
            status,
            "{line} {headers:.60}"
        );
    }
    assert!(kernel.step(&mut 0, kernel.period()).replies.is_empty() && !kernel.is_paused());

    let short = Inspector::attach(&mut kernel, InspectorConfig::default().token("secret"));
    assert!(matches!(short, Err(Error::BadToken)));
    let taken = Inspector::attach(&mut kernel, address)
        .unwrap_err()
        .to_string();
    assert!(taken.contains(&address.to_string()), "{taken}");
}

#[test]
fn commands_are_answered_and_a_journal_repeats_them() {
    let (mut kernel, mut beats, folder) = (game(), 0, tempfile::tempdir().unwrap());
    let inspector = Inspector::attach(
        &mut kernel,
        InspectorConfig::default().control(true).token(TOKEN),
    )
    .unwrap();
    let (address, path) = (inspector.address(), folder.path().join("journal"));
    kernel
        .record(&beats, &path, JournalConfig::default())
        .unwrap();
    let paused_at = visit(&mut kernel, &mut beats, || {
        assert_eq!(command(address, "pause").0, 200);
        let tick = data_where(address, "", |data| data["state"] == "paused")["tick"]
            .as_u64()
            .unwrap();
        for line in ["step", "event.disable beat", "step", "step"] {
            assert_eq!(command(address, line).0, 200);
        }
        let (status, error) = command(address, &format!("event.enable {}", "long".repeat(100)));
        assert!(status == 422 && error.contains("longlong"), "{error}");
        data_where(address, "", |data| {
            data["handlers"]["rows"][0]["enabled"] == false
        });
        tick
    });
    assert_eq!((kernel.tick().0, beats), (paused_at + 3, paused_at + 1));
    kernel.stop_recording(&beats).unwrap();

    let (mut again, mut replayed) = (game(), 0);
    again.enable_console().unwrap();
    Replay::open(&path)
        .unwrap()
        .run(&mut again, &mut replayed)
        .unwrap();
    assert_eq!((again.tick(), replayed), (kernel.tick(), beats));
}

#[test]
fn stuck_visitors_cost_a_step_neither_a_wait_nor_an_allocation_and_others_are_served() {
    let (mut kernel, mut beats) = (game(), 0);
    let inspector = Inspector::attach(&mut kernel, "localhost:0").unwrap();
    let address = inspector.address();
    let _stuck = [
        "GET /data.j",
        "POST /command HTTP/1.1\r\nContent-Length: 9\r\n\r\n",
        "",
    ]
    .map(|start| {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(start.as_bytes()).unwrap();
        stream
    });
    let mut run = |steps| (0..steps).for_each(|_| drop(kernel.step(&mut beats, kernel.period())));
    run(100);
    assert_eq!(allocation_counter::measure(|| run(20_000)).count_total, 0);
    let accounted = |data: &Value| {
        ["count", "lost"]
            .map(|key| data["steps"][key].as_u64().unwrap())
            .iter()
            .sum::<u64>()
    };
    let data = data_where(address, "", |data| accounted(data) == 20_100);
    assert!(!has_census(&data) && data["tick"] == 20_100);
}

#[test]
fn a_kernel_that_halts_or_goes_leaves_its_last_picture_and_an_inspector_that_goes_frees_its_port() {
    let mut kernel = game();
    let inspector = Inspector::attach(
        &mut kernel,
        InspectorConfig::default().control(true).token(TOKEN),
    )
    .unwrap();
    let address = inspector.address();
    kernel.on(|_, _: &Ready| panic!("no map"));
    kernel.step(&mut 0, kernel.period());
    drop(kernel);
    let data = data_where(address, "", has_census);
    assert_eq!(
        (&data["state"], &data["faults"][0]["message"]),
        (&json!("halted"), &json!("no map"))
    );
    assert_eq!(command(address, "resume").0, 503);
    drop(inspector);
    let _again = Inspector::attach(&mut game(), address).unwrap();
}

#[test]
fn health_and_readiness_follow_the_steps_and_the_host_without_the_token() {
    let (mut kernel, is_draining) = (game(), Arc::new(AtomicBool::new(false)));
    let flag = is_draining.clone();
    let config = InspectorConfig::new(0)
        .token(TOKEN)
        .stall_limit(Duration::from_secs(600));
    let config = config.readiness(move || {
        flag.load(Relaxed)
            .then(|| "draining".to_owned())
            .map_or(Ok(()), Err)
    });
    let patient = Inspector::attach(&mut kernel, config).unwrap();
    let strict = Inspector::attach(
        &mut kernel,
        InspectorConfig::new(0).stall_limit(Duration::ZERO),
    )
    .unwrap();
    let probe = |it: &Inspector| {
        ["GET /healthz", "GET /readyz"].map(|line| request(it.address(), line, "", "").0)
    };

    assert_eq!([probe(&patient), probe(&strict)], [[200, 503]; 2]);
    kernel.step(&mut 0, kernel.period());
    assert_eq!([probe(&patient), probe(&strict)], [[200, 200], [503, 503]]);
    is_draining.store(true, Relaxed);
    assert_eq!(probe(&patient), [200, 503]);
    assert!(
        request(patient.address(), "GET /readyz", "", "")
            .1
            .contains("draining")
    );

    kernel.add_module("fragile", |_| panic!("boom")).unwrap();
    kernel.step(&mut 0, kernel.period());
    assert!(
        request(patient.address(), "GET /healthz", "", "")
            .1
            .contains("halted")
    );
}

#[test]
fn a_lanes_counter_goes_on_rising_however_many_lanes_have_finished() {
    let mut kernel = game();
    let inspector = Inspector::attach(&mut kernel, "0").unwrap();
    for _ in 0..100 {
        kernel.lane("brief").unwrap().push(Ping).unwrap();
        kernel.step(&mut 0, kernel.period());
    }
    let address = inspector.address();
    let (_, metrics) = visit(&mut kernel, &mut 0, || {
        request(address, "GET /metrics", "", "")
    });
    assert!(
        metrics.contains("lane_events_total{lane=\"brief\"} 100\n"),
        "{metrics}"
    );
}

#[test]
fn a_load_balancers_probe_passes_with_no_host_or_with_any() {
    let mut kernel = game();
    let config = InspectorConfig::new(0).stall_limit(Duration::MAX);
    let inspector = Inspector::attach(&mut kernel, config).unwrap();
    kernel.step(&mut 0, kernel.period());
    for (head, status) in [
        ("GET /healthz HTTP/1.0", 200),
        ("OPTIONS /healthz HTTP/1.0", 200),
        ("GET /readyz HTTP/1.1\r\nHost: game.example", 200),
        ("GET /metrics HTTP/1.0", 200),
        ("GET /metrics HTTP/1.1\r\nHost: game.example", 403),
        ("GET /metrics HTTP/1.0\r\nOrigin: http://", 403),
    ] {
        let answer = send(inspector.address(), format!("{head}\r\n\r\n").as_bytes());
        assert_eq!(answer.0, status, "{head}");
    }
}

#[cfg(feature = "net")]
#[test]
fn an_endpoints_connections_are_shown_and_its_counts_outlast_them() {
    use tickwright_net::{Direction, Endpoint, Ghost, MemoryTransport, Schema};

    #[derive(Ghost, Clone, Default)]
    #[ghost(name = "counter")]
    struct Counter {
        count: u64,
    }

    let builder = || Endpoint::builder(Schema::new().ghost::<Counter>(Direction::ToClients));
    let (mut kernel, mut world, mut port) = (game(), 0, MemoryTransport::new());
    let server = builder().server(&mut kernel, |&count, _, description| {
        description.ghost(&Counter { count });
    });
    let (mut server, object) = (server.unwrap(), kernel.create_object().unwrap());
    let config = InspectorConfig::default().network(server.monitor());
    let inspector = Inspector::attach(&mut kernel, config).unwrap();
    let mut clients = Vec::from([(); 2].map(|()| {
        let mut kernel = Kernel::<()>::builder().build().unwrap();
        let mut link = MemoryTransport::new();
        link.connect(&port.address());
        (builder().client(&mut kernel).unwrap(), link, kernel)
    }));
    let (address, mut now, mut bytes_before) = (inspector.address(), Duration::ZERO, 0.0);
    for connections in [2, 1, 0] {
        clients.truncate(connections);
        for _ in 0..130 {
            now += kernel.period();
            kernel.mark_dirty(object, Counter::COUNT_MASK);
            kernel.step(&mut world, kernel.period());
            server.update(&mut port, now).unwrap();
            (clients.iter_mut()).for_each(|(client, link, _)| _ = client.update(link, now));
        }
        let (data, (_, metrics)) = visit(&mut kernel, &mut world, || {
            let data = data_where(address, "", |_| true);
            (data, request(address, "GET /metrics", "", ""))
        });
        let metric = |name: &str| {
            let prefix = format!("tickwright_net_{name} ");
            (metrics.lines()).find_map(|line| line.strip_prefix(&prefix)?.parse::<f64>().ok())
        };
        let panel = &data["panels"][0];
        assert_eq!(panel["title"], "Connections");
        assert_eq!(panel["rows"].as_array().unwrap().len(), connections);
        assert_eq!(metric("connections"), Some(connections as f64));
        assert_eq!(metric("joins_total"), Some(2.0));
        let round_trip = metric(r#"round_trip_seconds{share="0.5"}"#);
        assert_eq!(round_trip.is_some_and(|time| time < 0.1), connections > 0);
        let bytes = metric("sent_bytes_total").unwrap();
        assert!(bytes >= bytes_before && bytes > 1000.0, "{metrics}");
        bytes_before = bytes;
        let counts = metric(r#"ghost_bytes_total{ghost="counter",fields="count"}"#).unwrap();
        assert!(0.0 < counts && counts < bytes, "{metrics}");
        assert_eq!(data["panels"][1]["rows"][0][1], "count");
    }
}
