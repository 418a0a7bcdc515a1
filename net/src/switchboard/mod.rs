//! One port for many endpoints.

mod line;
mod line_state;
mod operator;

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;
use std::{fmt, io};

pub use line::Line;
use line_state::SharedLine;
use operator::Operator;
use parking_lot::Mutex;

use crate::endpoint::JoinRequest;
use crate::protocol::transport::{LineId, Transport, TransportStats};
use crate::transports::NetworkThread;

/// An open line, as a [`Switchboard`]'s router sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LineLoad {
    /// Which.
    pub id: LineId,
    /// The peers that are connected through it.
    pub peers: usize,
    /// How long ago it was last updated. An endpoint does that at least once a second, unless its match hangs.
    pub idle: Duration,
}

/// Shares one server's transport among many endpoints, each on a [`Line`].
///
/// Its thread does all the I/O. It reads each newcomer's [token](crate::EndpointBuilder::token), asks the host which
/// line that is for, and from then on only passes bytes. A line that is not read holds up no other. Dropping it
/// sends what waits, closes the transport, and **blocks** until then.
///
/// ```
/// use tickwright::Kernel;
/// use tickwright_net::{Endpoint, LineId, MemoryTransport, Schema, Switchboard};
///
/// let switchboard = Switchboard::spawn(MemoryTransport::new(), |join, lines| match join.token {
///     b"finals" => Ok(LineId(0)),
///     _ => lines.iter().min_by_key(|line| line.peers).map(|line| line.id).ok_or("no match is on".into()),
/// })?;
/// let mut matches = Vec::new();
/// for number in 0..4 {
///     let mut kernel = Kernel::<()>::builder().build()?;
///     let endpoint = Endpoint::builder(Schema::new()).server(&mut kernel, |_, _, _| {})?;
///     matches.push((kernel, endpoint, switchboard.line(LineId(number))));
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Switchboard {
    operator_inbox: Arc<OperatorInbox>,
    thread: NetworkThread,
}

/// Where lines ask for the operator.
struct OperatorInbox {
    /// `None` once it has gone.
    calls: Mutex<Option<Vec<Arc<SharedLine>>>>,
    waker: Waker,
}

impl OperatorInbox {
    /// Returns false if there is nobody.
    fn call(&self, shared: &Arc<SharedLine>) -> bool {
        let waiting = self.calls.lock().as_mut().map(|calls| {
            calls.push(shared.clone());
            calls.len()
        });
        if waiting == Some(1) {
            self.waker.wake_by_ref();
        }
        waiting.is_some()
    }
}

impl Switchboard {
    /// Starts the thread. There `route` is given each join and the open lines, by rising id, and names a line or a
    /// reason to refuse. It must not block. A peer that has not greeted within 10 s is closed. A client that
    /// [resumes](crate::EndpointBuilder::grace) goes back to its line, and `route` is not asked.
    ///
    /// # Errors
    /// The system would not start a thread.
    pub fn spawn(
        transport: impl Transport + 'static,
        route: impl FnMut(&JoinRequest<'_>, &[LineLoad]) -> Result<LineId, String> + Send + 'static,
    ) -> io::Result<Self> {
        let operator_inbox = Arc::new(OperatorInbox {
            calls: Mutex::new(Some(Vec::new())),
            waker: transport.waker(),
        });
        let mut operator = Operator::new(operator_inbox.clone(), Box::new(route));
        let thread = NetworkThread::spawn("network", transport, move |transport, now| {
            operator.turn(transport, now)
        })?;
        Ok(Self {
            operator_inbox,
            thread,
        })
    }

    /// Opens a line. One that had this id is cut off, as if it were dropped.
    pub fn line(&self, id: LineId) -> Line {
        Line::open(id, self.operator_inbox.clone())
    }

    /// Stops the thread, and returns the transport's counters. **Blocks** until then.
    ///
    /// # Errors
    /// The transport failed, or `route` panicked.
    pub fn stop(self) -> io::Result<TransportStats> {
        self.thread.stop()
    }
}

impl fmt::Debug for Switchboard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Switchboard").finish_non_exhaustive()
    }
}
