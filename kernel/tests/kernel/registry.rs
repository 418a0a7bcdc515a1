//! The data registry.

use std::thread;

use tickwright::events::DataChanged;
use tickwright::{Error, Row, Table};

use crate::handling::*;
use crate::support::*;

#[test]
fn values_are_found_by_tag_type_and_category_and_a_duplicate_is_refused_unless_it_is_meant() {
    let mut kernel = kernel::<Words>();
    kernel.on(|cx, changed: &DataChanged| {
        cx.world.push(format!(
            "{}:{}:{:?}",
            changed.tag, changed.category, changed.change
        ))
    });
    kernel.add_data("Sword", "Weapons", 9_u32).unwrap();
    kernel.add_data("axe", "weapons", "heavy").unwrap();
    assert!(matches!(
        kernel.add_data("SWORD", "", 1_u32),
        Err(Error::NameTaken { .. })
    ));
    let registry = kernel.registry().clone();
    assert_eq!(
        (registry.get::<u32>("sword"), registry.get::<u32>("axe")),
        (Some(9.into()), None)
    );
    assert_eq!(
        (
            registry.tags_in("WEAPONS"),
            registry.in_category::<u32>("weapons")
        ),
        (
            vec!["axe".into(), "sword".into()],
            vec![("sword".into(), 9.into())]
        )
    );

    assert_eq!(
        kernel
            .set_data("sword", "junk", 1_u32)
            .unwrap()
            .unwrap()
            .downcast_ref(),
        Some(&9_u32)
    );
    assert!(kernel.remove_data("axe").is_some() && kernel.remove_data("axe").is_none());
    assert_eq!(registry.categories(), ["junk".into()]);
    assert_eq!(
        said(&mut kernel),
        "sword:weapons:Added axe:weapons:Added sword:junk:Replaced axe:weapons:Removed"
    );
}

#[test]
fn a_reader_on_another_thread_sees_whole_values_that_never_go_back() {
    let mut kernel = kernel::<()>();
    kernel.add_data("pair", "pairs", [0_u32; 2]).unwrap();
    let registry = kernel.registry().clone();
    let reader = thread::spawn(move || {
        let mut last = 0;
        until(|| {
            let [first, second] = *registry.in_category::<[u32; 2]>("pairs")[0].1;
            assert!(first == second && first >= std::mem::replace(&mut last, first));
            last == 2000
        });
    });
    (1..=2000_u32).for_each(|n| _ = kernel.set_data("pair", "pairs", [n; 2]).unwrap());
    reader.join().unwrap();
}

#[test]
fn a_table_in_the_registry_is_merged_until_it_is_taken_out() {
    let mut kernel = with_rows([count("a", "base")]);
    kernel
        .add_data("pack", "tables", Table::new("any", [count("a", "pack")]))
        .unwrap();
    assert!(
        kernel
            .set_data(
                "pack",
                "tables",
                Table::new("any", [Row::new("a", "nobody")])
            )
            .is_err()
    );
    assert_eq!(
        (run(&mut kernel, "a"), kernel.handlers().tables()),
        ("pack1".into(), vec!["rows", "data:pack"])
    );
    kernel.set_data("pack", "tables", 5).unwrap();
    assert_eq!(run(&mut kernel, "a"), "base1");
}
