//! An endpoint's settings, and attaching it to a kernel.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rayon::ThreadPool;
use tickwright::{ClientId, Kernel, LaneConfig, ObjectId, Priority, Side};

use super::admission::{Admission, Admit};
use super::ids::Numbering;
use super::{Endpoint, JoinRequest};
use crate::protocol::connection::{ConnectionContext, Established, MAX_TOKEN_BYTES, SendRate};
use crate::protocol::error::SetupError;
use crate::protocol::ghosts::{
    Description, Ghosting, Grid, MAX_CONNECTIONS, MAX_GHOSTS, Rule, Sighting, open_feed,
};
use crate::protocol::schema::Schema;

pub(super) struct Settings {
    pub(super) send_rate: SendRate,
    pub(super) timeout: Duration,
    pub(super) grace: Duration,
    pub(super) max_connections: usize,
    pub(super) max_ghosts: u32,
    pub(super) max_messages_per_second: u32,
    pub(super) token: Vec<u8>,
    /// The kernel's, if the other side must have the same.
    pub(super) period: Option<Duration>,
    pub(super) admit: Option<Admit>,
    pub(super) pool: Option<Arc<ThreadPool>>,
}

/// The settings of an [`Endpoint`]. Both [`server`](Self::server) and [`client`](Self::client) check them.
///
/// ```
/// # use std::time::Duration;
/// # use tickwright::Kernel;
/// # use tickwright_net::{Direction, Endpoint, Ghost, Schema};
/// # #[derive(Ghost, Clone, Default)]
/// # #[ghost(name = "crate")]
/// # struct Crate { health: u8 }
/// let mut kernel = Kernel::<Vec<Crate>>::builder().build()?;
/// let endpoint = Endpoint::builder(Schema::new().ghost::<Crate>(Direction::ToClients))
///     .max_connections(64)
///     .timeout(Duration::from_secs(5))
///     .server(&mut kernel, |crates, object, description| {
///         description.ghost(&crates[object.index()]);
///     })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct EndpointBuilder {
    schema: Schema,
    settings: Settings,
    cell_size: f32,
    hysteresis_cells: u8,
    rule: Option<Rule>,
    lane: LaneConfig,
    max_changes_behind: usize,
    has_repeatable_ids: bool,
    takes_any_tick_rate: bool,
}

impl EndpointBuilder {
    pub(super) fn new(schema: Schema) -> Self {
        let settings = Settings {
            send_rate: SendRate::default(),
            timeout: Duration::from_secs(10),
            grace: Duration::ZERO,
            max_connections: 1024,
            max_ghosts: 1 << 16,
            max_messages_per_second: 4096,
            token: Vec::new(),
            period: None,
            admit: None,
            pool: None,
        };
        Self {
            schema,
            settings,
            cell_size: 16.0,
            hysteresis_cells: 1,
            rule: None,
            lane: LaneConfig::new("network").capacity_bytes(1 << 20),
            max_changes_behind: usize::MAX,
            has_repeatable_ids: false,
            takes_any_tick_rate: false,
        }
    }

    /// How much each connection may send, until it is sent another [`SendRate`].
    pub fn send_rate(mut self, rate: SendRate) -> Self {
        self.settings.send_rate = rate;
        self
    }

