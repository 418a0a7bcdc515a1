//! A live web page and Prometheus metrics for any host of a Tickwright kernel.
//!
//! ```
//! # use tickwright_inspect::Inspector;
//! # let mut kernel = tickwright::Kernel::<()>::builder().build()?;
//! let inspector = Inspector::attach(&mut kernel, "127.0.0.1:0")?;
//! println!("{}", inspector.url());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | route | gives |
//! |---|---|
//! | `GET /` | The page |
//! | `GET /data.json` | All that the page shows. With `?timing`, callbacks are timed for the next 5 s |
//! | `GET /metrics` | The Prometheus text format |
//! | `GET /healthz`, `/readyz` | 200, or 503 with the reason; see [`InspectorConfig::readiness`] |
//! | `GET /report.md` | The handlers' report |
//! | `POST /command` | The console's answer to the line in the body, with [control](InspectorConfig::control) |
//!
//! A step hands over its phase times through a ring, and never waits. While somebody is looking it also takes a
//! [census](tickwright::Census), at most five times a second and for at most 1% of its thread's time. Commands go
//! through a lane, so a journal records them.

mod access;
mod config;
mod health;
mod history;
pub mod http;
mod json;
mod link;
mod metrics;
#[cfg(feature = "net")]
mod network;
mod panel;
mod probe;
mod routes;

use std::fmt;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use tickwright::{Kernel, LaneConfig};

pub use config::InspectorConfig;
pub use panel::{Cell, Panel};

use access::Access;
use health::Health;
use http::Server;
use link::Link;
use routes::Routes;

/// A command is a string's header, and one is in flight at a time.
const LANE_BYTES: usize = 4096;
/// It is short, so that idle connections cannot make a scrape time out.
const REQUEST_PATIENCE: Duration = Duration::from_secs(3);

/// Why an inspector could not be attached.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The address is malformed, taken or not this machine's.
    #[error("the inspector cannot listen on {address:?}: {source}")]
    #[non_exhaustive]
    Listen {
        /// As it was given.
        address: String,
        /// The system's reason.
        source: io::Error,
    },
    /// The token could be guessed, or would not survive a URL or a header.
    #[error("the inspector's token must be 16 to 256 letters, digits or any of -._~+/=")]
    BadToken,
    /// The system would not start a thread, or had no randomness for a token.
    #[error("the inspector cannot start: {0}")]
    System(#[source] io::Error),
    /// The kernel had no room for the lane or the console.
    #[error(transparent)]
    Kernel(#[from] tickwright::Error),
}

/// The server of one kernel's page. Dropping it closes the port, and the next step lets go of it.
///
/// ```
/// # use tickwright_inspect::Inspector;
/// # let mut kernel = tickwright::Kernel::<()>::builder().build()?;
/// let inspector = Inspector::attach(&mut kernel, "127.0.0.1:0")?;
/// println!("Open {}", inspector.url());
/// kernel.step(&mut (), kernel.period());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "the inspector stops when this is dropped"]
pub struct Inspector {
    address: SocketAddr,
    token: Option<String>,
    _server: Server,
}

impl Inspector {
    /// Starts to serve, on a thread of its own. `config` may be just an address.
    ///
    /// # Errors
    /// Any [`Error`].
    pub fn attach<W: 'static>(
        kernel: &mut Kernel<W>,
        config: impl Into<InspectorConfig<W>>,
    ) -> Result<Self, Error> {
        let config = config.into();
        let bound = TcpListener::bind(&config.address)
            .and_then(|listener| Ok((listener.local_addr()?, listener)));
        let (address, listener) = bound.map_err(|source| Error::Listen {
            address: config.address.clone(),
            source,
        })?;
        let access = Access::new(address.ip(), config.has_control, config.token, config.hosts)?;
        let commands = config.has_control.then(|| {
            kernel.enable_console()?;
            kernel.lane(LaneConfig::new("inspector").capacity_bytes(LANE_BYTES))
        });
        let (mut probe, feed) = probe::connect(config.panels);
        let budget = config.budget.unwrap_or(kernel.period());
        let link = Link::new(feed, kernel.stats_reader(), commands.transpose()?, budget);
        let token = access.token().map(str::to_owned);
        let stall_limit =
            (config.stall_limit).unwrap_or((10 * kernel.period()).max(Duration::from_secs(5)));
        let health = Arc::new(Health::new(stall_limit, config.readiness));
        let routes = Routes {
            access,
            link,
            network: config.network,
            health: health.clone(),
        };
        let server = Server::start(listener, "inspector", REQUEST_PATIENCE, routes)
            .map_err(Error::System)?;
        kernel.observe(move |step| {
            health.note_step(step.report);
            probe.observe(step)
        });
        Ok(Self {
            address,
            token,
            _server: server,
        })
    }

    /// Where it listens, with the port that it was given.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The token that was set or made up, if there is one.
    pub fn token(&self) -> Option<&str> {
        self.token.as_deref()
    }

    /// The page, for a browser on this machine. Any token is in its fragment, so keep it out of shared logs.
    pub fn url(&self) -> String {
        let mut address = self.address;
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        match &self.token {
            Some(token) => format!("http://{address}/#token={token}"),
            None => format!("http://{address}/"),
        }
    }
}

impl fmt::Debug for Inspector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Inspector").field("address", &self.address)).finish_non_exhaustive()
    }
}
