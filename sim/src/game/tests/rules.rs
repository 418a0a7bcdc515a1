//! Combat, loot, the match and the bots' moods.

use super::*;

#[test]
fn each_gun_deals_its_damage_through_the_shield_first_and_never_to_the_shooter() {
    let mut duel = Match::duel();
    duel.edit(duel.id(SECOND)).shield = 30;
    for (gun, left) in [
        (Gun::Basic, (20, 200)),
        (Gun::Fast, (5, 200)),
        (Gun::Heavy, (0, 155)),
    ] {
        duel.edit(duel.id(FIRST)).gun = gun;
        duel.shoot(Vec2::X);
        assert_eq!(
            (duel.player(SECOND).shield, duel.player(SECOND).health),
            left
        );
    }
    assert_eq!(duel.player(FIRST).health, 200);
}

#[test]
fn a_held_trigger_fires_at_the_guns_cooldown() {
    for (gun, shots) in [(Gun::Basic, 6), (Gun::Fast, 8), (Gun::Heavy, 4)] {
        let mut alone = Match::new(&HALL, 1, Some(0), 0);
        alone.edit(alone.id(FIRST)).gun = gun;
        alone.hold(Input::new(Heading::Still, false, Some(Vec2::X)), 120);
        assert_eq!(alone.world.tally.shots, shots);
    }
}

#[test]
fn a_projectile_flies_level_until_its_timer_ends_it() {
    let mut alone = Match::new(&HALL, 1, Some(0), 0);
    alone.hold(Input::default(), 30);
    alone.shoot(Vec2::X);
    let [projectile] = alone.all(Kind::Projectile)[..] else {
        panic!()
    };
    assert!(
        projectile.position().x > 20.0
            && projectile.position().y == alone.player(FIRST).position().y
    );
    alone.run(16);
    assert_eq!(
        (
            alone.all(Kind::Projectile).len(),
            alone.kernel.stats().counts.timers_expired
        ),
        (0, 1)
    );
}

#[test]
fn three_shots_break_a_block_and_falling_through_kills() {
    let mut duel = Match::duel();
    let below = IVec2::new(2, 3);
    for is_solid in [true, true, false] {
        duel.shoot(Vec2::Y);
        assert_eq!(duel.world.terrain.solids.is_solid(below), is_solid);
    }
    assert!(!duel.player(FIRST).is_present);
    assert_eq!((duel.world.tally.falls, duel.world.tally.kills), (1, 0));
}

#[test]
fn a_kill_scores_and_the_victim_respawns_by_a_timer() {
    let mut duel = Match::duel();
    duel.edit(duel.id(SECOND)).health = 10;
    duel.shoot(Vec2::X);
    assert_eq!(
        (
            duel.world.players[&FIRST].kills,
            duel.player(SECOND).is_present
        ),
        (1, false)
    );
    assert_eq!(
        duel.kernel
            .pending_timers(duel.world.timers.respawn)
            .count(),
        1
    );
    duel.run(30);
    assert_eq!(
        (duel.player(SECOND).health, duel.player(SECOND).is_present),
        (200, true)
    );
}

#[test]
fn the_world_is_rebuilt_after_a_win_and_when_the_last_player_leaves() {
    let mut duel = Match::duel();
    let whole = duel.world.terrain.health.clone();
    duel.shoot(Vec2::NEG_Y);
    assert_ne!(duel.world.terrain.health, whole);
    duel.edit(duel.id(SECOND)).health = 10;
    duel.world.players.get_mut(&FIRST).unwrap().kills = 19;
    duel.shoot(Vec2::X);
    assert_eq!(
        (duel.world.tally.wins, duel.world.players[&FIRST].kills),
        (1, 0)
    );
    assert!(duel.world.terrain.health == whole && duel.player(SECOND).is_present);

    duel.kernel.publish(Left(SECOND)).unwrap();
    duel.shoot(Vec2::NEG_Y);
    assert_ne!(duel.world.terrain.health, whole);
    duel.kernel.publish(Left(FIRST)).unwrap();
    duel.run(1);
    assert!(duel.world.terrain.health == whole && duel.kernel.stats().objects == 0);
}

#[test]
fn a_dead_bot_drops_loot_that_expires() {
    let mut hunt = Match::new(&HALL, 1, Some(1), 0);
    let id = hunt.all(Kind::Bot)[0].id;
    let bot = hunt.edit(id);
    // A new life, so that the results in flight do not undo this.
    bot.life.0 += 1;
    bot.health = 10;
    bot.motion.position.x = 12.5;
    hunt.mind(id).next_thought.0 = u64::MAX;
    hunt.shoot(Vec2::X);
    assert_eq!(
        (hunt.all(Kind::Loot).len(), hunt.world.tally.bots_present),
        (1, 0)
    );
    hunt.run(30);
    assert_eq!(hunt.world.tally.bots_present, 1);
    hunt.mind(id).next_thought.0 = u64::MAX;
    hunt.run(540);
    assert_eq!(hunt.all(Kind::Loot).len(), 1);
    hunt.run(30);
    assert_eq!(hunt.all(Kind::Loot).len(), 0);
}

