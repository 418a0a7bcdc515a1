//! Events across machines, over NATS.

mod buffer;
mod cluster;
mod config;
mod config_file;
mod credentials;
mod hearing;
mod link;
mod sending;
mod stats;
mod subjects;
mod tls;

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::{fmt, io};

pub use config::BrokerConfig;
use config::CheckedConfig;
use link::LinkTask;
pub use stats::BrokerStats;
use stats::Counters;
use tickwright::BrokerEnd;
use tickwright::{BridgeId, Catalogue, Kernel, LaneConfig};
use tokio::sync::{mpsc, watch};
use tokio::task::LocalSet;

/// A thread that joins kernels to a NATS server or cluster.
///
/// A kernel publishes its events that are declared `brokered`, and hears the types that it names, through a lane.
/// Delivery is **at most once**, and in order for each sender and type. No kernel hears its own. The tick never waits:
/// while the broker is down, events fill a bounded buffer, and the thread connects again by itself. What a full buffer
/// drops is a [`Fault`](tickwright::Fault) of a step, to which no policy applies.
///
/// Dropping it **blocks** for up to a second, to send what waits.
///
/// ```no_run
/// use tickwright::{Catalogue, Event, Kernel, Origin};
/// use tickwright_net::{Broker, BrokerConfig};
///
/// #[derive(Event, Clone, serde::Serialize, serde::Deserialize)]
/// #[event(name = "chat.line", codec, brokered)]
/// struct Line { text: String }
///
/// let broker = Broker::start(BrokerConfig::new("nats://127.0.0.1:4222"))?;
/// let mut kernel = Kernel::<Vec<String>>::builder().build()?;
/// broker.attach(&mut kernel, &Catalogue::of::<Line>()?)?;
/// kernel.on(|cx, line: &Line| {
///     if cx.origin() != Origin::Local {
///         cx.world.push(line.text.clone());
///     }
/// });
/// // It leaves as {"text":"hello"}, on the subject tickwright.chat.line.
/// kernel.publish(Line { text: "hello".into() })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Broker {
    /// `None` tells the thread to end.
    orders: Option<mpsc::UnboundedSender<(BrokerEnd, Catalogue, Arc<Counters>)>>,
    thread: Option<JoinHandle<()>>,
}

/// One kernel's connection to a [`Broker`]. It lasts until the kernel ends or
/// [closes the bridge](Kernel::close_bridge), whatever becomes of this handle.
#[derive(Clone, Debug)]
pub struct BrokerLink {
    bridge: BridgeId,
    counters: Arc<Counters>,
}

/// Why a [`Broker`] could not be started or attached. No message holds a credential.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BrokerError {
    /// A setting has this flaw.
    #[error("the broker's settings cannot be used: {0}")]
    Setting(String),
    /// This file cannot be read, or has this flaw.
    #[error("cannot use {0:?}: {1}")]
    File(PathBuf, String),
    /// The kernel was to hear this type, which lacks the flag.
    #[error("{0} is not declared `brokered`")]
    NotBrokered(String),
    /// The system would not start a thread.
    #[error("cannot start the broker's thread: {0}")]
    Thread(io::Error),
    /// The kernel would not give it a lane, or would hear object handles and has no identity.
    #[error(transparent)]
    Kernel(#[from] tickwright::Error),
}

impl Broker {
    /// Starts the thread. The broker need not be up yet.
    ///
    /// # Errors
    /// [`BrokerError::Setting`], [`BrokerError::File`] or [`BrokerError::Thread`].
    pub fn start(config: BrokerConfig) -> Result<Self, BrokerError> {
        let settings = Arc::new(CheckedConfig::check(config)?);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(BrokerError::Thread)?;
        let (orders, mut inbox) = mpsc::unbounded_channel();
        let run = move || {
            #[cfg(unix)]
            block_sigpipe();
            let (links, (running, stop)) = (LocalSet::new(), watch::channel(()));
            links.block_on(&runtime, async {
                let mut number = 0;
                while let Some((end, heard, counters)) = inbox.recv().await {
                    number += 1;
                    links.spawn_local(
                        LinkTask::new(number, settings.clone(), end, heard, counters)
                            .run(stop.clone()),
                    );
                }
            });
            drop(running);
            runtime.block_on(links);
            // A lookup of the broker's name may still hang.
            runtime.shutdown_background();
        };
        let thread = thread::Builder::new()
            .name("broker".into())
            .spawn(run)
            .map_err(BrokerError::Thread)?;
        Ok(Self {
            orders: Some(orders),
            thread: Some(thread),
        })
    }

    /// Gives a kernel a connection of its own, and a lane named `broker`. It hears the types in `heard`, and is asked
    /// those of them that are requests, which it should [`serve`](Kernel::serve).
    ///
    /// # Errors
    /// [`BrokerError::NotBrokered`] or [`BrokerError::Kernel`].
    pub fn attach<W: 'static>(
        &self,
        kernel: &mut Kernel<W>,
        heard: &Catalogue,
    ) -> Result<BrokerLink, BrokerError> {
        if let Some(stray) = heard.iter().find(|event| !event.is_brokered()) {
            return Err(BrokerError::NotBrokered(stray.name().to_owned()));
        }
        let ((bridge, end), counters) = (
            BrokerEnd::open(kernel, &LaneConfig::new("broker"), heard)?,
            Arc::default(),
        );
        // If the thread has died, the kernel hears that the bridge has closed.
        if let Some(orders) = &self.orders {
            let _ = orders.send((end, heard.clone(), Arc::clone(&counters)));
        }
        Ok(BrokerLink { bridge, counters })
    }
}

/// The client's vectored writes raise it if the broker has died, which kills a host that is not written in Rust.
/// It goes to the thread that wrote, so the host's other threads are left as they are.
#[cfg(unix)]
#[expect(unsafe_code)]
fn block_sigpipe() {
    let mut signals = std::mem::MaybeUninit::uninit();
    // SAFETY: the first call initialises the set that the others use, and the old mask may be left unasked.
    unsafe {
        libc::sigemptyset(signals.as_mut_ptr());
        libc::sigaddset(signals.as_mut_ptr(), libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, signals.as_ptr(), std::ptr::null_mut());
    }
}

impl BrokerLink {
    /// What to [`ask`](Kernel::ask), and the [origin](tickwright::Origin::Bridge) of what is heard.
    pub fn bridge(&self) -> BridgeId {
        self.bridge
    }

    /// The counters. Takes no lock.
    pub fn stats(&self) -> BrokerStats {
        self.counters.read()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.orders = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Broker").finish_non_exhaustive()
    }
}
