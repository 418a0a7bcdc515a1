//! Prediction, lag compensation, names and chat, as the server sees them.

use tickwright_net::SendRate;

use super::*;
use crate::game::talk::{Introduced, Spoke};

#[test]
fn late_moves_are_made_up_at_once_but_none_outruns_the_clock() {
    let run_right = Input::new(Heading::Right, false, None);
    let x_after_ten_steps = |moves_by_step: [u32; 10]| {
        let mut alone = Match::new(&HALL, 1, Some(0), 0);
        alone.hold(run_right, 1);
        for moves in moves_by_step {
            (0..moves).for_each(|_| alone.play(run_right));
            alone.run(1);
        }
        alone.player(FIRST).position().x
    };
    let steady = x_after_ten_steps([1; 10]);
    assert!(steady > 3.0);
    assert_eq!(x_after_ten_steps([0, 0, 0, 0, 0, 0, 0, 0, 0, 10]), steady);
    assert_eq!(x_after_ten_steps([5; 10]), steady);
}

#[test]
fn a_shot_hits_a_target_where_its_shooter_saw_it_but_no_longer_than_half_a_second_ago() {
    // The target stood in the line of fire until `since` steps before the shot would get there.
    let is_hit = |lag, since: u32| {
        let mut duel = Match::duel();
        let target = duel.id(SECOND);
        duel.edit(target).motion.position.x = 3.5;
        duel.hold(Input::default(), 60);
        duel.edit(target).motion.position.x = 1.5;
        duel.hold(Input::default(), since);
        duel.lag = Ticks(lag);
        duel.shoot(Vec2::X);
        duel.player(SECOND).health < 200
    };
    assert_eq!(
        [is_hit(0, 10), is_hit(5, 10), is_hit(15, 10)],
        [false, false, true]
    );
    assert_eq!([is_hit(50, 25), is_hit(50, 35)], [true, false]);
}

#[test]
fn a_shot_at_where_a_target_is_now_misses_if_its_shooter_saw_it_elsewhere() {
    for (lag, health) in [(0, 190), (25, 200)] {
        let mut duel = Match::duel();
        duel.edit(duel.id(SECOND)).motion.position.x = 1.5;
        duel.hold(Input::default(), 60);
        duel.edit(duel.id(SECOND)).motion.position.x = 6.5;
        duel.lag = Ticks(lag);
        duel.shoot(Vec2::X);
        assert_eq!(duel.player(SECOND).health, health);
    }
}

#[test]
fn a_pickup_and_a_respawn_are_corrected_with_no_alarm_but_a_client_with_other_rules_raises_one() {
    let mut duel = Match::duel();
    duel.hold(Input::default(), 200);
    duel.edit(duel.id(FIRST)).gun = Gun::Heavy;
    duel.hold(Input::new(Heading::Right, true, None), 20);
    assert_eq!(
        (duel.predictor.corrections(), duel.world.tally.desyncs),
        (1, 0)
    );
    duel.edit(duel.id(FIRST)).motion.position.y = 9.0;
    duel.hold(Input::default(), 60);
    assert_eq!(
        (duel.predictor.state(), duel.world.tally.desyncs),
        (Some(&Avatar::of(&duel.player(FIRST))), 0)
    );
    assert!(duel.sent.iter().any(|(name, _)| name == "player.fell"));

    duel.world.rules.walk_acceleration *= 2.0;
    duel.play(Input::new(Heading::Right, false, None));
    duel.world.rules = DEFAULT_RULES;
    duel.run(1);
    assert_eq!(duel.world.tally.desyncs, 1);
}

#[test]
fn a_name_is_one_short_line_and_is_given_once() {
    let mut duel = Match::duel();
    for (client, name) in [
        (FIRST, " <b>\u{202e}Zoë\n\x1b the very longest"),
        (FIRST, "another"),
        (SECOND, " \t"),
    ] {
        assert!(
            duel.kernel
                .publish(Received::from(client, Introduced(name.into())))
                .is_ok()
        );
    }
    duel.run(1);
    assert_eq!(
        [FIRST, SECOND].map(|client| &*duel.world.players[&client].name),
        ["<b>Zoë  the very", "player 2"]
    );
}

#[test]
fn chat_from_elsewhere_is_tidied_and_a_flood_of_it_cut_short() {
    let mut duel = Match::duel();
    let chat = super::super::fleet_events::Chatted {
        server: "we\u{202e}st".into(),
        speaker: "Ada\n".into(),
        text: "é".repeat(300).into(),
    };
    assert!(duel.kernel.publish(chat.clone()).is_ok());
    (0..80).for_each(|_| {
        assert!(
            duel.kernel
                .publish(Received::from(SECOND, chat.clone()))
                .is_ok()
        )
    });
    duel.run(1);
    let said = &duel.said[0];
    assert_eq!(
        (
            duel.said.len(),
            &*said.speaker.as_ref().unwrap().name,
            said.text.chars().count()
        ),
        (50, "Ada@west", 200)
    );
}

#[test]
fn chat_goes_to_everyone_and_a_flood_only_back_to_its_writer_as_a_warning() {
    let mut duel = Match::duel();
    let mut say = |lines: usize, steps| {
        (0..lines).for_each(|_| {
            assert!(
                duel.kernel
                    .publish(Received::from(SECOND, Spoke("é".repeat(300))))
                    .is_ok()
            )
        });
        duel.sent.clear();
        duel.run(steps);
        Vec::from_iter(
            duel.sent
                .iter()
                .map(|(_, receiver)| *receiver == Receiver::Everyone),
        )
    };
    assert_eq!(say(6, 60), [true, true, true, true, true, false]);
    assert_eq!(say(2, 1), [true, false]);
    let said = &duel.said[0];
    assert_eq!(
        (
            said.speaker.as_ref().unwrap().client,
            said.text.chars().count()
        ),
        (SECOND, 200)
    );
}

#[test]
fn a_crowd_is_sent_fewer_packets_until_it_thins_out() {
    assert_eq!(Match::new(&HALL, 31, Some(0), 0).send_rate, None);
    let mut game = Match::new(&HALL, 128, Some(0), 0);
    for (players, hertz) in [(128, 40), (64, 64), (33, 124), (32, 128), (8, 128)] {
        (players..128).for_each(|player| game.kernel.publish(Left(ClientId(player))).unwrap());
        game.run(1);
        assert_eq!(game.send_rate, Some(SendRate::new(hertz, 256 << 10)));
    }
}
