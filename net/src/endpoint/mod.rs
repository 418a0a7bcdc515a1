//! The endpoint: all of one side's connections, between a kernel and a transport.

mod admission;
mod agenda;
mod builder;
pub(crate) mod greeting;
mod handshake;
mod ids;
mod links;
mod monitor;
mod peers;
mod posting;
mod routing;
mod sending;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use admission::OpenTicket;
pub use admission::{Admission, JoinRequest, Ticket};

use agenda::Agenda;
pub use builder::EndpointBuilder;
use builder::Settings;
use foldhash::HashMap;
use greeting::Newcomer;
use ids::Numbering;
pub use monitor::{Monitor, Overview, PeerOverview, Totals};
use tickwright::{AnyEvent, Lane, ObjectId, Received, Receiver, Side, Wire, Zones};

use crate::protocol::bits::BitWriter;
use crate::protocol::connection::{
    Connection, ConnectionContext, ConnectionStats, Ending, Measured, Redirect,
};
use crate::protocol::dialect::Dialect;
use crate::protocol::error::NetError;
use crate::protocol::ghosts::{Frames, Ghost, Traffic};
use crate::protocol::schema::Schema;
use crate::protocol::transport::{LineId, PeerId, Transport};
use crate::transports::NetworkThread;

const CHORE_PERIOD: Duration = Duration::from_secs(1);
const MAX_ERRORS_PER_PERIOD: usize = 64;
/// How soon a full lane is tried again.
const LANE_RETRY_PERIOD: Duration = Duration::from_millis(2);

/// One side's connections: a server's many, or a client's one.
///
/// The kernel hands it each step's changes and [sent](tickwright::Context::send) events, and it hands
/// the kernel all that arrives, as events through a lane. It does no I/O and reads no clock: a thread
/// other than the tick's gives it a transport and the time. The [crate's first page](crate) shows ghosts.
///
/// When its kernel has gone, it closes all connections. Dropping it frees the kernel's tap at the
/// next step.
///
/// ```
/// # use serde::{Deserialize, Serialize};
/// # use tickwright::{Event, Kernel, Receiver};
/// # use tickwright_net::{Direction, Endpoint, Established, MemoryTransport, Rpc, Schema};
/// #[derive(Event, Clone, Serialize, Deserialize)]
/// #[event(name = "chat.said", codec)]
/// struct Said(String);
///
/// let schema = Schema::new().rpc::<Said>(Rpc::ordered(Direction::ToServer));
///
/// let mut server = Kernel::<Vec<String>>::builder().build()?;
/// // This server has no ghosts to describe.
/// let mut server_end = Endpoint::builder(schema.clone()).server(&mut server, |_, _, _| {})?;
/// server.on(|cx, said: &Said| cx.world.push(said.0.clone()));
///
/// let mut client = Kernel::<()>::builder().build()?;
/// let mut client_end = Endpoint::builder(schema).client(&mut client)?;
/// client.on(|cx, _: &Established| cx.send(Receiver::Server, Said("hello".into())).unwrap());
///
/// let (mut port, mut link, mut heard) = (MemoryTransport::new(), MemoryTransport::new(), Vec::new());
/// link.connect(&port.address());
/// for tick in 0..10 {
///     let now = tick * server.period();
///     client.step(&mut (), client.period());
///     client_end.update(&mut link, now)?;
///     server_end.update(&mut port, now)?;
///     server.step(&mut heard, server.period());
/// }
/// assert_eq!(server_end.peers().count(), 1);
/// assert_eq!(heard, ["hello"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Endpoint {
    shared: Shared,
    /// By number.
    connections: Vec<Option<Connection>>,
    agenda: Agenda,
    /// A server's peers that have yet to greet.
    newcomers: BTreeMap<PeerId, Newcomer>,
    /// The two maps are never iterated, so their order does not matter. The first lacks connections without a link.
    numbers: HashMap<PeerId, usize>,
    numbers_by_side: HashMap<Side, usize>,
    numbering: Numbering,
    /// A client's connections that it has closed, until the transport says so too.
    closed_here: Vec<PeerId>,
    frames: Frames,
    lane: Lane,
    zones: Zones,
    incoming: Vec<u8>,
    next_chores: Duration,
    errors: u64,
    /// The errors that have been raised since the last chores.
    recent_errors: Vec<NetError>,
    monitor: Monitor,
    ended_totals: Totals,
}

