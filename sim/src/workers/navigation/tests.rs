use glam::IVec2;
use tickwright::Rng;

use super::*;
use crate::world::body::Motion;
use crate::world::movement;
use crate::world::pilot::{Leap, Stage, Travel};
use crate::world::terrain::centre_of;
use crate::world::variables::{DEFAULT_RULES as RULES, Rules};

fn walker(hertz: u32) -> Walker {
    Walker::new(RULES, Rate { hertz })
}

fn built(solids: Solids, walker: Walker) -> Graph {
    let mut graph = Graph::unbuilt(solids, walker);
    while !graph.build_some() {}
    graph
}

#[derive(Debug, PartialEq)]
enum Source {
    Cached,
    Built,
}

/// For a map of one slice.
fn load_or_build(solids: Solids, walker: Walker, cache: Option<&Path>) -> (Graph, Source) {
    let mut graph = load(solids, walker, cache);
    let is_built = build_on(&mut graph, cache);
    (
        graph,
        if is_built {
            Source::Built
        } else {
            Source::Cached
        },
    )
}

fn leaps_on_the_way(graph: &mut Graph, from: [f32; 2], to: [f32; 2]) -> (Vec<Leap>, [i16; 2]) {
    let legs = Search::default().find(graph, from.into(), to.into());
    (
        legs.iter().filter_map(|leg| leg.leap).collect(),
        legs.last().unwrap().to.into(),
    )
}

#[test]
fn paths_walk_jump_and_drop_and_end_as_near_as_they_can() {
    let rows = [
        "..............................",
        "..............................",
        "..............................",
        "..............................",
        "..............................",
        "..............................",
        "....####.....###........#####.",
        "........................#...#.",
        "........................#####.",
        "..............................",
        "..............................",
        "S.............................",
        "######........................",
    ];
    let graph = &mut built(Solids::of(&Map::drawn(&rows)), walker(60));
    assert_eq!(
        leaps_on_the_way(graph, [0.5, 11.5], [5.5, 11.5]),
        (vec![], [5, 11])
    );
    assert_eq!(
        leaps_on_the_way(graph, [0.5, 11.5], [6.5, 1.5]),
        (vec![Leap::Climb], [6, 5])
    );
    assert_eq!(
        leaps_on_the_way(graph, [5.5, 5.5], [14.5, 5.5]),
        (vec![Leap::Drop], [14, 5])
    );
    assert_eq!(
        leaps_on_the_way(graph, [5.5, 5.5], [0.5, 11.5]),
        (vec![Leap::Drop], [0, 11])
    );
    assert_eq!(leaps_on_the_way(graph, [14.5, 5.5], [26.5, 7.5]).1, [26, 5]);
    assert_eq!(
        Search::default().find(graph, Vec2::new(20.5, 9.5), Vec2::ZERO),
        []
    );
}

#[test]
fn a_body_can_follow_the_path_from_each_of_the_foundrys_spawn_points_to_a_far_one_at_any_rate() {
    let (map, mut search) = (Map::built_in().unwrap(), Search::default());
    let solids = Solids::of(&map);
    for hertz in [30, 60, 240] {
        let (mut graph, seconds) = (built(solids.clone(), walker(hertz)), 1.0 / hertz as f32);
        for leap in [Leap::Drop, Leap::Climb, Leap::Hop] {
            assert!(
                graph
                    .whole_leaps
                    .values()
                    .flatten()
                    .any(|link| link.leap == Some(leap))
            );
        }
        for (&from, &to) in map.spawns.iter().zip(map.spawns.iter().rev()) {
            let (mut motion, mut travel) = (
                Motion {
                    position: centre_of(from),
                    ..Motion::default()
                },
                Travel::default(),
            );
            let mut run = |motion: &mut Motion, leg: Option<Leg>| {
                travel.begin(leg);
                for _ in 0..if leg.is_some() { 30 * hertz } else { hertz } {
                    let intent = travel.steer(motion, &RULES, seconds);
                    movement::advance(
                        motion,
                        intent,
                        RULES.bot_elasticity,
                        &solids,
                        &RULES,
                        seconds,
                    );
                    if travel.stage == Stage::Arrived {
                        return;
                    }
                }
                assert_eq!(leg, None, "{travel:?}, {motion:?} at {hertz} Hz");
            };
            run(&mut motion, None);
            search
                .find(&mut graph, motion.position, centre_of(to))
                .into_iter()
                .for_each(|leg| run(&mut motion, Some(leg)));
            assert_eq!(
                graph.spot_of(motion.position),
                graph.spot_of(centre_of(to)),
                "{from} to {to} at {hertz} Hz"
            );
        }
    }
}