#[test]
fn loot_comes_in_the_stated_shares() {
    let (mut rng, mut counts) = (Rng::new(1), [0; 4]);
    (0..100_000).for_each(|_| counts[Loot::roll(&DEFAULT_RULES, &mut rng) as usize] += 1);
    assert_eq!(counts.map(|count| (count + 500) / 1000), [55, 25, 10, 10]);
}

#[test]
fn a_pickup_that_two_players_touch_serves_one() {
    let mut pair = Match::new(&HALL, 2, Some(0), 1);
    let position = pair.player(FIRST).position();
    let prop = pair.edit(pair.all(Kind::Prop)[0].id);
    prop.loot = Loot::Shield;
    prop.motion.position = position;
    prop.life.0 = 9;
    pair.run(3);
    assert_eq!(pair.player(FIRST).shield + pair.player(SECOND).shield, 50);
    assert!(!pair.all(Kind::Prop)[0].is_present);
}

#[test]
fn a_drop_moves_a_pickup_only_in_the_life_that_it_was_worked_out_for() {
    let mut hall = Match::new(&HALL, 0, Some(0), 1);
    hall.run(120);
    let prop = hall.all(Kind::Prop)[0];
    for (life, height) in [(prop.life.0 + 1, prop.position().y), (prop.life.0, 1.5)] {
        let pickup = Who {
            id: prop.id,
            life: Life(life),
        };
        let dropped = Dropped {
            pickup,
            height: 1.5,
            speed: 0.0,
        };
        hall.kernel.publish(dropped).unwrap();
        hall.run(1);
        assert_eq!(hall.all(Kind::Prop)[0].position().y, height);
    }
}

#[test]
fn a_result_for_an_earlier_life_is_discarded() {
    let mut duel = Match::duel();
    let Body {
        id,
        life,
        mut motion,
        ..
    } = duel.player(FIRST);
    motion.position.x = 30.0;
    duel.edit(id).life.0 += 1;
    duel.kernel
        .publish(Moved {
            id,
            life,
            motion,
            touched_wall: false,
            progress: Default::default(),
        })
        .unwrap();
    duel.run(1);
    assert_eq!(duel.player(FIRST).position().x, 2.5);
}

#[test]
fn bots_are_added_every_300_ticks_until_they_outnumber_the_players() {
    // Each player is walled in, out of the bots' reach.
    let mut growing = Match::new(&["#####", "#S#.#", "#####"], 1, None, 0);
    growing.edit(growing.id(FIRST)).motion.position.x = 3.5;
    let counts = [299, 1, 300, 900].map(|steps| {
        growing.run(steps);
        growing.world.tally.bots_present
    });
    assert_eq!(counts, [0, 1, 2, 2]);
}

#[test]
fn bots_think_every_ten_ticks_in_turn_and_calm_down_by_one_each_time() {
    let mut crowd = Match::new(&HALL, 0, Some(20), 0);
    for bot in crowd.all(Kind::Bot) {
        crowd.mind(bot.id).adrenaline = 1000;
    }
    let thoughts = |crowd: &Match| crowd.kernel.stats().lanes[0].events;
    for _ in 0..100 {
        let before = thoughts(&crowd);
        crowd.run(1);
        assert_eq!(thoughts(&crowd) - before, 2);
    }
    assert!(
        crowd
            .all(Kind::Bot)
            .iter()
            .all(|bot| crowd.world.minds.get(bot.id).adrenaline == 990)
    );
}

#[test]
fn damage_and_walls_raise_adrenaline_by_mood_and_a_wall_turns_a_wanderer() {
    for (adrenaline, hurt, touched, heading) in [
        (0, 150, 20, Heading::Left),
        (100, 150, 100, Heading::Right),
        (1500, 1525, 1500, Heading::Right),
    ] {
        let mut range = Match::new(&HALL, 1, Some(1), 0);
        range.run(1);
        let id = range.all(Kind::Bot)[0].id;
        let bot = range.edit(id);
        bot.life.0 = 9;
        bot.motion.position.x = 12.5;
        *range.mind(id) = crate::world::mind::Mind {
            adrenaline,
            next_thought: tickwright::Tick(u64::MAX),
            ..Default::default()
        };
        range.shoot(Vec2::X);
        assert_eq!(range.world.minds.get(id).adrenaline, hurt);

        let bot = range.edit(id);
        bot.life.0 = 10;
        bot.motion.position.x = 38.0;
        let mind = range.mind(id);
        mind.adrenaline = adrenaline;
        mind.heading = Heading::Right;
        range.run(30);
        let mind = range.world.minds.get(id);
        assert_eq!((mind.adrenaline, mind.heading), (touched, heading));
    }
}

