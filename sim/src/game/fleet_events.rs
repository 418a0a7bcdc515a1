//! What matches on different servers tell each other.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickwright::{ClientId, Context, Error, Event, Kernel, Origin, Receiver, Tick};

use super::announcements::{Person, Said, announce};
use super::on_the_map;
use super::talk::{MAX_CHAT_CHARS, MAX_NAME_CHARS, tidy};
use crate::world::World;

pub const MAX_SERVER_CHARS: usize = 64;
/// Of the lines from elsewhere, players are shown ten a second, and this many at once.
const BURST_LINES: u32 = 50;
const SIXTIETHS_PER_LINE: u32 = 6;
const NOBODY_HERE: ClientId = ClientId(u64::MAX);

/// What a server hears of the others.
pub type FleetEvents = (Chatted, Decided);

/// A line of chat, for the other matches.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "fleet.chat", codec, brokered, internal)]
pub struct Chatted {
    /// The name of its match.
    pub server: Arc<str>,
    pub speaker: Arc<str>,
    pub text: Arc<str>,
}

/// A match's result.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "fleet.result", codec, brokered, internal)]
pub struct Decided {
    /// The name of the match.
    pub server: Arc<str>,
    pub winner: Arc<str>,
    pub kills: u32,
}

/// A match's standing offer to players, repeated every two seconds.
#[derive(Event, Clone, PartialEq, Serialize, Deserialize)]
#[event(name = "fleet.offer", codec, brokered, internal)]
pub struct Offered {
    /// The name of the match.
    pub server: Arc<str>,
    pub invite: Arc<str>,
    pub players: u32,
    pub free_places: u32,
    /// False in its last.
    pub is_open: bool,
}

pub(super) fn add_command(kernel: &mut Kernel<World>) -> Result<(), Error> {
    kernel.add_command(
        "say",
        "say TEXT: chats with the players, here and in the fleet",
        |cx, text| {
            let text = Arc::<str>::from(tidy(text, MAX_CHAT_CHARS));
            if text.is_empty() {
                return Err("there is nothing to say".into());
            }
            cx.publish(Chatted {
                server: cx.world.host.name.clone(),
                speaker: "operator".into(),
                text: text.clone(),
            })?;
            on_the_map(cx, |cx| {
                announce(
                    cx,
                    Receiver::Everyone,
                    Said {
                        speaker: None,
                        text,
                    },
                )
            });
            Ok(String::new())
        },
    )
}

/// Another server's text is trusted no more than a player's.
pub(super) fn install(kernel: &mut Kernel<World>) {
    let mut is_shown = limiter();
    kernel.on(move |cx, chat: &Chatted| {
        if is_shown(cx) {
            let name = format!(
                "{}@{}",
                tidy(&chat.speaker, MAX_NAME_CHARS),
                tidy(&chat.server, MAX_SERVER_CHARS)
            );
            let speaker = Some(Person {
                client: NOBODY_HERE,
                name: name.into(),
            });
            tell_players(cx, speaker, tidy(&chat.text, MAX_CHAT_CHARS));
        }
    });
    let mut is_shown = limiter();
    kernel.on(
        move |cx,
              Decided {
                  server,
                  winner,
                  kills,
              }: &Decided| {
            if is_shown(cx) {
                let (winner, server) =
                    (tidy(winner, MAX_NAME_CHARS), tidy(server, MAX_SERVER_CHARS));
                tell_players(
                    cx,
                    None,
                    format!("{winner} has won on {server}, with {kills} kills."),
                );
            }
        },
    );
}

/// Whether the present event is from elsewhere, and not one too many.
fn limiter() -> impl FnMut(&Context<'_, World>) -> bool {
    let mut quiet_from = Tick(0);
    move |cx| {
        let [line, burst] =
            [1, BURST_LINES].map(|lines| cx.world.ticks(lines * SIXTIETHS_PER_LINE));
        let is_shown = cx.origin() != Origin::Local && quiet_from.since(cx.tick()) < burst;
        if is_shown {
            quiet_from = quiet_from.max(cx.tick()) + line;
        }
        is_shown
    }
}

fn tell_players(cx: &mut Context<'_, World>, speaker: Option<Person>, text: String) {
    on_the_map(cx, |cx| {
        announce(
            cx,
            Receiver::Everyone,
            Said {
                speaker,
                text: text.into(),
            },
        )
    });
}
