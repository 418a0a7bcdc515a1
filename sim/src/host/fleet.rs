//! `--nats`: a match among those of other servers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tickwright::{Catalogue, Kernel, Origin};
use tickwright_net::{Broker, BrokerLink};

use super::failure::Failure;
use super::options::MatchOptions;
use super::terminal::Printer;
use crate::game::fleet_events::{Chatted, Decided, FleetEvents, MAX_SERVER_CHARS, Offered};
use crate::game::talk::{MAX_CHAT_CHARS, MAX_NAME_CHARS, tidy};
use crate::network::Invite;
use crate::world::World;

pub const OFFER_PERIOD: Duration = Duration::from_secs(2);

pub struct Membership {
    pub link: BrokerLink,
    pub name: Arc<str>,
    places: u32,
    /// The latest offer.
    offer: Offered,
    next_offer: Instant,
}

impl Membership {
    pub fn join(
        broker: &Broker,
        kernel: &mut Kernel<World>,
        invite: Invite,
        options: &MatchOptions,
        printer: &Printer,
    ) -> Result<Self, Failure> {
        let invite = options.advertised(invite);
        let name = options
            .service
            .as_ref()
            .and_then(|service| service.server_name.clone());
        let name = tidy(
            &name.unwrap_or_else(|| invite.address.to_string()),
            MAX_SERVER_CHARS - 8,
        );
        let name = Arc::<str>::from(
            options
                .number
                .map_or(name.clone(), |number| format!("{name}/{number}")),
        );
        if invite.address.ip().is_unspecified() && options.number.is_none_or(|number| number == 1) {
            printer.warn("the fleet is told an address that only this machine can use, unless --advertise gives another");
        }
        log_fleet_events(kernel, printer);
        Ok(Self {
            link: broker.attach(kernel, &Catalogue::of::<FleetEvents>()?)?,
            offer: Offered {
                server: name.clone(),
                invite: invite.to_string().into(),
                players: 0,
                free_places: 0,
                is_open: true,
            },
            name,
            places: options.places(),
            next_offer: Instant::now(),
        })
    }

    /// Does nothing while the broker is down, since old offers would only crowd out chat and results.
    pub fn advertise(&mut self, kernel: &mut Kernel<World>, world: &World, now: Instant) {
        let players = world.players.len() as u32;
        if (now >= self.next_offer || players != self.offer.players)
            && self.link.stats().is_connected
        {
            self.offer.players = players;
            self.offer.free_places = self.places.saturating_sub(players);
            self.next_offer = now + OFFER_PERIOD;
            // If this offer is refused, the next one comes soon.
            let _ = kernel.publish(self.offer.clone());
        }
    }

    pub fn withdraw(&mut self, kernel: &mut Kernel<World>) {
        // If this is refused, the last offer expires by itself.
        let _ = kernel.publish(Offered {
            free_places: 0,
            is_open: false,
            ..self.offer.clone()
        });
    }
}

fn log_fleet_events(kernel: &mut Kernel<World>, printer: &Printer) {
    let (chats, results) = (printer.clone(), printer.clone());
    kernel.on(move |cx, chat: &Chatted| {
        if cx.origin() != Origin::Local && !cx.is_repeat() {
            let (tick, server) = (cx.tick().0, tidy(&chat.server, MAX_SERVER_CHARS));
            let (speaker, text) = (
                tidy(&chat.speaker, MAX_NAME_CHARS),
                tidy(&chat.text, MAX_CHAT_CHARS),
            );
            chats.log(move |r#match| tracing::info!(r#match, tick, server, speaker, text, "chat"));
        }
    });
    kernel.on(
        move |cx,
              &Decided {
                  ref server,
                  ref winner,
                  kills,
              }: &Decided| {
            if cx.origin() != Origin::Local && !cx.is_repeat() {
                let (tick, server, winner) = (
                    cx.tick().0,
                    tidy(server, MAX_SERVER_CHARS),
                    tidy(winner, MAX_NAME_CHARS),
                );
                results.log(move |r#match| {
                    tracing::info!(r#match, tick, server, winner, kills, "result")
                });
            }
        },
    );
}
