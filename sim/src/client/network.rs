//! What the server says of the match, the terrain and the time.

use tickwright::{Context, Error, Kernel, ObjectId, Receiver, Tick};
use tickwright_net::{
    Closed, Confirmation, Ending, Ghost, GhostCreated, GhostRemoved, GhostUpdated, Measured,
    ServerClock,
};

use super::screen::Screen;
use super::{Scene, Seat};
use crate::game::announcements::{RulesChanged, Welcomed};
use crate::game::map_transfer::MapSent;
use crate::game::send_rate::client_send_rate;
use crate::game::talk::{Introduced, MAX_NAME_CHARS, tidy};
use crate::network::ghosts::{Fighter, Patch, Pickup, Projectile, Score};
use crate::world::avatar::Avatar;
use crate::world::rules::{MAX_HERTZ, Rate};

pub fn install(kernel: &mut Kernel<Scene>, _: &Screen) -> Result<(), Error> {
    for count in [
        count::<Fighter>,
        count::<Projectile>,
        count::<Pickup>,
        count::<Score>,
        count::<Patch>,
    ] {
        count(kernel);
    }
    kernel
        .on(|cx, closed: &Closed| _ = cx.world.ending.get_or_insert_with(|| closed.reason.clone()));
    kernel.on(take_seat);
    kernel.on(|cx, _: &GhostCreated<Score>| count_players(cx, cx.world.players + 1));
    kernel.on(|cx, _: &GhostRemoved<Score>| count_players(cx, cx.world.players - 1));
    kernel.on(
        |cx, &RulesChanged(rules): &RulesChanged| match &mut cx.world.seat {
            Some(seat) if rules.are_in_range() => seat.rules = rules,
            Some(_) => refuse_rules(cx),
            None => {}
        },
    );
    kernel.on(|cx, MapSent(map): &MapSent| {
        cx.world.surroundings.start(map);
        cx.world.map = Some(map.clone());
    });
    on_state(kernel, |scene, object, _, patch: &Patch| {
        scene.surroundings.damage(object, patch)
    });
    kernel.on(|cx, patch: &GhostRemoved<Patch>| {
        cx.world
            .surroundings
            .mend(patch.object, &patch.state, cx.world.map.as_deref())
    });
    kernel.on(|cx, measured: &Measured| {
        count_packets(cx.world, measured);
        cx.world.stats = measured.stats;
        if let Some((seat, round_trip)) = cx.world.seat.as_mut().zip(measured.stats.round_trip) {
            seat.clock.set_round_trip(round_trip);
        }
    });
    kernel.on(|cx, confirmation: &Confirmation<Avatar>| {
        cx.world.last_confirmed = cx.world.now;
        if let Some(seat) = &mut cx.world.seat {
            seat.clock.observe(confirmation.tick, cx.world.now);
        }
    });
    kernel.add_module("network", |cx| {
        if let Some(seat) = &mut cx.world.seat {
            cx.world.view = seat.clock.advance(cx.world.now);
        }
    })
}

/// Hears each state of a ghost, the first included.
pub(super) fn on_state<G: Ghost>(
    kernel: &mut Kernel<Scene>,
    hear: impl Fn(&mut Scene, ObjectId, Tick, &G) + Copy + Send + 'static,
) {
    kernel.on(move |cx, ghost: &GhostCreated<G>| {
        hear(cx.world, ghost.object, ghost.tick, &ghost.state)
    });
    kernel.on(move |cx, ghost: &GhostUpdated<G>| {
        hear(cx.world, ghost.object, ghost.tick, &ghost.state)
    });
}

fn count<G: Ghost>(kernel: &mut Kernel<Scene>) {
    kernel.on(|cx, _: &GhostCreated<G>| {
        cx.world.ghosts += 1;
        cx.world.most_ghosts = cx.world.most_ghosts.max(cx.world.ghosts);
    });
    kernel.on(|cx, _: &GhostRemoved<G>| cx.world.ghosts -= 1);
}

fn count_players(cx: &mut Context<'_, Scene>, players: usize) {
    let before = std::mem::replace(&mut cx.world.players, players);
    if client_send_rate(players) != client_send_rate(before) {
        // The queue is all but empty.
        let _ = cx.send(Receiver::Server, client_send_rate(players));
    }
}

fn count_packets(scene: &mut Scene, measured: &Measured) {
    let is_playing = scene.seat.is_some() && !scene.script.is_resting;
    let earlier = std::mem::replace(&mut scene.measured_at, is_playing.then_some(scene.now));
    if let Some(earlier) = earlier.filter(|&earlier| is_playing && earlier < scene.now) {
        let packets = measured.stats.packets_received - scene.stats.packets_received;
        let rate = (packets as f64 / (scene.now - earlier).as_secs_f64()).round() as u64;
        scene.fewest_packets_per_s = Some(
            scene
                .fewest_packets_per_s
                .map_or(rate, |fewest| fewest.min(rate)),
        );
    }
}

fn take_seat(cx: &mut Context<'_, Scene>, &Welcomed { body, hertz, rules }: &Welcomed) {
    if !rules.are_in_range() || !(1..=MAX_HERTZ).contains(&hertz) {
        return refuse_rules(cx);
    }
    // Only now is the server sure to have a player to name. The queue is all but empty.
    let _ = cx.send(
        Receiver::Server,
        Introduced(tidy(&cx.world.name, MAX_NAME_CHARS)),
    );
    let rate = Rate { hertz };
    cx.world.seat = Some(Seat {
        body,
        rate,
        rules,
        clock: ServerClock::new(rate.period()),
    });
}

fn refuse_rules(cx: &mut Context<'_, Scene>) {
    cx.world.ending.get_or_insert(Ending::Violation(
        "the server's rules are out of range".to_owned(),
    ));
}
