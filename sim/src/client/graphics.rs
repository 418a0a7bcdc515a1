//! What is on the screen: the others, a little in the past, and the news.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use glam::Vec2;
use serde::Serialize;
use tickwright::{Error, Kernel, ObjectId, Ticks};
use tickwright_net::{Blend, Ghost, GhostCreated, GhostRemoved, GhostUpdated, Moment, Track};

use super::network::on_state;
use super::screen::Screen;
use super::{Scene, frame};
use crate::game::announcements::{Arrived, Departed, Fell, Killed, Person, RouteShown, Said, Won};
use crate::network::ghosts::{Fighter, Pickup, Projectile, Score};
use crate::workers::physics::entry_share;
use crate::world::rules::Sixtieths;

/// The longest gap between a moving ghost's updates.
const MAX_GAP: Sixtieths = Sixtieths(6);
/// A pickup that moves further between two updates has come back somewhere else.
const MAX_PICKUP_STRIDE: f32 = 8.0;
const MAX_NEWS: usize = 32;
const NEWS_LIFETIME: Duration = Duration::from_secs(20);
const ROUTE_LIFETIME: Duration = Duration::from_millis(400);

impl Blend for Fighter {
    fn blend(&self, later: &Self, share: f32) -> Self {
        Self {
            position: self.position.blend(
                &later.position,
                if self.life == later.life { share } else { 0.0 },
            ),
            ..*self
        }
    }
}

impl Blend for Projectile {
    fn blend(&self, later: &Self, share: f32) -> Self {
        Self {
            position: self.position.blend(&later.position, share),
            ..*self
        }
    }
}

impl Blend for Pickup {
    fn blend(&self, later: &Self, share: f32) -> Self {
        let has_moved =
            Vec2::from(self.position).distance(later.position.into()) < MAX_PICKUP_STRIDE;
        Self {
            position: self
                .position
                .blend(&later.position, if has_moved { share } else { 0.0 }),
            ..*self
        }
    }
}

/// The ghosts of one type.
pub(super) struct GhostTracks<G> {
    tracks: BTreeMap<ObjectId, Track<G>>,
    /// Their states at the moment that is being shown.
    pub(super) shown: Vec<(ObjectId, G)>,
}

impl<G> Default for GhostTracks<G> {
    fn default() -> Self {
        Self {
            tracks: BTreeMap::new(),
            shown: Vec::new(),
        }
    }
}

impl<G: Blend> GhostTracks<G> {
    fn advance(&mut self, view: Moment) {
        self.tracks.retain(|_, track| !track.has_ended(view));
        self.shown.clear();
        self.shown.extend(
            self.tracks
                .iter_mut()
                .filter_map(|(&object, track)| Some((object, track.advance(view)?))),
        );
    }
}

/// A side that is `None` is a bot, or in chat the server.
#[derive(Clone, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum News {
    Kill {
        killer: Option<Person>,
        victim: Option<Person>,
    },
    Fall {
        who: Person,
    },
    Arrival {
        who: Person,
    },
    Departure {
        who: Person,
    },
    Win {
        who: Person,
    },
    Chat {
        who: Option<Person>,
        text: Arc<str>,
    },
}

#[derive(Default)]
pub(super) struct Picture {
    pub(super) fighters: GhostTracks<Fighter>,
    pub(super) projectiles: GhostTracks<Projectile>,
    pub(super) pickups: GhostTracks<Pickup>,
    /// The newest state of the player's own body.
    pub(super) own: Fighter,
    pub(super) scores: BTreeMap<ObjectId, Score>,
    /// Each with its number and its time, oldest first.
    pub(super) news: VecDeque<(u64, Duration, News)>,
    news_told: u64,
    pub(super) routes: BTreeMap<ObjectId, (Duration, RouteShown)>,
}

