//! A thread that drives a transport.

use std::io;
use std::sync::Arc;
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tickwright::__private::net::Flag;

use crate::protocol::transport::{Transport, TransportStats};

/// Owns a transport on a thread of its own. Dropping it stops the thread and **blocks** until it has
/// ended.
///
/// ```
/// # use tickwright::Kernel;
/// # use tickwright_net::{Endpoint, MemoryTransport, Schema};
/// let mut kernel = Kernel::<()>::builder().build()?;
/// let endpoint = Endpoint::builder(Schema::new()).client(&mut kernel)?;
/// let network = endpoint.spawn(MemoryTransport::new())?;
///
/// kernel.step(&mut (), kernel.period());
/// println!("{} datagrams sent", network.stop()?.datagrams_sent);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct NetworkThread {
    /// `None` once joined.
    thread: Option<JoinHandle<io::Result<TransportStats>>>,
    stopping: Arc<Flag>,
    waker: Waker,
}

impl NetworkThread {
    /// Starts the thread. It calls `turn` with the time since it started whenever something may have
    /// arrived; `turn` receives and sends, and returns the longest it will wait for its next call.
    ///
    /// # Errors
    /// The system would not start a thread.
    pub fn spawn<T: Transport + 'static>(
        name: &str,
        mut transport: T,
        mut turn: impl FnMut(&mut T, Duration) -> Duration + Send + 'static,
    ) -> io::Result<Self> {
        let (stopping, waker) = (Arc::new(Flag::default()), transport.waker());
        let is_stopping = stopping.clone();
        let thread = thread::Builder::new()
            .name(name.replace('\0', " "))
            .spawn(move || {
                let start = Instant::now();
                loop {
                    // Before the turn, so that the last one sees all that came before the stop.
                    let is_last_turn = is_stopping.is_raised();
                    transport.update(start.elapsed())?;
                    let timeout = turn(&mut transport, start.elapsed());
                    transport.flush(start.elapsed())?;
                    if is_last_turn {
                        return Ok(transport.stats());
                    }
                    transport.wait(timeout)?;
                }
            })?;
        let thread = Some(thread);
        Ok(Self {
            thread,
            stopping,
            waker,
        })
    }

    /// Brings on the next turn. Calling it takes no lock, so the tick thread may.
    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// Whether the thread has ended by itself, which [`stop`](Self::stop) explains.
    pub fn has_failed(&self) -> bool {
        self.thread.as_ref().is_some_and(JoinHandle::is_finished)
    }

    /// Runs one last turn, drops the transport, and returns its counters. **Blocks** until then.
    ///
    /// # Errors
    /// The transport failed, or `turn` panicked.
    pub fn stop(mut self) -> io::Result<TransportStats> {
        self.join()
    }

    fn join(&mut self) -> io::Result<TransportStats> {
        self.stopping.raise();
        self.waker.wake_by_ref();
        match self.thread.take().map(JoinHandle::join) {
            Some(Ok(outcome)) => outcome,
            Some(Err(_)) => Err(io::Error::other("the network thread panicked")),
            None => Ok(TransportStats::default()),
        }
    }
}

impl Drop for NetworkThread {
    fn drop(&mut self) {
        // Whoever wants to know how it ended calls `stop`.
        let _ = self.join();
    }
}
