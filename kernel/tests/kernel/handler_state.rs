//! Handlers in saves, snapshots, journals and the hash.

use std::io::Cursor;

use tickwright::events::{CacheChanged, CommandEntered, Trigger};
use tickwright::{JournalConfig, Kernel, KernelBuilder, Replay, Rng, Row, Save, Table, Ticks};

use crate::handling::*;
use crate::journal::Shared;
use crate::support::*;

fn saved(kernel: &mut Kernel<Words>) -> Save {
    Save::from_bytes(&kernel.save(&Words::new()).unwrap().to_bytes()).unwrap()
}

#[test]
fn instances_are_saved_and_only_singletons_are_hashed() {
    let rows = || [singleton("s", "s"), count("c", "c")];
    let (mut first, mut second) = (with_rows(rows()), with_rows(rows()));
    let hash = |kernel: &mut Kernel<Words>| kernel.state_hash(&Words::new()).unwrap();
    run(&mut first, "c");
    assert_eq!(hash(&mut first), hash(&mut second));
    run(&mut first, "s");
    assert_eq!(
        hash(&mut first).differences(&hash(&mut second)),
        ["kernel.handlers"]
    );

    run(&mut second, "s s s c c c");
    second.load(&mut Words::new(), &saved(&mut first)).unwrap();
    assert_eq!(
        (hash(&mut second), run(&mut second, "s c")),
        (hash(&mut first), "s2 c2".into())
    );
    second.reset(&mut Words::new());
    assert_eq!(run(&mut second, "s c"), "s1 c1");
}

#[test]
fn a_saved_singleton_takes_the_new_builds_row_or_waits_for_one() {
    let mut old = with_rows([singleton("a", "old"), singleton("b", "old")]);
    run(&mut old, "a b");
    let (mut between, mut new) = (
        with_rows([singleton("a", "new")]),
        with_rows([singleton("a", "new")]),
    );
    between.load(&mut Words::new(), &saved(&mut old)).unwrap();
    new.load(&mut Words::new(), &saved(&mut between)).unwrap();
    new.add_table(&Table::new(
        "rows",
        [singleton("a", "new"), singleton("b", "late")],
    ))
    .unwrap();
    assert_eq!(run(&mut new, "a b"), "new2 late2");

    let (mut without, save) = (saving::<Words>(Kernel::builder()), saved(&mut old));
    assert!(
        without
            .load(&mut Words::new(), &save)
            .unwrap_err()
            .to_string()
            .contains("handler \"count\"")
    );
    without.add_obsolete("count");
    without.load(&mut Words::new(), &save).unwrap();
}

#[test]
fn a_snapshot_brings_back_the_tables_the_hidden_instances_and_the_registry() {
    let mut kernel = with_rows([singleton("s", "base")]);
    run(&mut kernel, "s s");
    kernel
        .add_table(&Table::new("pack", [singleton("s", "pack")]))
        .unwrap();
    kernel.add_data("price", "", 1_u32).unwrap();
    run(&mut kernel, "s");
    let snapshot = kernel.snapshot(&Words::new()).unwrap();
    for _ in 0..2 {
        assert_eq!(
            (run(&mut kernel, "s"), kernel.registry().get("price")),
            ("pack2".into(), Some(1_u32.into()))
        );
        kernel.remove_table("pack");
        assert_eq!(run(&mut kernel, "s"), "base3");
        kernel.add_row(count("s", "other")).unwrap();
        kernel.remove_data("price");
        kernel.restore(&mut Words::new(), &snapshot).unwrap();
    }
}

fn listening(builder: KernelBuilder<Words>) -> Kernel<Words> {
    let mut kernel = bare(builder);
    kernel.enable_console().unwrap();
    kernel.add_data_type::<u32>("number").unwrap();
    kernel.on(|cx, changed: &CacheChanged| cx.world.push(changed.tag.to_string()));
    kernel
        .add_module("price", |cx| {
            cx.world.extend(
                cx.registry()
                    .get::<u32>("price")
                    .map(|price| price.to_string()),
            )
        })
        .unwrap();
    kernel
}