/// All but the connections.
struct Shared {
    /// A client's id is its real one only once it has been welcomed.
    side: Side,
    /// The switchboard's line that the transport is.
    line: Option<LineId>,
    tickets: Vec<OpenTicket>,
    /// The last other build to connect, which many are likely to share.
    last_dialect: Option<Arc<Dialect>>,
    /// The address of the declaration of the last RPC that was sent, which is static, and its kind.
    last_kind: Option<(usize, u16)>,
    /// Where a client goes when its connection has ended.
    onward: Option<Redirect>,
    settings: Settings,
    context: ConnectionContext,
    now: Duration,
    calls_made: u64,
    writer: BitWriter,
    bytes: Vec<u8>,
    /// The RPCs that wait for `post`, and their blobs.
    posted: Vec<(posting::Posted, posting::Form)>,
    words: Vec<u64>,
}

impl Endpoint {
    /// Starts with the default settings.
    pub fn builder(schema: Schema) -> EndpointBuilder {
        EndpointBuilder::new(schema)
    }

    fn new(
        side: Side,
        settings: Settings,
        context: ConnectionContext,
        frames: Frames,
        lane: Lane,
        zones: Zones,
        numbering: Numbering,
    ) -> Self {
        let shared = Shared {
            side,
            line: None,
            tickets: Vec::new(),
            last_dialect: None,
            last_kind: None,
            onward: None,
            settings,
            context,
            now: Default::default(),
            calls_made: Default::default(),
            writer: BitWriter::new(),
            bytes: Default::default(),
            posted: Vec::new(),
            words: Default::default(),
        };
        Self {
            shared,
            connections: Default::default(),
            agenda: Agenda::default(),
            newcomers: BTreeMap::new(),
            numbers: Default::default(),
            numbers_by_side: HashMap::default(),
            numbering,
            closed_here: Default::default(),
            frames,
            lane,
            zones,
            incoming: Default::default(),
            next_chores: Default::default(),
            errors: Default::default(),
            recent_errors: Default::default(),
            monitor: Monitor::default(),
            ended_totals: Totals::default(),
        }
    }

    /// Runs it on a thread of its own, with the system's clock.
    ///
    /// # Errors
    /// The system would not start a thread.
    pub fn spawn(mut self, transport: impl Transport + 'static) -> io::Result<NetworkThread> {
        NetworkThread::spawn("network", transport, move |transport, now| {
            self.turn(transport, now)
        })
    }

    /// Reads what has come, takes in the kernel's steps, and sends what is due. `now` is the time since any
    /// fixed moment, and may be simulated. Always give it the same transport.
    ///
    /// Returns how long it can do without another call, unless the transport's [`wait`](Transport::wait)
    /// ends first, as a step with anything to send makes it.
    ///
    /// # Errors
    /// The transport as a whole has failed.
    pub fn update(
        &mut self,
        transport: &mut impl Transport,
        now: Duration,
    ) -> io::Result<Duration> {
        transport.update(now)?;
        let patience = self.turn(transport, now);
        transport.flush(now).map(|()| patience)
    }

    fn turn(&mut self, transport: &mut dyn Transport, now: Duration) -> Duration {
        profiling::scope!("replication");
        let _zone = self.zones.enter("replication");
        self.shared.now = self.shared.now.max(now);
        let waker = transport.waker();
        self.frames.wake_on_next(&waker);
        let was_state_replaced = self.frames.was_state_replaced(&waker);
        self.follow_loads();
        if was_state_replaced && self.shared.side == Side::Server {
            self.give_rollback_notices();
        }
        let has_more = self.receive(transport);
        self.take_answers(&waker);
        self.take_frames();
        self.tend(transport);
        let greeting_due = self.expire_newcomers(transport);
        self.do_chores();
        self.flush_inbox();
        let patience = self
            .send_packets(transport)
            .min(self.next_chores)
            .min(greeting_due)
            .saturating_sub(self.shared.now);
        match (has_more, self.shared.context.inbox.is_empty()) {
            (true, _) => Duration::ZERO,
            (false, false) => patience.min(LANE_RETRY_PERIOD),
            (false, true) => patience,
        }
    }

    /// Does what [`Context::send`](tickwright::Context::send) would, from this thread and with the error
    /// at once. It follows all that the kernel has sent, and leaves with the next update.
    ///
    /// # Errors
    /// Any [`NetError`] but those about ghosts. After `NotConnected`, the other receivers still get it.
    pub fn send<E: Wire>(
        &mut self,
        receiver: impl Into<Receiver>,
        event: &E,
    ) -> Result<(), NetError> {
        self.take_frames();
        let outcome = self.route(&receiver.into(), &AnyEvent::of(event), true);
        self.post();
        outcome
    }

    /// The peers whose connections are established, [interrupted](crate::Interrupted) ones included.
    pub fn peers(&self) -> impl Iterator<Item = Side> {
        self.connections
            .iter()
            .flatten()
            .filter(|connection| connection.is_established())
            .map(|connection| connection.side)
    }

    /// How a connection is doing now. The kernel hears the same once a second, as [`Measured`].
    pub fn stats(&self, peer: impl Into<Side>) -> Option<ConnectionStats> {
        let connection = self.connection(peer.into())?;
        Some(connection.stats(&self.shared.context.ghosting.tables[connection.number]))
    }

