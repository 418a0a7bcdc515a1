//! The server's whole side of a controlled object: routing each client's moves, running them, and confirming.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use tickwright::{ClientId, Context, Error, Kernel, Origin, Side, Tick, Ticks};

use super::{Authority, Confirmation, Controlled, Desync, Move, Moves};
use crate::protocol::connection::{Closed, Established};

/// The credit of an authority that [`serve_moves`] makes.
const MAX_CREDIT: Duration = Duration::from_millis(500);

type Maker<C, P> = fn(Authority<C>) -> P;

/// What a world keeps for each client who controls an object: an [`Authority`], or the game's record of a player
/// that holds one.
pub trait HasAuthority: Sized + 'static {
    /// What the client controls.
    type State: Controlled;

    /// How [`serve_moves`] makes one for each client that joins, to remove it again when the client leaves. With `None`,
    /// the game does both.
    const FOR_EACH_CLIENT: Option<Maker<Self::State, Self>> = None;

    /// That client's.
    fn authority(&mut self) -> &mut Authority<Self::State>;
}

impl<C: Controlled> HasAuthority for Authority<C> {
    type State = C;

    const FOR_EACH_CLIENT: Option<fn(Self) -> Self> = Some(|authority| authority);

    fn authority(&mut self) -> &mut Self {
        self
    }
}

/// One client's moves that are due in this step; see [`serve_moves`]. If it is dropped, they wait, and the client is
/// sent nothing.
pub struct DueMoves<'a, C: Controlled> {
    /// Whose they are.
    pub client: ClientId,
    tick: Tick,
    authority: &'a mut Authority<C>,
    confirmation: &'a mut Option<Confirmation<C>>,
}

impl<C: Controlled> DueMoves<'_, C> {
    /// As [`Authority::run`]. The client is then told how they came out.
    #[must_use = "a desync is a bug in the game, or a cheat"]
    pub fn run<R>(
        self,
        state: &mut C,
        step: impl FnMut(&mut C, &Move<C::Input>) -> R,
    ) -> Option<Desync> {
        let desync = self.authority.run(state, step);
        *self.confirmation = Some(self.authority.confirmation(self.tick, state));
        desync
    }
}

impl<C: Controlled> fmt::Debug for DueMoves<'_, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DueMoves")
            .field("client", &self.client)
            .finish_non_exhaustive()
    }
}

/// Sets up the server's side of prediction, as a module of that `name`. Each step, `play` gets each client's
/// [`DueMoves`], by rising id, and runs them on that client's object.
///
/// `players` names a map in the world, so that saves and rollbacks hold it. A map of plain [`Authority`]s gains one with
/// half a second of credit for each client that joins, and loses it when that client leaves. During a client's turn
/// its authority is away, and only [`excuse`](Authority::excuse) reaches it.
///
/// ```
/// # use std::collections::BTreeMap;
/// # use serde::{Deserialize, Serialize};
/// # use tickwright::{ClientId, Kernel};
/// # use tickwright_net::{Authority, Controlled, Pack, serve_moves};
/// # #[derive(Pack, Clone, Default, Serialize, Deserialize)]
/// # struct Runner { x: i32 }
/// # impl Controlled for Runner { const NAME: &str = "runner"; type Input = i8; }
/// // `Runner` is the example of `Controlled`.
/// struct World {
///     runners: BTreeMap<ClientId, Runner>,
///     authorities: BTreeMap<ClientId, Authority<Runner>>,
/// }
///
/// let mut kernel = Kernel::<World>::builder().build()?;
/// serve_moves(&mut kernel, "runners", |world| &mut world.authorities, |cx, moves| {
///     let runner = cx.world.runners.entry(moves.client).or_default();
///     if let Some(desync) = moves.run(runner, |runner, next| runner.x += i32::from(next.input)) {
///         eprintln!("{desync}");
///     }
/// })?;
/// # Ok::<(), tickwright::Error>(())
/// ```
///
/// # Errors
/// As for [`Kernel::add_module`].
pub fn serve_moves<W: 'static, P: HasAuthority>(
    kernel: &mut Kernel<W>,
    name: &str,
    players: fn(&mut W) -> &mut BTreeMap<ClientId, P>,
    mut play: impl FnMut(&mut Context<'_, W>, DueMoves<'_, P::State>) + Send + 'static,
) -> Result<(), Error> {
    let mut clients = Vec::new();
    kernel.add_module(name, move |cx| {
        clients.clear();
        clients.extend(players(cx.world).keys().copied());
        for &client in &clients {
            take_turn(cx, client, players, &mut play);
        }
    })?;
    kernel.on(move |cx, moves: &Moves<P::State>| {
        if let Origin::Network(Side::Client(client)) = cx.origin()
            && let Some(player) = players(cx.world).get_mut(&client)
        {
            player.authority().receive(moves);
        }
    });
    if let Some(make) = P::FOR_EACH_CLIENT {
        let credit = Ticks(
            MAX_CREDIT
                .div_duration_f64(kernel.period())
                .round()
                .max(1.0) as u64,
        );
        kernel.on(move |cx, joined: &Established| {
            players(cx.world).insert(joined.client, make(Authority::new(credit)));
        });
        kernel.on(move |cx, closed: &Closed| {
            if let Side::Client(client) = closed.peer {
                players(cx.world).remove(&client);
            }
        });
    }
    Ok(())
}

/// The authority leaves the world meanwhile, so that `play` can have all of that.
fn take_turn<W: 'static, P: HasAuthority>(
    cx: &mut Context<'_, W>,
    client: ClientId,
    players: fn(&mut W) -> &mut BTreeMap<ClientId, P>,
    play: &mut impl FnMut(&mut Context<'_, W>, DueMoves<'_, P::State>),
) {
    let Some(player) = players(cx.world).get_mut(&client) else {
        return;
    };
    let mut authority = std::mem::replace(player.authority(), Authority::new(Ticks(0)));
    let mut confirmation = None;
    let moves = DueMoves {
        client,
        tick: cx.tick(),
        authority: &mut authority,
        confirmation: &mut confirmation,
    };
    let played = catch_unwind(AssertUnwindSafe(|| play(cx, moves)));
    if let Some(player) = players(cx.world).get_mut(&client) {
        authority.excuse(player.authority().excused_steps());
        *player.authority() = authority;
    }
    played.unwrap_or_else(|panic| resume_unwind(panic));
    // The kernel counts a refusal, and the next step's confirmation says all that this one does.
    confirmation
        .into_iter()
        .for_each(|it| _ = cx.send(client, it));
}