#[test]
fn a_run_whose_tables_settings_and_data_keep_changing_replays_and_seeks_with_none_of_them() {
    for seed in 0..10 {
        let (mut live, mut words, file, mut dice) = (
            listening(Kernel::builder()),
            Words::new(),
            Shared::default(),
            Rng::new(seed),
        );
        let (mut lane, mut worlds) = (live.lane("lane").unwrap(), Vec::new());
        live.record_into(
            &words,
            file.clone(),
            JournalConfig::default()
                .hash_every(Ticks(5))
                .snapshot_every(Ticks(20)),
        )
        .unwrap();
        for _ in 0..120 {
            let (tag, number) = (format!("t{}", dice.below(5)), dice.below(3));
            let row =
                |tag: &str, n| [count, singleton][n as usize % 2](tag, &format!("w{}", n / 2));
            match dice.below(14) {
                0 | 1 => {
                    _ = live
                        .add_table(&Table::new(
                            format!("table{number}"),
                            (0..5).map(|n| row(&format!("t{n}"), dice.below(4))),
                        ))
                        .unwrap()
                }
                2 => _ = live.remove_table(&format!("table{number}")),
                3 => _ = live.add_row(row(&tag, number)).unwrap(),
                4 => _ = live.remove_row(&tag),
                5 => set(&mut live, |settings| settings.cache_size = number as usize),
                6 => _ = live.set_data("price", "", number).unwrap(),
                7 => _ = live.evict_handler(&tag),
                8 => lane
                    .push(CommandEntered::new(
                        ["event.cache.clear", "event.report", "event.execute t1"][number as usize],
                    ))
                    .unwrap(),
                9 => _ = live.run_command(&mut words, "event.execute t2"),
                _ => {}
            }
            (0..3).for_each(|_| {
                lane.push(Trigger::new(format!("t{}", dice.below(6))))
                    .unwrap()
            });
            assert_eq!(step(&mut live, &mut words).faults, []);
            worlds.push(words.clone());
        }
        live.stop_recording(&words).unwrap();

        let mut replay = Replay::from_reader(Cursor::new(file.bytes())).unwrap();
        let (mut kernel, mut again) = (listening(replay.builder()), Words::new());
        assert_eq!(
            replay.run(&mut kernel, &mut again).unwrap().steps_unchecked,
            0
        );
        for position in [70, 21, 119, 3] {
            replay.seek(&mut kernel, &mut again, position).unwrap();
            assert_eq!(again, worlds[position as usize - 1], "seed {seed}");
        }
    }
}

#[test]
fn a_saved_singleton_waits_for_its_own_table() {
    let (pack, words) = (
        Table::new("pack", [singleton("t", "pack")]),
        &mut Words::new(),
    );
    let mut kernel = with_rows([singleton("t", "base")]);
    kernel.add_table(&pack).unwrap();
    assert_eq!(run(&mut kernel, "t t"), "pack1 pack2");
    let save = kernel.save(words).unwrap();
    let mut later = with_rows([singleton("t", "base")]);
    later.load(words, &save).unwrap();
    assert_eq!(run(&mut later, "t"), "base1");
    later.add_table(&pack).unwrap();
    assert_eq!(run(&mut later, "t"), "pack3");
}

#[test]
fn the_end_of_a_hosts_load_counts_even_if_a_reset_drops_the_event() {
    let (mut kernel, words) = (
        with_rows([Row::new("idle", "not_loading")]),
        &mut Words::new(),
    );
    kernel.publish(tickwright::events::LoadingStarted).unwrap();
    step(&mut kernel, words);
    assert!(!outcome(&mut kernel, "idle").is_success());
    kernel.publish(tickwright::events::LoadingFinished).unwrap();
    kernel.reset(words);
    assert!(outcome(&mut kernel, "idle").is_success());
}