    /// The newest state of one of a peer's ghosts, if it is a `G`.
    pub fn ghost<G: Ghost>(&self, peer: impl Into<Side>, object: ObjectId) -> Option<&G> {
        self.connection(peer.into())?.mirror.get(object)
    }

    /// All of a peer's ghosts of one type.
    pub fn ghosts<G: Ghost>(&self, peer: impl Into<Side>) -> impl Iterator<Item = (ObjectId, &G)> {
        self.connection(peer.into())
            .into_iter()
            .flat_map(|connection| connection.mirror.all())
    }

    /// What each part of each type of ghost has taken of what this side sends, over all connections. Counting costs a few nanoseconds for each
    /// update, so it starts with the first call of this, or with a [`monitor`](Self::monitor).
    pub fn traffic(&self) -> impl Iterator<Item = Traffic> {
        self.shared.context.ghosting.traffic()
    }

    /// How many [`NetError`]s there have been, but for those that [`send`](Self::send) returned.
    pub fn errors(&self) -> u64 {
        self.errors
    }

    fn number_of(&self, peer: Side) -> Option<usize> {
        self.numbers_by_side.get(&peer).copied()
    }

    fn connection(&self, peer: Side) -> Option<&Connection> {
        self.connections[self.number_of(peer)?].as_ref()
    }

    /// They are inputs, so that a replay has them where the run had, and a snapshot alone decides nothing.
    fn give_rollback_notices(&mut self) {
        let context = &mut self.shared.context;
        let connections = self.connections.iter().flatten();
        for connection in connections.filter(|connection| connection.is_established()) {
            for add_notice in &context.schema.rollback_notices {
                add_notice(connection.side, &mut context.inbox);
            }
        }
    }

    /// A frame's events find the objects that it created, and still those that it destroyed.
    fn take_frames(&mut self) {
        while let Some(mut frame) = self.frames.take() {
            self.follow_loads();
            if frame.lacks_events {
                // Any connection may have been promised one of the dropped events.
                self.agenda.stir_all();
                for connection in self.connections.iter_mut().flatten() {
                    connection.doom.get_or_insert_with(|| {
                        Ending::Lagging("the kernel sent more events than could wait".to_owned())
                    });
                }
            }
            self.shared.context.ghosting.apply(&frame);
            frame.events.drain(
                #[inline(always)]
                |receiver, event| {
                    if let Err(error) = self.route(receiver, &event, false) {
                        self.report(error);
                    }
                },
            );
            self.post();
            self.shared.context.ghosting.bury();
            self.post();
            self.shared.context.ghosting.end_frame();
            let tables = self.shared.context.ghosting.tables.iter().enumerate();
            (tables.filter(|(_, table)| table.pending() > 0))
                .for_each(|(number, _)| self.agenda.stir(number));
            frame.errors.drain(..).for_each(|error| self.report(error));
            self.frames.give_back(frame);
        }
        while let Some(error) = self.shared.context.ghosting.errors.pop() {
            self.report(error);
        }
    }

    fn report(&mut self, error: NetError) {
        self.errors += 1;
        let is_told = matches!(error, NetError::NotConnected { .. })
            || self
                .recent_errors
                .iter()
                .any(|recent| recent.repeats(&error));
        if !is_told && self.recent_errors.len() < MAX_ERRORS_PER_PERIOD {
            self.recent_errors.push(error.clone());
            self.frames.raise(error.clone());
            self.shared.context.inbox.push(error);
        }
    }

    fn do_chores(&mut self) {
        let now = self.shared.now;
        if now < self.next_chores {
            return;
        }
        self.next_chores = now + CHORE_PERIOD;
        self.renew_overview();
        self.shared.context.ghosting.relieve_overflow();
        self.post();
        self.agenda.stir_all();
        let context = &mut self.shared.context;
        // A kernel that is behind gets no more of what only repeats.
        if context.inbox.size_bytes() < peers::MAX_INBOX_BYTES {
            self.recent_errors.clear();
            for connection in self
                .connections
                .iter()
                .flatten()
                .filter(|connection| connection.is_established())
            {
                let peer = connection.side;
                let stats = connection.stats(&context.ghosting.tables[connection.number]);
                context
                    .inbox
                    .push(Received::from(peer, Measured { peer, stats }));
            }
        }
    }

    fn flush_inbox(&mut self) {
        let inbox = &mut self.shared.context.inbox;
        // The lane counts its refusal, which means that the kernel has gone.
        if !inbox.is_empty() && self.lane.push_what_fits(inbox).is_err() {
            inbox.clear();
        }
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("connections", &self.numbers_by_side.len())
            .finish_non_exhaustive()
    }
}
