//! What players say: their names, and chat.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickwright::{Context, Event, Receiver};

use super::announcements::{Arrived, Person, Said, announce};
use super::fleet_events::Chatted;
use super::on_the_map;
use super::players::{ModuleCx, sender};
use crate::world::World;
use crate::world::body::VITALS;
use crate::world::scopes::ModuleScope;

pub const MAX_NAME_CHARS: usize = 16;
pub const MAX_CHAT_CHARS: usize = 200;
/// A player may say a line each second, and this many at once.
const BURST_LINES: u32 = 5;

/// A client's name. Only its first counts.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "player.introduced", audiences(ModuleScope), codec)]
pub struct Introduced(pub String);

/// A client's line of chat.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "player.spoke", audiences(ModuleScope), codec)]
pub struct Spoke(pub String);

/// One line, without what could reorder or hide the text around it.
pub fn tidy(text: &str, max_chars: usize) -> String {
    let is_shown = |c: &char| {
        !c.is_control() && !matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let line = Vec::from_iter(text.split_whitespace()).join(" ");
    String::from_iter(line.chars().filter(is_shown).take(max_chars))
        .trim()
        .to_owned()
}

pub(super) fn take_name(cx: &mut ModuleCx<'_>, Introduced(name): &Introduced) {
    let Some((client, player)) = sender(cx).filter(|(_, player)| !player.is_introduced) else {
        return;
    };
    let name = tidy(name, MAX_NAME_CHARS);
    if !name.is_empty() {
        player.name = name.into();
    }
    player.is_introduced = true;
    let (score, person) = (player.score, player.person(client));
    cx.mark_dirty(score, VITALS);
    on_the_map(cx, |cx| {
        announce(cx, Receiver::all_but([client]), Arrived(person))
    });
}

/// Listens outside any scope, since an event that is published in a scope would not reach the fleet.
pub(super) fn relay(cx: &mut Context<'_, World>, Spoke(text): &Spoke) {
    let (now, text) = (cx.tick(), Arc::<str>::from(tidy(text, MAX_CHAT_CHARS)));
    let [second, burst] = [60, 60 * BURST_LINES].map(|sixtieths| cx.world.ticks(sixtieths));
    let Some((client, player)) = sender(cx).filter(|_| !text.is_empty()) else {
        return;
    };
    let (receiver, said) = if player.quiet_from.since(now) < burst {
        player.quiet_from = player.quiet_from.max(now) + second;
        (
            Receiver::Everyone,
            Said {
                speaker: Some(player.person(client)),
                text,
            },
        )
    } else {
        (
            client.into(),
            Said {
                speaker: None,
                text: "That was not sent: you are writing too fast.".into(),
            },
        )
    };
    if let Some(Person { name, .. }) = said.speaker.clone() {
        // The queue's limit is far off.
        let _ = cx.publish(Chatted {
            server: cx.world.host.name.clone(),
            speaker: name,
            text: said.text.clone(),
        });
    }
    on_the_map(cx, |cx| announce(cx, receiver, said));
}
