//! `arena play`: the menu, and the games that it starts. The page draws and sends input, and this process does
//! the rest.

mod game;
mod http;
mod lobby;
mod messages;
mod socket;

use std::sync::mpsc::{self, Receiver};

use super::cli::PlayOptions;
use crate::client::screen::{Layer, Screen};
use crate::host::failure::Failure;
use crate::host::options::MatchOptions;
use crate::host::server::check_files;
use crate::host::terminal;
use crate::network::Invite;
use game::Parting;
use messages::{Choice, Mode, Order, PageStage, Status};

const MAX_WAITING_ORDERS: usize = 256;

/// With an `invite`, it joins that as soon as the page opens. Returns when the player quits.
pub fn run(options: &PlayOptions, invite: Option<Invite>) -> Result<(), Failure> {
    check_files(&MatchOptions::hosting(options.game.clone()))?;
    let (screen, (sender, orders)) = (Screen::default(), mpsc::sync_channel(MAX_WAITING_ORDERS));
    let _lobby = options
        .broker
        .start()?
        .map(|broker| lobby::watch(broker, screen.clone()))
        .transpose()?;
    let (mut name, mut message) = (options.page.name.clone(), None);
    let (_server, address) = http::serve(options.page.port, screen.clone(), sender)
        .map_err(|error| Failure::Page(options.page.port, error))?;
    let url = format!("http://{address}/");
    terminal::say(&url);
    if !options.page.no_open && open::that_detached(&url).is_err() {
        terminal::say("arena: no browser could be started, so open that address in one");
    }
    let mut first = invite.map(|invite| Choice {
        mode: Mode::Join,
        name: name.clone(),
        invite: invite.to_string(),
        password: String::new(),
        bots: None,
    });
    loop {
        screen.clear();
        let menu = Status {
            stage: PageStage::Menu,
            name: &name,
            message: message.as_deref(),
            bots: options.game.bots,
            ..Status::default()
        };
        screen.show(Layer::Status, &menu);
        let Some(choice) = choose(&orders, first.take()) else {
            return Ok(());
        };
        message = match game::play(&choice, options, &screen, &orders) {
            Ok(Parting::Left) => None,
            Ok(Parting::Lost(words)) => Some(words),
            Ok(Parting::Quit) => return Ok(()),
            Err(failure) => Some(format!("The game cannot go on: {failure}.")),
        };
        name = choice.name;
    }
}

/// `None` to quit.
fn choose(orders: &Receiver<Order>, on_opening: Option<Choice>) -> Option<Choice> {
    loop {
        match orders.recv().ok()? {
            Order::Opened if on_opening.is_some() => return on_opening,
            Order::Start(choice) => return Some(choice),
            Order::Quit => return None,
            _ => {}
        }
    }
}
