//! `--inspect` and `--trace`: looking into a server, without changing its match.

use std::path::Path;
use std::time::Duration;

use tickwright::{Kernel, Trace, TraceConfig};
use tickwright_inspect::{Inspector, InspectorConfig, Panel};
use tickwright_net::{BrokerLink, Monitor};

use super::failure::Failure;
use super::options::InspectOptions;
use super::stopping::Stopping;
use super::terminal::Printer;
use crate::world::World;

const BROKER_COLUMNS: [&str; 7] = [
    "state",
    "waiting",
    "published",
    "received",
    "dropped",
    "in doubt",
    "rejected",
];

pub fn start_trace(
    kernel: &Kernel<World>,
    options: &InspectOptions,
) -> Result<Option<Trace>, Failure> {
    let config = match options.flight_recorder {
        Some(seconds) => TraceConfig::default().flight_recorder(Duration::from_secs(seconds)),
        None => TraceConfig::default(),
    };
    let trace = options
        .trace
        .as_ref()
        .map(|path| kernel.trace(path, config));
    Ok(trace.transpose()?)
}

pub fn finish_trace(trace: Trace, printer: &Printer) -> Result<(), Failure> {
    let summary = trace.finish()?;
    if summary.files.is_empty() {
        printer.notice("no step overran, so the flight recorder wrote nothing");
    }
    if summary.zones_dropped > 0 {
        printer.notice(format_args!(
            "the trace lacks {} zones",
            summary.zones_dropped
        ));
    }
    Ok(())
}

/// Whether `path` is the trace, or one of the numbered files that a flight recorder writes beside it.
pub fn is_taken_by_trace(path: &Path, trace: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let unnumbered = stem
        .rsplit_once('-')
        .filter(|(_, number)| number.parse::<u8>().is_ok());
    let first = unnumbered.map(|(stem, _)| {
        path.with_file_name(stem)
            .with_added_extension(path.extension().unwrap_or_default())
    });
    path == trace || first.as_deref() == Some(trace)
}

pub fn attach(
    kernel: &mut Kernel<World>,
    options: &InspectOptions,
    stopping: Stopping,
    network: Monitor,
    broker: Option<BrokerLink>,
    printer: &Printer,
) -> Result<Option<Inspector>, Failure> {
    let Some(address) = &options.inspect else {
        return Ok(None);
    };
    let config = InspectorConfig::new(address).control(options.inspect_control);
    let config = (options.inspect_token.iter()).fold(config, InspectorConfig::token);
    let config = (options.inspect_host.iter()).fold(config, InspectorConfig::allow_host);
    let config = config.readiness(move || stopping.refusal());
    let config = config.network(network);
    let config = broker.into_iter().fold(config, |config, link| {
        config.panel("Broker", BROKER_COLUMNS, move |_, panel| {
            describe_broker(&link, panel)
        })
    });
    let inspector = Inspector::attach(kernel, config)?;
    // Whoever gave a token knows it, and would not have it in a log.
    printer.notice(match options.inspect_token {
        Some(_) => format!("inspector at http://{}/", inspector.address()),
        None => format!("inspector at {}", inspector.url()),
    });
    Ok(Some(inspector))
}

fn describe_broker(link: &BrokerLink, panel: &mut Panel<7>) {
    let stats = link.stats();
    panel.row([
        if stats.is_connected {
            "connected"
        } else {
            "down"
        }
        .into(),
        stats.waiting.into(),
        stats.published.into(),
        stats.received.into(),
        stats.dropped.into(),
        stats.in_doubt.into(),
        stats.rejected.into(),
    ]);
}
