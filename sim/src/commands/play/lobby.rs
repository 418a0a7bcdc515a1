//! The menu's list of the matches that a fleet offers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use tickwright::{Catalogue, Kernel};
use tickwright_net::Broker;

use crate::client::Scene;
use crate::client::screen::{Layer, Screen};
use crate::game::fleet_events::{MAX_SERVER_CHARS, Offered};
use crate::game::talk::tidy;
use crate::host::failure::Failure;
use crate::host::fleet::OFFER_PERIOD;
use crate::network::Invite;

const REFRESH_PERIOD: Duration = Duration::from_millis(250);
const MAX_OFFERS: usize = 1024;
/// An offer that has not been repeated this often is gone.
const MAX_MISSED_OFFERS: u32 = 3;

/// By invite, with when each came.
type Offers = BTreeMap<String, (Offered, Instant)>;

#[derive(Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename = "servers")]
struct Listing {
    is_connected: bool,
    offers: Vec<Offered>,
}

/// Keeps the list on the screen, until what it returns is dropped.
pub(super) fn watch(broker: Broker, screen: Screen) -> Result<mpsc::Sender<()>, Failure> {
    // It needs no world, and borrows the client's type, since the kernel is compiled anew for each.
    let mut kernel = Kernel::<Scene>::builder().build()?;
    let offers = Arc::new(Mutex::new(Offers::new()));
    let heard = offers.clone();
    kernel.on(move |_, offer| note(&mut heard.lock(), offer, Instant::now()));
    let (link, (keep_watching, watching)) = (
        broker.attach(&mut kernel, &Catalogue::of::<Offered>()?)?,
        mpsc::channel(),
    );
    let watch = move || {
        let (_broker, mut scene, mut shown) = (broker, Scene::default(), None);
        while watching.recv_timeout(REFRESH_PERIOD) == Err(RecvTimeoutError::Timeout) {
            kernel.step(&mut scene, REFRESH_PERIOD);
            let listing = Listing {
                is_connected: link.stats().is_connected,
                offers: current(&mut offers.lock(), Instant::now()),
            };
            if shown.as_ref() != Some(&listing) {
                screen.show(Layer::Servers, shown.insert(listing));
            }
        }
    };
    thread::Builder::new()
        .name("lobby".into())
        .spawn(watch)
        .map_err(Failure::Thread)?;
    Ok(keep_watching)
}

fn note(offers: &mut Offers, offer: &Offered, now: Instant) {
    let Ok(invite) = offer
        .invite
        .parse::<Invite>()
        .map(|invite| invite.to_string())
    else {
        return;
    };
    offers.remove(&invite);
    if offer.is_open && offers.len() < MAX_OFFERS {
        let offer = Offered {
            server: tidy(&offer.server, MAX_SERVER_CHARS).into(),
            invite: invite.as_str().into(),
            ..*offer
        };
        offers.insert(invite, (offer, now));
    }
}

fn current(offers: &mut Offers, now: Instant) -> Vec<Offered> {
    offers.retain(|_, (_, heard)| now - *heard < OFFER_PERIOD * MAX_MISSED_OFFERS);
    let mut list = Vec::from_iter(offers.values().map(|(offer, _)| offer.clone()));
    list.sort_by(|one, other| one.server.cmp(&other.server));
    list
}

#[test]
fn an_offer_is_listed_until_it_is_withdrawn_or_stale() {
    let (mut offers, start) = (Offers::new(), Instant::now());
    let offer = |server: &str, port: u16, is_open| Offered {
        server: server.into(),
        invite: format!("arena://127.0.0.1:{port}/{}/1", "ab".repeat(32)).into(),
        players: 1,
        free_places: 2,
        is_open,
    };
    let names = |offers: &mut Offers, now| {
        Vec::from_iter(
            current(offers, now)
                .iter()
                .map(|offer| offer.server.to_string()),
        )
    };
    note(&mut offers, &offer("west\n", 1, true), start);
    note(&mut offers, &offer("east", 2, true), start + OFFER_PERIOD);
    note(
        &mut offers,
        &Offered {
            invite: "javascript:".into(),
            ..offer("bad", 3, true)
        },
        start,
    );
    assert_eq!(names(&mut offers, start + OFFER_PERIOD), ["east", "west"]);
    assert_eq!(names(&mut offers, start + OFFER_PERIOD * 3), ["east"]);
    note(&mut offers, &offer("east", 2, false), start);
    assert!(offers.is_empty());
}
