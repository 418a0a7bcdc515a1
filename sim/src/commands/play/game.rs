//! One game, from the menu's choice until the player is back there.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tickwright::events::QuitRequested;
use tickwright::{Lane, Receiver as To};
use tickwright_net::{Conditioned, Disconnect, Ending, MemoryTransport, SocketConfig, Transport};

use super::messages::{Choice, Mode, Order, PageStage, Status};
use crate::client::modes;
use crate::client::screen::{Layer, Screen};
use crate::client::{Client, Controls};
use crate::commands::cli::PlayOptions;
use crate::game::Debugs;
use crate::game::talk::{MAX_CHAT_CHARS, Spoke, tidy};
use crate::host::failure::Failure;
use crate::host::links::LinkKind;
use crate::host::options::{GameOptions, MAX_BOTS, MatchOptions};
use crate::host::server::{Host, Server};
use crate::host::terminal;
use crate::network;
use crate::network::{Invite, Sockets};

/// Long enough to reload the page.
const MAX_ABSENCE: Duration = Duration::from_secs(10);
const MAX_GOODBYE: Duration = Duration::from_millis(1500);
const TIMEOUT: Duration = Duration::from_secs(5);

pub(super) enum Parting {
    Left,
    Quit,
    /// With what to tell the player.
    Lost(String),
}

/// A server in this process.
struct Hosted {
    console: Lane,
    thread: JoinHandle<Result<(), Failure>>,
}

impl Hosted {
    /// Also returns a link to it, and any invite.
    fn start(
        game: GameOptions,
        link_kind: LinkKind,
    ) -> Result<(Self, MemoryTransport, Option<Invite>), Failure> {
        let options = MatchOptions::hosting(game);
        let host = Host::new(&options)?;
        let (server, mut link) = (
            Server::prepare(options, link_kind, &host)?.start()?,
            MemoryTransport::new(),
        );
        link.connect(
            server
                .links
                .local
                .as_ref()
                .expect("a hosted game has a local link"),
        );
        let (console, invite) = (server.kernel.lane("console")?, server.links.invite());
        let thread = thread::Builder::new().name("server".into()).spawn(move || {
            let _host = host;
            server.play().map(drop)
        });
        Ok((
            Self {
                console,
                thread: thread.map_err(Failure::Thread)?,
            },
            link,
            invite,
        ))
    }

