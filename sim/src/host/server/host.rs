//! What the matches of one process have in common.

use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};
use tickwright_net::Broker;

use crate::host::failure::Failure;
use crate::host::options::MatchOptions;
use crate::host::service;
use crate::host::stopping::Stopping;
use crate::host::terminal::PrinterThread;
use crate::network::Sockets;

pub struct Host {
    pub stopping: Stopping,
    pub(super) pool: Arc<ThreadPool>,
    pub broker: Option<Broker>,
    pub output: PrinterThread,
    max_peers: usize,
}

impl Host {
    pub fn new(options: &MatchOptions) -> Result<Self, Failure> {
        let (service, stopping) = (options.service.as_ref(), Stopping::default());
        if options.clients() > options.places() {
            return Err(Failure::TooFewPlaces(options.clients(), options.places()));
        }
        let pool = ThreadPoolBuilder::new()
            .num_threads(options.game.threads.unwrap_or(0).into())
            .thread_name(|number| format!("pool-{number}"));
        let matches = options.matches.unwrap_or(1);
        Ok(Self {
            max_peers: service::claim_descriptors(
                options.clients() * matches,
                matches * options.places(),
                matches,
            ),
            stopping,
            pool: Arc::new(pool.build()?),
            broker: service.map_or(Ok(None), |service| service.broker.start())?,
            output: PrinterThread::start(options.json, service.is_some_and(|it| it.logs_json()))
                .map_err(Failure::Terminal)?,
        })
    }

    pub fn sockets(&self, options: &MatchOptions) -> Result<Sockets, Failure> {
        let (max_peers, pool) = (self.max_peers, crate::network::useful(self.pool.clone()));
        Ok(match &options.service {
            Some(service) => Sockets {
                address: service.listen,
                has_udp: !service.no_udp,
                max_peers,
                pool,
                identity: Some(service::identity(service, &self.output.printer)?),
            },
            None => Sockets {
                max_peers,
                pool,
                ..Sockets::default()
            },
        })
    }
}