pub fn install(kernel: &mut Kernel<Scene>, screen: &Screen) -> Result<(), Error> {
    track(kernel, |picture| &mut picture.fighters);
    track(kernel, |picture| &mut picture.projectiles);
    track(kernel, |picture| &mut picture.pickups);
    kernel.on(|cx, ghost: &GhostCreated<Fighter>| {
        if ghost.is_owned {
            cx.world.picture.own.clone_from(&ghost.state);
        }
    });
    kernel.on(|cx, ghost: &GhostUpdated<Fighter>| {
        if ghost.is_owned {
            cx.world.picture.own.clone_from(&ghost.state);
        }
    });
    on_state(kernel, |scene, object, _, score: &Score| {
        scene.picture.scores.insert(object, score.clone());
    });
    kernel.on(|cx, ghost: &GhostRemoved<Score>| _ = cx.world.picture.scores.remove(&ghost.object));
    kernel.on(|cx, route: &RouteShown| {
        _ = cx
            .world
            .picture
            .routes
            .insert(route.bot, (cx.world.now, route.clone()))
    });
    report(kernel, |Killed { killer, victim }| News::Kill {
        killer,
        victim,
    });
    report(kernel, |Fell(who)| News::Fall { who });
    report(kernel, |Arrived(who)| News::Arrival { who });
    report(kernel, |Departed(who)| News::Departure { who });
    report(kernel, |Won(who)| News::Win { who });
    report(kernel, |Said { speaker, text }| News::Chat {
        who: speaker,
        text,
    });
    kernel.add_module("graphics", |cx| advance(cx.world))?;
    let (views, mut painter) = (
        kernel.add_views(1, frame::fill)?,
        frame::Painter::new(screen.clone()),
    );
    kernel
        .spawn_worker("graphics", &views, move |_, view| painter.paint(view))
        .map(drop)
}

fn track<G: Ghost + Blend>(
    kernel: &mut Kernel<Scene>,
    tracks_of: fn(&mut Picture) -> &mut GhostTracks<G>,
) {
    on_state(kernel, move |scene, object, tick, state: &G| {
        let max_gap = scene
            .seat
            .as_ref()
            .map_or(Ticks(MAX_GAP.0.into()), |seat| seat.rate.ticks(MAX_GAP));
        tracks_of(&mut scene.picture)
            .tracks
            .entry(object)
            .or_insert_with(|| Track::new(max_gap))
            .push(tick, state.clone());
    });
    kernel.on(move |cx, ghost: &GhostRemoved<G>| {
        _ = tracks_of(&mut cx.world.picture)
            .tracks
            .get_mut(&ghost.object)
            .map(|track| track.end(ghost.tick))
    });
}

fn report<E: tickwright::Event + Clone>(kernel: &mut Kernel<Scene>, news: fn(E) -> News) {
    kernel.on(move |cx, event: &E| {
        let picture = &mut cx.world.picture;
        picture.news_told += 1;
        if picture.news.len() == MAX_NEWS {
            picture.news.pop_front();
        }
        picture
            .news
            .push_back((picture.news_told, cx.world.now, news(event.clone())));
    });
}

fn advance(scene: &mut Scene) {
    let Scene {
        seat: Some(seat),
        picture,
        prediction,
        view,
        now,
        ..
    } = scene
    else {
        return;
    };
    // A matched projectile is never shown, not even after its predicted twin has gone.
    prediction
        .shots
        .iter()
        .filter_map(|shot| shot.ghost)
        .for_each(|ghost| _ = picture.projectiles.tracks.remove(&ghost));
    picture.fighters.advance(*view);
    picture
        .fighters
        .shown
        .retain(|(object, _)| *object != seat.body);
    picture.projectiles.advance(*view);
    picture.pickups.advance(*view);
    picture
        .news
        .retain(|(_, time, _)| *now < *time + NEWS_LIFETIME);
    picture
        .routes
        .retain(|_, (time, _)| *now < *time + ROUTE_LIFETIME);

    // The server tests the same line against the same places.
    for shot in prediction
        .shots
        .states_mut()
        .filter(|shot| shot.steps_left > 0 && shot.travel != Vec2::ZERO)
    {
        let travel = shot.travel;
        let hits = |(_, fighter): &(ObjectId, Fighter)| {
            entry_share(
                shot.position - travel - Vec2::from(fighter.position),
                travel,
            )
            .is_some()
        };
        if picture.fighters.shown.iter().any(hits) {
            shot.steps_left = 0;
        }
    }
}
