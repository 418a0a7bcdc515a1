//! Numbers that go as their changes.

use std::collections::BTreeMap;
use std::time::Duration;

use tickwright::{DirtyMask, Rng};
use tickwright_net::{GhostUpdated, SendRate};

use crate::game::*;
use crate::rig::*;

fn hero() -> Thing {
    Thing::new(State::Hero(Hero {
        health: 1,
        ..Hero::default()
    }))
}

#[test]
fn a_small_step_takes_under_half_the_bytes_of_a_leap_and_is_counted_so() {
    let [step, leap] = [0.125, 3000.0].map(|stride| {
        let mut rig = Rig::new(1);
        rig.set_links(latency(50));
        let heroes = [(); 100].map(|()| rig.server.add(hero()));
        rig.run(30);
        let (before, _) = (
            rig.stats(A).bytes_sent,
            rig.server.endpoint.traffic().count(),
        );
        for tick in 1..=100 {
            for hero in heroes {
                rig.server
                    .edit(hero, Hero::POSITION_MASK)
                    .as_hero()
                    .position = [stride * (tick % 2) as f32; 3];
            }
            rig.run(1);
        }
        let counted = rig.server.endpoint.traffic().filter(|it| it.bytes > 0);
        let counted = Vec::from_iter(counted.map(|it| (it.ghost, it.fields, it.bytes)));
        let [("hero", "position", position_bytes)] = counted[..] else {
            panic!("{counted:?}");
        };
        (position_bytes, rig.stats(A).bytes_sent - before)
    });
    assert_eq!(leap.0, 100 * 100 * 60 / 8);
    assert!(
        step.0 < step.1 && 2 * step.1 < leap.1 + leap.1 / 10,
        "{step:?} {leap:?}"
    );
}

/// Each part that a client hears is one that the server had, though a wrong delta would give any other.
#[test]
fn no_loss_reordering_budget_or_rpc_makes_a_value_drift() {
    for seed in 0..12 {
        let rate = [SendRate::default(), SendRate::new(30, 3000)][seed as usize % 2];
        let (mut rig, mut rng) = (Rig::seeded(builder().send_rate(rate), seed), Rng::new(seed));
        let (tell, told) = std::sync::mpsc::channel();
        for client in 0..2 {
            let tell = tell.clone();
            rig.join(builder());
            rig.clients[client]
                .kernel
                .on(move |_, it: &GhostUpdated<Hero>| {
                    tell.send((it.object, it.state.position, it.state.purse))
                        .unwrap();
                });
        }
        rig.run(5);
        rig.set_links(
            latency(40)
                .jitter(Duration::from_millis(60))
                .loss(0.05 * (seed / 2) as f32),
        );
        let heroes = [(); 24].map(|()| rig.server.add(hero()));
        let mut past =
            BTreeMap::from(heroes.map(|hero| (hero, vec![([0.0; 3], Purse::default())])));
        for tick in 0..500 {
            for object in heroes.into_iter().filter(|_| tick < 300) {
                let hero = rig.server.edit(object, DirtyMask::ALL).as_hero();
                let scale = 1_u32 << if rng.chance(0.02) { rng.below(18) } else { 3 };
                let stride = rng.below(2 * scale + 1) as i32 - scale as i32;
                match rng.below(40) {
                    0 => hero.purse.debt = rng.chance(0.5).then_some(rng.below(4096) as u16),
                    1..=5 => hero.purse.gold = hero.purse.gold.wrapping_add(stride.into()),
                    6 => hero.purse.gold = [i64::MIN, i64::MAX][tick % 2],
                    7..=30 => {
                        let units = &mut hero.position[tick % 3];
                        *units = (*units + stride as f32 / 64.0).clamp(-4096.0, 4096.0);
                    }
                    _ => {}
                }
                past.get_mut(&object)
                    .unwrap()
                    .push((hero.position, hero.purse));
                if rng.chance(0.003) {
                    rig.server.send(A, Sure(0, Some(object), vec![]));
                }
            }
            rig.run(1);
            for (object, position, purse) in told.try_iter() {
                let past = || past[&object].iter().rev();
                let has_held = past().any(|it| it.0 == position) && past().any(|it| it.1 == purse);
                assert!(has_held, "seed {seed}: {position:?} {purse:?}");
            }
        }
        for (client, object) in rig
            .clients
            .iter()
            .flat_map(|it| heroes.map(|hero| (it, hero)))
        {
            let seen = client.hero(object).unwrap();
            assert_eq!(
                Some(&(seen.position, seen.purse)),
                past[&object].last(),
                "seed {seed}"
            );
        }
    }
}