    fn stop(mut self) -> Result<(), Failure> {
        // It is refused only if the server has ended already.
        let _ = self.console.push(QuitRequested);
        self.thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

pub(super) fn play(
    choice: &Choice,
    options: &PlayOptions,
    screen: &Screen,
    orders: &Receiver<Order>,
) -> Result<Parting, Failure> {
    let show_game = |invite: Option<Invite>| {
        screen.show(
            Layer::Status,
            &Status {
                stage: PageStage::Game,
                invite: invite.map(|invite| invite.to_string()),
                ..Status::default()
            },
        )
    };
    let password = match choice.password.parse() {
        Ok(typed) => options.game.password.overridden_by(typed),
        Err(cause) => return Ok(Parting::Lost(format!("That is no password: {cause}."))),
    };
    let link_kind = match choice.mode {
        Mode::Single => LinkKind::Local,
        Mode::Host => LinkKind::SocketsAndLocal(Sockets {
            address: options.listen,
            ..Sockets::default()
        }),
        Mode::Join => {
            let invite = match choice.invite.parse::<Invite>() {
                Ok(invite) => invite,
                Err(cause) => return Ok(Parting::Lost(format!("That is no invite: {cause}."))),
            };
            let config = SocketConfig::default().idle_timeout(timeout(&options.game));
            let link = invite
                .connect(config)
                .map_err(|error| Failure::Join(invite.address, error))?;
            show_game(None);
            let token = password.get().token(invite.r#match);
            return join(link, token, choice, options, screen, orders);
        }
    };
    let mut game = options.game.clone();
    game.bots = choice.bots.map(|bots| bots.min(MAX_BOTS));
    game.password = password;
    let (server, link, invite) = Hosted::start(game, link_kind)?;
    invite
        .iter()
        .for_each(|invite| terminal::say(format_args!("invite {invite}")));
    show_game(invite);
    let parting = join(
        link,
        password.get().token(None),
        choice,
        options,
        screen,
        orders,
    );
    server.stop().and(parting)
}

fn timeout(game: &GameOptions) -> Duration {
    TIMEOUT + 4 * game.delay() + game.loss_allowance()
}

fn join(
    link: impl Transport + 'static,
    token: Vec<u8>,
    choice: &Choice,
    options: &PlayOptions,
    screen: &Screen,
    orders: &Receiver<Order>,
) -> Result<Parting, Failure> {
    let (game, builder) = (
        &options.game,
        network::client_builder()
            .timeout(timeout(&options.game))
            .token(token),
    );
    let (mut client, endpoint) =
        Client::new(modes::CLIENT, builder, &choice.name, game.seed, screen)?;
    let link: Box<dyn Transport> = Box::new(link);
    let network = endpoint
        .spawn(Conditioned::new(link, game.link(), !game.seed))
        .map_err(Failure::Network)?;
    let start = Instant::now();
    let parting = obey(&mut client, start, orders, || network.has_failed());

    let _ = client
        .kernel
        .send(To::Server, Disconnect("the player has left".to_owned()));
    let deadline = start.elapsed() + MAX_GOODBYE;
    while client.scene.ending.is_none() && client.scene.seat.is_some() && start.elapsed() < deadline
    {
        thread::sleep(client.next_step().saturating_sub(start.elapsed()));
        client.catch_up(start.elapsed());
    }
    client.kernel.shutdown(&mut client.scene);
    network.stop().map(|_| parting).map_err(Failure::Network)
}

/// Steps the client on time, and between its steps passes on the page's orders.
fn obey(
    client: &mut Client,
    start: Instant,
    orders: &Receiver<Order>,
    has_failed: impl Fn() -> bool,
) -> Parting {
    let mut absent_since = None::<Instant>;
    while client.scene.ending.is_none() && !has_failed() {
        // The kernel's queue is far from its limit.
        match orders.recv_timeout(client.next_step().saturating_sub(start.elapsed())) {
            Ok(Order::Controls(controls)) => {
                absent_since = None;
                _ = client.kernel.publish(controls);
            }
            Ok(Order::Chat { text }) => {
                _ = client
                    .kernel
                    .send(To::Server, Spoke(tidy(&text, MAX_CHAT_CHARS)))
            }
            Ok(Order::Debug { is_on }) => _ = client.kernel.send(To::Server, Debugs(is_on)),
            Ok(order @ (Order::Opened | Order::Closed)) => {
                absent_since = matches!(order, Order::Closed).then(Instant::now);
                _ = client.kernel.publish(Controls::default());
            }
            Ok(Order::Leave) => return Parting::Left,
            Ok(Order::Quit) | Err(RecvTimeoutError::Disconnected) => return Parting::Quit,
            Ok(Order::Start(_)) | Err(RecvTimeoutError::Timeout) => {}
        }
        if absent_since.is_some_and(|since| since.elapsed() > MAX_ABSENCE) {
            return Parting::Lost("You left the game, because the page was closed.".to_owned());
        }
        if start.elapsed() >= client.next_step() {
            client.catch_up(start.elapsed());
        }
    }
    Parting::Lost(match (&client.scene.ending, client.scene.seat.is_some()) {
        (Some(Ending::ByPeer(words)), true) if words.is_empty() => {
            "The server has closed the game.".to_owned()
        }
        (Some(Ending::ByPeer(words)), true) => format!("The server has closed the game: {words}."),
        (Some(ending), true) => format!("The connection to the server was lost: {ending}."),
        (Some(ending), false) => format!("The server could not be joined: {ending}."),
        (None, _) => "The network has failed.".to_owned(),
    })
}
