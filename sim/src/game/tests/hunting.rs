//! Bots on their paths.

use super::*;
use crate::world::pilot::Stage;

/// Starts another life for a body at this place, so that the results in flight do not undo it.
fn place(game: &mut Match, id: ObjectId, position: [f32; 2]) {
    let body = game.edit(id);
    body.life.0 += 1;
    body.motion.position = position.into();
}

#[test]
fn a_bot_that_hears_gunfire_hunts_its_way_to_a_player_four_decks_above() {
    for bots_x in [30.5, 45.5, 70.5] {
        let mut hunt = Match::on(Map::built_in().unwrap(), 1, Some(1), 0);
        let (player, bot) = (hunt.id(FIRST), hunt.all(Kind::Bot)[0].id);
        // So that the shots are only noise.
        hunt.kernel.set_cvar_text("gun.basic.damage", "0").unwrap();
        place(&mut hunt, player, [45.5, 64.5]);
        place(&mut hunt, bot, [bots_x, 91.5]);
        let mut seconds = 0;
        while hunt.all(Kind::Bot)[0]
            .position()
            .distance(hunt.player(FIRST).position())
            > 6.0
        {
            hunt.hold(Input::new(Heading::Still, false, Some(Vec2::NEG_Y)), 60);
            seconds += 1;
            assert!(seconds < 30, "from {bots_x}: {:?}", hunt.all(Kind::Bot)[0]);
        }
        assert!(hunt.world.tally.legs >= 4, "{:?}", hunt.world.tally);
    }
}

#[test]
fn a_bot_finds_the_hole_that_a_shot_has_made_and_a_debugging_client_is_shown_its_path() {
    let rows = [
        "##############",
        "#S...........#",
        "##############",
        "#............#",
        "##############",
    ];
    let mut hunt = Match::new(&rows, 2, Some(1), 0);
    let bot = hunt.all(Kind::Bot)[0].id;
    hunt.kernel.set_cvar_text("bot.sight_range", "0").unwrap();
    assert!(
        hunt.kernel
            .publish(Received::from(SECOND, Debugs(true)))
            .is_ok()
    );
    place(&mut hunt, bot, [3.5, 1.5]);
    let mind = hunt.mind(bot);
    mind.adrenaline = 1000;
    mind.has_goal = true;
    mind.goal = Vec2::new(2.5, 3.5);
    hunt.run(120);
    assert!(hunt.all(Kind::Bot)[0].position().y < 2.0 && hunt.world.tally.paths > 0);

    [10, 11]
        .into_iter()
        .for_each(|x| assert!(hunt.world.terrain.damage(IVec2::new(x, 2), 30)));
    let has_arrived = |_| {
        hunt.run(10);
        !hunt.world.minds.get(bot).has_goal
    };
    assert!((0..40).any(has_arrived));
    let bot = hunt.all(Kind::Bot)[0];
    assert!(
        bot.position().distance(Vec2::new(2.5, 3.5)) < 2.0
            && hunt.world.minds.get(bot.id).travel.stage == Stage::Free,
        "{bot:?}"
    );
    let mut shown = hunt
        .sent
        .iter()
        .filter(|(name, _)| name == "navigation.route_shown")
        .peekable();
    assert!(shown.peek().is_some() && shown.all(|(_, receiver)| *receiver == SECOND.into()));
}
