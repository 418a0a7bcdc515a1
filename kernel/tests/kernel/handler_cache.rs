//! Lifecycles, and the cache.

use proptest::collection::vec;
use proptest::prelude::*;
use tickwright::events::CacheChanged;
use tickwright::{Lifecycle, Row, Table};

use crate::handling::*;
use crate::support::*;

#[test]
fn an_instance_lasts_as_its_lifecycle_says() {
    let mut kernel = with_rows([
        singleton("s", "s"),
        count("c", "c"),
        count("d", "d"),
        count("e", "e").lifecycle(Lifecycle::Ephemeral),
    ]);
    said(&mut kernel);
    kernel.on(|cx, changed: &CacheChanged| {
        cx.world
            .push(format!("{}:{:?}", changed.tag, changed.change))
    });
    assert_eq!(
        run(&mut kernel, "s c e d s c e c"),
        "s1 c1 e1 d1 s2 c2 e1 c3"
    );
    let cache = kernel.handlers().cache();
    assert_eq!(
        (cache.capacity, cache.hit_rate(), &*cache.entries),
        (128, 0.5, &[("c".into(), 2), ("d".into(), 0)][..])
    );

    set(&mut kernel, |settings| settings.cache_size = 1);
    assert!(kernel.evict_handler("c") && !kernel.evict_handler("c") && !kernel.evict_handler("s"));
    assert_eq!(
        (
            run(&mut kernel, "c"),
            kernel.clear_handler_cache(),
            run(&mut kernel, "s")
        ),
        ("c1".into(), 1, "s3".into())
    );
    assert_eq!(
        said(&mut kernel),
        "c:Added d:Added d:Evicted c:Removed c:Added c:Removed"
    );
}

#[test]
fn singletons_outnumber_the_cache_and_keep_their_state_when_it_shrinks() {
    let mut kernel = with_rows(
        (0..200)
            .map(|n| singleton(&format!("s{n}"), ""))
            .chain([count("c", "c")]),
    );
    let all = Vec::from_iter((0..200).map(|n| format!("s{n}"))).join(" ");
    for (round, size) in [(1, 128), (2, 3), (3, 0)] {
        set(&mut kernel, |settings| settings.cache_size = size);
        assert_eq!(
            run(&mut kernel, &all),
            vec![round.to_string(); 200].join(" ")
        );
    }
    assert_eq!(
        (run(&mut kernel, "c c"), kernel.handlers().cache().size()),
        ("c1 c1".into(), 0)
    );
}

#[test]
fn a_handler_that_clears_the_cache_or_replaces_its_row_finishes_normally() {
    for (args, lifecycle, expected) in [
        ("clear", Lifecycle::Cached, "meddled1 meddled1"),
        ("clear", Lifecycle::Singleton, "meddled1 meddled2"),
        ("replace", Lifecycle::Cached, "meddled1 new1"),
        ("remove", Lifecycle::Singleton, "meddled1"),
    ] {
        let mut kernel = with_rows([Row::new("m", "meddle").args(args).lifecycle(lifecycle)]);
        assert_eq!(run(&mut kernel, "m m"), expected);
        assert!(kernel.handlers().blackbox()[0].outcome.is_success());
    }
    let mut kernel = with_rows([Row::new("m", "meddle")
        .args("replace")
        .lifecycle(Lifecycle::Singleton)]);
    run(&mut kernel, "m");
    kernel.remove_row("m");
    assert_eq!(run(&mut kernel, "m"), "meddled2");
}

#[test]
fn a_new_table_keeps_the_instances_of_rows_whose_handler_args_and_lifecycle_stay() {
    let mut kernel = with_rows([
        singleton("a", "a"),
        singleton("b", "b"),
        singleton("c", "c"),
        count("d", "d"),
        singleton("e", "e"),
    ]);
    run(&mut kernel, "a b c d e");
    let rows = [
        singleton("a", "a").category("new").condition("d"),
        singleton("b", "other"),
        count("c", "c"),
        count("d", "d"),
    ];
    kernel.add_table(&Table::new("rows", rows)).unwrap();
    kernel.add_row(singleton("e", "e")).unwrap();
    assert_eq!(run(&mut kernel, "a b c e"), "d2 a2 other1 c1 e1");
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_cache_evicts_as_a_plain_list_would(size in 0_usize..6, budgets in [0_usize..4, 0_usize..4], uses in vec(0_usize..9, 1..60)) {
        let mut kernel = with_rows((0..9).map(|n| count(&format!("t{n}"), "").category(format!("c{}", n % 3))));
        set(&mut kernel, |settings| {
            settings.cache_size = size;
            settings.budgets = [("C0".into(), budgets[0]), ("c1".into(), budgets[1])].into();
        });
        // Oldest first, each with its runs.
        let mut model = Vec::<(usize, u32)>::new();
        for tag in uses {
            let runs = model.extract_if(.., |(held, _)| *held == tag).next().map_or(1, |(_, runs)| runs + 1);
            let is_kin = |(held, _): &(usize, u32)| held % 3 == tag % 3;
            model.push((tag, runs));
            if budgets.get(tag % 3).is_some_and(|&budget| model.iter().filter(|held| is_kin(held)).count() > budget) {
                model.remove(model.iter().position(is_kin).unwrap());
            } else if model.len() > size {
                model.remove(0);
            }
            prop_assert_eq!(run(&mut kernel, &format!("t{tag}")), runs.to_string());
            let cached = Vec::from_iter(kernel.handlers().cache().entries.iter().rev().map(|(tag, _)| tag.to_string()));
            prop_assert_eq!(cached, Vec::from_iter(model.iter().map(|(tag, _)| format!("t{tag}"))));
        }
    }
}