#[test]
fn a_graph_that_follows_destruction_and_rebuilding_while_it_is_built_equals_one_built_afresh() {
    let (whole, mut rng) = (Solids::of(&Map::built_in().unwrap()), Rng::new(1));
    let (mut graph, mut solids, mut changed) =
        (Graph::unbuilt(whole.clone(), walker(60)), whole.clone(), 0);
    for round in 0..4 {
        if round == 2 {
            solids = whole.clone();
        }
        (0..150).for_each(|_| {
            solids.set(
                IVec2::new(rng.below(256) as i32, rng.below(96) as i32),
                false,
            )
        });
        graph.follow(&solids);
        (0..6).for_each(|_| _ = graph.build_some());
        let mut fresh = built(solids.clone(), walker(60));
        for (spot, leaps) in fresh.whole_leaps.clone() {
            assert!(
                graph.links(spot).eq(fresh.links(spot)),
                "{spot} in round {round}"
            );
            changed += usize::from(
                graph
                    .whole_leaps
                    .get(&spot)
                    .is_some_and(|whole| *whole != leaps),
            );
        }
    }
    assert!(changed > 100);
}

#[test]
fn the_cache_serves_the_same_map_and_walker_and_a_stale_or_damaged_file_is_rebuilt() {
    let folder = tempfile::tempdir().unwrap();
    let source = |floor: &str, walker| {
        let solids = Solids::of(&Map::drawn(&[
            "........", "........", "........", "S.......", floor,
        ]));
        let (graph, source) =
            load_or_build(solids.clone(), walker, Some(&folder.path().join("new")));
        assert_eq!(graph.whole_leaps, built(solids, walker).whole_leaps);
        source
    };
    let (usual, weak) = (
        walker(60),
        Walker::new(
            Rules {
                jump_speed: 1.0,
                ..RULES
            },
            Rate { hertz: 60 },
        ),
    );
    let sources = [usual, usual, weak, weak, usual].map(|walker| source("##....##", walker));
    assert_eq!(
        sources,
        [
            Source::Built,
            Source::Cached,
            Source::Built,
            Source::Cached,
            Source::Built
        ]
    );

    let path = std::fs::read_dir(folder.path().join("new"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    assert!(path.to_str().unwrap().ends_with("-0.8x0.9.nav"));
    let whole = std::fs::read(&path).unwrap();
    for place in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[place] ^= 1;
        for damaged in [&flipped, &whole[..place]] {
            std::fs::write(&path, damaged).unwrap();
            assert_eq!(
                (source("##....##", usual), &std::fs::read(&path).unwrap()),
                (Source::Built, &whole)
            );
        }
    }
    assert_eq!(
        [source("###...##", usual), source("##....##", usual)],
        [Source::Built, Source::Cached]
    );
    assert_eq!(
        load_or_build(Solids::default(), usual, Some(&path)).1,
        Source::Built
    );
}

#[test]
fn a_prepared_graph_serves_its_map_and_no_other() {
    let variables = Variables::add(&mut tickwright::Kernel::<()>::builder().build().unwrap());
    let mut navigation = Navigation::new(Rate { hertz: 60 }, variables.unwrap(), None);
    let [map, other] = [(); 2].map(|()| Arc::new(Map::built_in().unwrap()));
    navigation.prepare(&map, Duration::from_secs(60));
    assert!(navigation.work_toward(&map));
    assert!(!navigation.work_toward(&other));
}