    /// How long a peer may be silent, leave a packet unacknowledged, or take over its handshake: from
    /// 100 ms to a day, and 10 s by default. Give both sides the same.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = timeout;
        self
    }

    /// Has a server keep a client whose link has failed for this long, up to a day, so that it can resume as itself. Both
    /// sides hear [`Interrupted`](crate::Interrupted), and the client's endpoint connects again by itself. By default
    /// there is none, and the connection ends with its link.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.settings.grace = grace;
        self
    }

    /// The number of connections at which a server refuses more: up to 4,096, and 1,024 by default.
    pub fn max_connections(mut self, connections: usize) -> Self {
        self.settings.max_connections = connections;
        self
    }

    /// The most ghosts that this side accepts from one peer: up to 1,048,575, and 65,536 by default.
    pub fn max_ghosts(mut self, ghosts: u32) -> Self {
        self.settings.max_ghosts = ghosts;
        self
    }

    /// The rate beyond which a client loses its connection; 4,096 by default. Each packet, RPC, record of
    /// a ghost and KiB of bulk is a message. Four seconds' worth, and the largest bulk, may come at once.
    /// A client paces its bulk to half of this.
    pub fn max_messages_per_second(mut self, messages: u32) -> Self {
        self.settings.max_messages_per_second = messages;
        self
    }

    /// A client's password or ticket, of up to 4 KiB, for the server's [`admit`](Self::admit).
    pub fn token(mut self, token: impl Into<Vec<u8>>) -> Self {
        self.settings.token = token.into();
        self
    }

    /// Lets a client join a server of another tick rate, though the schema has a [controlled](Schema::controlled)
    /// object. It is for one that makes no moves, or that learns the server's rate and makes them at that.
    pub fn any_tick_rate(mut self) -> Self {
        self.takes_any_tick_rate = true;
        self
    }

    /// Has a server that loads another run's save count its clients on from that save's, and not from the date, so that
    /// a scripted run comes out the same each time. Two runs from one save then give the same ids.
    pub fn repeatable_ids(mut self) -> Self {
        self.has_repeatable_ids = true;
        self
    }

    /// Lets a server decide each join. `admit` returns `Ok(())`, or `Err` with a reason that the client is told, or an
    /// [`Admission`], which can name an account or wait for a service. It runs on the endpoint's thread, and must not block.
    pub fn admit<A: Into<Admission>>(
        mut self,
        mut admit: impl FnMut(&JoinRequest<'_>) -> A + Send + 'static,
    ) -> Self {
        self.settings.admit = Some(Box::new(move |join| admit(join).into()));
        self
    }

    /// The side of the grid's cells, 16 by default, and by how many an object must be beyond a
    /// [`Focus`](crate::Focus) to leave, 1 by default. Nothing further out than the reach plus
    /// `hysteresis_cells + 2` cells is in scope.
    pub fn grid(mut self, cell_size: f32, hysteresis_cells: u8) -> Self {
        self.cell_size = cell_size;
        self.hysteresis_cells = hysteresis_cells;
        self
    }

    /// Has the last word on whether a peer has an object in scope, unless that is another's
    /// [private](crate::Placement::private) one. It runs on the endpoint's thread, and
    /// is asked when anything in the [`Sighting`] changes, or after a [`Rescope`](crate::Rescope).
    pub fn scope_rule(mut self, rule: impl FnMut(&Sighting) -> bool + Send + 'static) -> Self {
        self.rule = Some(Box::new(rule));
        self
    }

    /// Builds the connections' packets in parallel on this pool, whenever there are enough to pay.
    pub fn pool(mut self, pool: Arc<ThreadPool>) -> Self {
        self.settings.pool = Some(pool);
        self
    }

    /// The lane that its events take into the kernel: `network`, of 1 MiB, by default. What finds it full
    /// waits, and with 1 MiB waiting the endpoint stops reading.
    pub fn lane(mut self, lane: impl Into<LaneConfig>) -> Self {
        self.lane = lane.into();
        self
    }

    /// While the endpoint has more changes of objects than this to take in, a step encodes none, since the next would
    /// outdate them unsent. Its marks gather by object and its events wait, as they do anyway when the endpoint is four
    /// steps behind. There is no limit by default.
    ///
    /// A later step hands them over, so a host that stops stepping calls [`Kernel::flush_tap`] or [`Kernel::shutdown`].
    pub fn max_changes_behind(mut self, changes: usize) -> Self {
        self.max_changes_behind = changes;
        self
    }

    /// Makes a server's endpoint, which takes the kernel's [tap](Kernel::open_tap) and a lane.
    ///
    /// At the end of each step, `describe` is asked about each object that was created or marked. If such an
    /// object is destroyed before that, `destroy_object` asks it for the last state, which it may leave undescribed.
    ///
    /// # Errors
    /// Any [`SetupError`].
    pub fn server<W: 'static>(
        self,
        kernel: &mut Kernel<W>,
        describe: impl FnMut(&W, ObjectId, Description<'_>) + Send + 'static,
    ) -> Result<Endpoint, SetupError> {
        self.attach(kernel, Side::Server, describe)
    }

    /// Makes a client's endpoint, which takes the kernel's tap and a lane, and sets its
    /// [side](Kernel::side). It serves one connection at a time.
    ///
    /// # Errors
    /// Any [`SetupError`].
    pub fn client<W: 'static>(self, kernel: &mut Kernel<W>) -> Result<Endpoint, SetupError> {
        self.client_with_ghosts(kernel, |_, _, _| {})
    }

    /// The same, for a client with objects of its own that the server is to see.
    ///
    /// # Errors
    /// Any [`SetupError`].
    pub fn client_with_ghosts<W: 'static>(
        self,
        kernel: &mut Kernel<W>,
        describe: impl FnMut(&W, ObjectId, Description<'_>) + Send + 'static,
    ) -> Result<Endpoint, SetupError> {
        // Any client, until the server says which.
        let unknown = ClientId(u64::MAX);
        let endpoint = self.attach(kernel, unknown.into(), describe)?;
        kernel.set_side(unknown);
        kernel.on_with_priority(Priority(i32::MAX), |cx, established: &Established| {
            cx.set_side(established.client)
        });
        Ok(endpoint)
    }

    fn attach<W: 'static>(
        self,
        kernel: &mut Kernel<W>,
        side: Side,
        describe: impl FnMut(&W, ObjectId, Description<'_>) + Send + 'static,
    ) -> Result<Endpoint, SetupError> {
        let mut settings = self.settings;
        let has_controlled = !self.schema.rollback_notices.is_empty();
        settings.period = (has_controlled && !self.takes_any_tick_rate).then(|| kernel.period());
        SetupError::check(
            "the timeout",
            settings.timeout,
            Duration::from_millis(100)..=Duration::from_secs(86_400),
        )?;
        SetupError::check(
            "the grace time",
            settings.grace,
            Duration::ZERO..=Duration::from_secs(86_400),
        )?;
        SetupError::check(
            "the limit of connections",
            settings.max_connections,
            1..=MAX_CONNECTIONS,
        )?;
        SetupError::check("the limit of ghosts", settings.max_ghosts, 0..=MAX_GHOSTS)?;
        SetupError::check(
            "the limit of messages",
            settings.max_messages_per_second,
            100..=u32::MAX,
        )?;
        SetupError::check(
            "the token's length in bytes",
            settings.token.len(),
            0..=MAX_TOKEN_BYTES,
        )?;
        SetupError::check("the size of a cell", self.cell_size, 1e-6..=1e12)?;
        let schema = self.schema.settle()?;
        let lane = kernel.lane(self.lane)?;
        let frames = open_feed(
            kernel,
            &schema.classes,
            side,
            self.max_changes_behind,
            describe,
        )?;
        let ghosting = Ghosting::new(
            schema.classes.clone(),
            Grid::new(self.cell_size, self.hysteresis_cells),
            self.rule,
        );
        Ok(Endpoint::new(
            side,
            settings,
            ConnectionContext::new(schema, ghosting),
            frames,
            lane,
            kernel.zones(),
            Numbering::new(kernel.client_ids(), self.has_repeatable_ids),
        ))
    }
}

impl fmt::Debug for EndpointBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EndpointBuilder")
            .field("schema", &self.schema)
            .finish_non_exhaustive()
    }
}