#[test]
fn a_rule_that_changes_a_players_mood_marks_that_player() {
    let mut duel = Match::duel();
    (duel.kernel.set_cvar_text("bot.panic.adrenaline", "0")).unwrap();
    duel.run(1);
    let mut changes = duel.kernel.changes().iter();
    let change = changes.find(|change| change.object == duel.id(FIRST));
    assert!(change.unwrap().mask.intersects(crate::world::body::MIND));
}

#[test]
fn the_hash_changes_with_any_body_mood_block_or_timer() {
    let changes: [fn(&mut Match); 6] = [
        |_| {},
        |changed| changed.edit(changed.id(FIRST)).motion.velocity.x += 0.001,
        |changed| changed.mind(changed.all(Kind::Bot)[0].id).adrenaline += 1,
        |changed| _ = changed.world.terrain.damage(IVec2::ZERO, 1),
        |changed| {
            drop(
                changed
                    .kernel
                    .schedule(changed.world.timers.respawn, Ticks(9), ObjectId::NULL),
            )
        },
        |changed| {
            drop(
                changed
                    .kernel
                    .schedule(changed.world.timers.respawn, Ticks(10), ObjectId::NULL),
            )
        },
    ];
    let hash_after = |change: fn(&mut Match)| {
        let mut changed = Match::new(&HALL, 1, Some(2), 2);
        changed.run(50);
        change(&mut changed);
        changed.kernel.state_hash(&changed.world).unwrap().value()
    };
    let hashes = changes.map(hash_after);
    assert_eq!(hashes[0], hash_after(changes[0]));
    assert_eq!(std::collections::BTreeSet::from(hashes).len(), hashes.len());
}

#[test]
fn each_announcement_goes_to_whom_it_concerns() {
    let mut duel = Match::duel();
    duel.kernel
        .set_cvar_text("match.kills_to_win", "1")
        .unwrap();
    duel.edit(duel.id(SECOND)).health = 10;
    duel.shoot(Vec2::X);
    duel.kernel.publish(Left(SECOND)).unwrap();
    duel.run(1);
    let expected = [
        ("net.focus", FIRST.into()),
        ("map.sent", FIRST.into()),
        ("player.welcomed", FIRST.into()),
        ("net.focus", SECOND.into()),
        ("map.sent", SECOND.into()),
        ("player.welcomed", SECOND.into()),
        ("match.started", Receiver::Everyone),
        ("match.rules_changed", Receiver::Everyone),
        ("player.killed", Receiver::Everyone),
        ("match.scored", Receiver::Everyone),
        ("match.won", Receiver::Everyone),
        ("match.started", Receiver::Everyone),
        ("player.departed", Receiver::Everyone),
    ];
    assert_eq!(duel.sent, expected.map(|(name, to)| (name.to_owned(), to)));
}

#[test]
fn each_match_has_a_scope_of_its_own_and_leaves_nothing_behind() {
    let mut growing = Match::new(&HALL, 1, None, 0);
    let listeners = growing.kernel.stats().listeners;
    for _ in 0..3 {
        let old = growing.world.map_scope;
        growing.hold(Input::new(Heading::Still, false, Some(Vec2::X)), 25);
        assert_eq!(growing.kernel.stats().timers_pending, 1 + 2);
        growing.world.is_over = true;
        growing.run(1);
        let stats = growing.kernel.stats();
        assert_eq!(
            [
                stats.scopes,
                stats.listeners,
                stats.timers_pending,
                stats.objects
            ],
            [2, listeners, 1, 2]
        );
        assert!(!growing.kernel.is_open(old));
    }
}

#[test]
fn a_rule_that_changes_in_mid_match_reaches_the_tick_and_the_workers() {
    let mut duel = Match::duel();
    duel.kernel.set_cvar_text("gun.basic.damage", "77").unwrap();
    duel.shoot(Vec2::X);
    assert_eq!(duel.player(SECOND).health, 200 - 77);

    let mut alone = Match::new(&HALL, 0, Some(1), 0);
    alone
        .kernel
        .set_cvar_text("physics.walk_speed", "0")
        .unwrap();
    alone.run(60);
    assert_eq!(alone.all(Kind::Bot)[0].position().x, 2.5);
}

#[test]
fn a_row_that_scores_for_each_score_is_stopped_and_named_before_it_floods_the_players() {
    let mut duel = Match::duel();
    let rows = b"tag,handler,args\nmatch.scored,add_score,1";
    let table = tickwright::Table::parse("loop", rows).unwrap();
    duel.kernel.add_table(&table).unwrap();
    let (scorer, kills) = (FIRST, 1);
    duel.kernel
        .publish(announcements::Scored { scorer, kills })
        .unwrap();
    let report = duel.kernel.step(&mut duel.world, duel.kernel.period());
    assert!(report.counts.events_sent < 300 && report.deferred.is_none() && !report.halted);
    let named = "the handler of \"match.scored\"";
    assert!((report.faults.iter()).any(|fault| fault.to_string().starts_with(named)));
}
