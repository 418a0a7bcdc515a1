//! How an inspector is set up.

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use crate::Panel;
use crate::health::Readiness;
use crate::metrics::Exposition;
use crate::panel::{Filled, Source};

/// Something beside the kernel that the inspector's own threads can read.
pub(crate) trait Exhibit: Send + Sync {
    fn panels(&self) -> Vec<Filled>;

    fn metrics(&self, out: &mut Exposition);
}

/// Where an [`Inspector`](crate::Inspector) listens, who may do what, and the host's own panels. An address converts
/// to one that is read-only.
///
/// On loopback, reading is open to all who can connect, unless a token is set. Control needs a token, and on any
/// other address everything does. One is made up where it is needed and none is set.
#[must_use]
pub struct InspectorConfig<W> {
    pub(crate) address: String,
    pub(crate) has_control: bool,
    pub(crate) token: Option<String>,
    pub(crate) hosts: Vec<String>,
    pub(crate) budget: Option<Duration>,
    pub(crate) stall_limit: Option<Duration>,
    pub(crate) readiness: Option<Readiness>,
    pub(crate) panels: Vec<Source<W>>,
    pub(crate) network: Option<Box<dyn Exhibit>>,
}

impl<W> InspectorConfig<W> {
    /// Listens on a host and port, or with a port alone on that of loopback. Port 0 picks a free one.
    pub fn new(address: impl fmt::Display) -> Self {
        let address = address.to_string();
        let port = address.trim().trim_start_matches(':').parse::<u16>();
        Self {
            address: port.map_or_else(
                |_| address.trim().to_owned(),
                |port| format!("127.0.0.1:{port}"),
            ),
            has_control: false,
            token: None,
            hosts: Vec::new(),
            budget: None,
            stall_limit: None,
            readiness: None,
            panels: Vec::new(),
            network: None,
        }
    }

    /// Lets whoever has the token use the console, switch rows, pause and step.
    ///
    /// This [enables the console](tickwright::Kernel::enable_console), as the host of a replay must then do too.
    pub fn control(mut self, has_control: bool) -> Self {
        self.has_control = has_control;
        self
    }

    /// What each request, for reading too, must show as `Authorization: Bearer TOKEN`. The connection is not encrypted, so beyond a
    /// trusted network use a tunnel or a proxy.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self
    }

    /// Also answers to this host name. By default it answers only to `localhost` and to numeric addresses, since
    /// anybody can point a name of their own at it. A name means that others can reach it, so reading then needs the
    /// token too.
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.hosts.push(name.into());
        self
    }

    /// The longest step that is no overrun. The default is the kernel's period.
    pub fn budget(mut self, budget: Duration) -> Self {
        self.budget = Some(budget);
        self
    }

    /// The time without a step after which `/healthz` fails, as it does once the kernel has halted. The
    /// default is 5 s, or ten periods if that is longer. Paused steps count.
    pub fn stall_limit(mut self, limit: Duration) -> Self {
        self.stall_limit = Some(limit);
        self
    }

    /// Has the last word on `/readyz`, which otherwise passes from the first step on for as long as
    /// `/healthz` does. It runs on the inspector's threads. Anybody can read its reason, since neither
    /// route needs the token.
    pub fn readiness(
        mut self,
        check: impl Fn() -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.readiness = Some(Box::new(check));
        self
    }

    /// Adds a table to the page. `fill` runs on the tick thread, with each census.
    ///
    /// ```
    /// use tickwright_inspect::InspectorConfig;
    ///
    /// let config = InspectorConfig::new(0).panel("Guilds", ["name", "gold"], |guilds: &Vec<(String, u32)>, panel| {
    ///     for (name, gold) in guilds {
    ///         panel.row([name.as_str().into(), (*gold).into()]);
    ///     }
    /// });
    /// ```
    pub fn panel<const COLUMNS: usize>(
        mut self,
        title: &str,
        columns: [&str; COLUMNS],
        fill: impl FnMut(&W, &mut Panel<COLUMNS>) + Send + 'static,
    ) -> Self {
        self.panels.push(Panel::source(title, columns, fill));
        self
    }
}

/// A free port of loopback.
impl<W> Default for InspectorConfig<W> {
    fn default() -> Self {
        Self::new(0)
    }
}

macro_rules! from_address {
    ($($ty:ty),*) => {$(
        impl<W> From<$ty> for InspectorConfig<W> {
            fn from(address: $ty) -> Self {
                Self::new(address)
            }
        }
    )*};
}

from_address!(&str, String, &String, SocketAddr);

impl<W> fmt::Debug for InspectorConfig<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("InspectorConfig")
            .field("address", &self.address))
        .finish_non_exhaustive()
    }
}
