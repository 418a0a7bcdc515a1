//! The flags of a dedicated server, and of the fleet that it is in.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use std::io;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use tickwright_net::{Broker, BrokerConfig, BrokerError};

pub const ANY_PORT: &str = "127.0.0.1:0";

/// Reads `HOST:PORT` or a port alone, as the inspector does. For a host name it prefers IPv4, which more players have.
pub fn address(text: &str) -> io::Result<SocketAddr> {
    let text = text.trim();
    if let Ok(port) = text.strip_prefix(':').unwrap_or(text).parse::<u16>() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text.to_socket_addrs().map_err(|error| {
        io::Error::other(format!(
            "expected HOST:PORT, or a PORT from 0 to 65535: {error}"
        ))
    })?;
    (found.min_by_key(SocketAddr::is_ipv6))
        .ok_or_else(|| io::Error::other("that name has no address"))
}

#[derive(Args, Clone, Debug)]
pub struct ServiceOptions {
    /// Where to take connections, over UDP and TCP: HOST:PORT, or a PORT of loopback; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = ANY_PORT, value_parser = address, conflicts_with = "fast")]
    pub listen: SocketAddr,
    /// Take connections over TCP only
    #[arg(long)]
    pub no_udp: bool,
    /// The certificate and its key, made if missing [default: tickwright-arena/identity.pem in the user's data folder]
    #[arg(long, value_name = "FILE", env = "ARENA_IDENTITY")]
    pub identity: Option<PathBuf>,
    /// How messages are written to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log: LogFormat,
    /// The address to put in invites, where players cannot use that of --listen; port 0 stands for the one in use
    #[arg(long, value_name = "IP:PORT")]
    pub advertise: Option<SocketAddr>,
    /// What the fleet calls this server [default: the address in its invite]
    #[arg(long, value_name = "TEXT")]
    pub server_name: Option<String>,
    #[command(flatten)]
    pub broker: BrokerOptions,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    /// One object a line
    Json,
}

impl ServiceOptions {
    pub fn logs_json(&self) -> bool {
        self.log == LogFormat::Json
    }
}

#[derive(Args, Clone)]
pub struct BrokerOptions {
    /// The NATS server through which a fleet shares chat, results and invites, such as nats://127.0.0.1:4222
    #[arg(long, value_name = "URL", env = "ARENA_NATS", hide_env_values = true)]
    nats: Option<String>,
    /// A TOML file with the credentials and certificates for it
    #[arg(long, value_name = "FILE", requires = "nats")]
    nats_config: Option<PathBuf>,
}

impl BrokerOptions {
    pub fn start(&self) -> Result<Option<Broker>, BrokerError> {
        let start = |url| {
            let config = BrokerConfig::new(url).prefix("arena");
            Broker::start(
                self.nats_config
                    .iter()
                    .try_fold(config, BrokerConfig::read)?,
            )
        };
        self.nats
            .as_ref()
            .filter(|url| !url.is_empty())
            .map(start)
            .transpose()
    }
}

/// The URL may hold a password.
impl std::fmt::Debug for BrokerOptions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("BrokerOptions").finish_non_exhaustive()
    }
}
