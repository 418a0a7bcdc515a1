//! An endpoint's figures, as panels and as metrics. They are read on the inspector's threads, so no step pays.

use tickwright::Side;
use tickwright_net::{ConnectionStats, Monitor, Overview, Traffic};

use crate::InspectorConfig;
use crate::config::Exhibit;
use crate::metrics::Exposition;
use crate::panel::{Filled, Panel};

const CONNECTION_COLUMNS: [&str; 9] = [
    "peer",
    "link",
    "round trip, ms",
    "loss, %",
    "bytes sent",
    "bytes received",
    "bytes queued",
    "ghosts",
    "ghosts waiting",
];
const SHARES: [(&str, f64); 3] = [("0.5", 0.5), ("0.99", 0.99), ("1", 1.0)];

impl<W> InspectorConfig<W> {
    /// Adds an endpoint's connections and traffic to the page and to `/metrics`.
    ///
    /// ```
    /// # use tickwright_inspect::{Inspector, InspectorConfig};
    /// # use tickwright_net::{Endpoint, Schema};
    /// # let mut kernel = tickwright::Kernel::<()>::builder().build()?;
    /// let endpoint = Endpoint::builder(Schema::new()).server(&mut kernel, |_, _, _| {})?;
    /// let inspector = Inspector::attach(&mut kernel, InspectorConfig::new(0).network(endpoint.monitor()))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn network(mut self, monitor: Monitor) -> Self {
        self.network = Some(Box::new(monitor));
        self
    }
}

impl Exhibit for Monitor {
    fn panels(&self) -> Vec<Filled> {
        let mut connections = Panel::source("Connections", CONNECTION_COLUMNS, list_connections);
        let mut traffic = Panel::source(
            "Bytes by ghost and field",
            ["ghost", "fields", "bytes"],
            list_traffic,
        );
        let overview = self.read();
        vec![connections(&overview), traffic(&overview)]
    }

    fn metrics(&self, out: &mut Exposition) {
        let overview = self.read();
        counts(out, &overview);
        let fields = Vec::from_iter(overview.traffic.iter().map(fields_of));
        out.family(
            "net_ghost_bytes_total",
            "Bytes of ghosts' values sent, without ids and headers.",
            ["ghost", "fields"],
            (overview.traffic.iter().zip(&fields))
                .map(|(it, fields)| ([it.ghost, fields], it.bytes as f64)),
        );
        let mut spread = |name, help, figure: fn(&ConnectionStats) -> Option<f64>| {
            let figures = overview.connections.iter();
            let mut figures = Vec::from_iter(figures.filter_map(|it| figure(&it.stats)));
            figures.sort_by(f64::total_cmp);
            let quantiles = SHARES.iter().filter_map(|&(label, share)| {
                let rank = (share * figures.len() as f64).ceil() as usize;
                Some((label, figures[rank.checked_sub(1)?]))
            });
            out.labelled(name, help, "share", quantiles);
        };
        spread(
            "net_round_trip_seconds",
            "The round trip that this share of the connections is within.",
            |stats| stats.round_trip.map(|time| time.as_secs_f64()),
        );
        spread(
            "net_loss_ratio",
            "The recent loss that this share of the connections is within.",
            |stats| Some(stats.loss.into()),
        );
        spread(
            "net_backlog_bytes",
            "The waiting RPCs and bulk that this share of the connections is within.",
            |stats| Some(stats.bytes_queued as f64),
        );
        spread(
            "net_backlog_ghosts",
            "The ghosts waiting for a packet that this share of the connections is within.",
            |stats| Some(stats.ghosts_pending as f64),
        );
    }
}

fn list_connections(overview: &Overview, panel: &mut Panel<9>) {
    for connection in &overview.connections {
        let stats = &connection.stats;
        panel.row([
            match connection.peer {
                Side::Client(client) => client.0.into(),
                Side::Server => "server".into(),
            },
            if connection.is_interrupted {
                "down"
            } else {
                "up"
            }
            .into(),
            (stats.round_trip.map(|time| time.as_secs_f64() * 1000.0)).into(),
            (stats.loss * 100.0).into(),
            stats.bytes_sent.into(),
            stats.bytes_received.into(),
            stats.bytes_queued.into(),
            stats.ghosts_sent.into(),
            stats.ghosts_pending.into(),
        ]);
    }
}

/// A part that was written by hand may have no name.
fn fields_of(traffic: &Traffic) -> String {
    match traffic.fields {
        "" => format!("part {}", traffic.part),
        fields => fields.to_owned(),
    }
}

fn list_traffic(overview: &Overview, panel: &mut Panel<3>) {
    for traffic in &overview.traffic {
        panel.row([
            traffic.ghost.into(),
            fields_of(traffic).into(),
            traffic.bytes.into(),
        ]);
    }
}

fn counts(out: &mut Exposition, overview: &Overview) {
    let (connections, totals) = (&overview.connections, &overview.totals);
    let interrupted = connections.iter().filter(|it| it.is_interrupted);
    for (name, help, value) in [
        (
            "net_connections",
            "Established connections.",
            connections.len() as u64,
        ),
        (
            "net_connections_interrupted",
            "Those that are without a link.",
            interrupted.count() as u64,
        ),
        (
            "net_tickets",
            "Admissions that have no answer yet.",
            overview.tickets as u64,
        ),
        (
            "net_joins_total",
            "Connections that were ever established.",
            totals.connections,
        ),
        (
            "net_packets_sent_total",
            "Packets sent.",
            totals.packets_sent,
        ),
        (
            "net_packets_lost_total",
            "Those that were lost.",
            totals.packets_lost,
        ),
        (
            "net_packets_received_total",
            "Packets received.",
            totals.packets_received,
        ),
        (
            "net_sent_bytes_total",
            "Packets and bulk sent, without the transport's own bytes.",
            totals.bytes_sent,
        ),
        (
            "net_received_bytes_total",
            "Packets and bulk received.",
            totals.bytes_received,
        ),
        (
            "net_rpcs_dropped_total",
            "RPCs that found no room, ghost or call.",
            totals.rpcs_dropped,
        ),
        (
            "net_errors_total",
            "What could not be sent as it was given.",
            overview.errors,
        ),
    ] {
        out.single(name, help, value as f64);
    }
}
