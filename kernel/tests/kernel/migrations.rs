//! A migration runs once on each value from before it, and on no other.

use std::collections::BTreeMap;

use tickwright::{Error, Kernel};

use crate::evolving::{Value, assert_refused, load_with, stored};

stored! {
    struct Gold(u64);
    struct Mana(u64);
}

fn in_copper<W: 'static>(kernel: &mut Kernel<W>) -> Result<(), Error> {
    kernel.add_migration("Gold", |old: u32| Ok(Gold(u64::from(old) * 100)))
}

#[test]
fn it_goes_before_widening_and_only_where_its_type_lies() {
    let expected = vec![(Mana(1), Gold(200), 3_u64)];
    let loaded = load_with(vec![[1_u32, 2, 3]], Vec::new(), in_copper);
    assert_eq!(loaded.as_ref(), Ok(&expected));
    let older = load_with(vec![[1_u8, 2, 3]], Vec::new(), in_copper);
    assert_eq!(older.as_ref(), Ok(&expected));
    let later = load_with(vec![(1_u8, Gold(200), 3_u8)], Vec::new(), in_copper);
    assert_eq!(later, Ok(expected));
}

#[test]
fn each_version_enters_a_chain_at_its_own_place() {
    stored! {
        struct First { gold: u8, debt: Option<u8> }
        struct Second { gold: u16, debt: Option<u16> }
        struct Third { gold: u16 }
        struct Fourth { gold: u16, #[serde(default)] gems: u8 }
        struct Fifth { copper: u32, gems: u8 }
        struct Purse { gems: u16, copper: u32, note: Option<String> }
    }
    fn copper<Old: Value>(old: Old) -> Result<u32, String> {
        let loaded = load_with(vec![old], Vec::<Purse>::new(), |kernel| {
            kernel.add_migration("Purse", |old: Second| {
                let gold = old.gold - old.debt.unwrap_or(1);
                Ok(Third { gold })
            })?;
            kernel.add_migration("Purse", |Fourth { gold, gems }| {
                let copper = u32::from(gold) * 100;
                Ok(Fifth { copper, gems })
            })
        });
        loaded.map(|purses| purses[0].copper)
    }
    let debt = Some(2);
    assert_eq!(copper(Second { gold: 9, debt }), Ok(700));
    // It could be read as the second too, yet it is just what the first migration gives.
    assert_eq!(copper(Third { gold: 9 }), Ok(900));
    assert_eq!(copper(Fourth { gold: 9, gems: 1 }), Ok(900));
    assert_eq!(copper(Fifth { copper: 9, gems: 1 }), Ok(9));
    let debt = Some(3);
    assert_eq!(copper(First { gold: 9, debt }), Ok(600));
}

#[test]
fn it_does_not_run_again_when_the_type_that_it_gives_has_evolved() {
    stored! {
        struct Old { level: u8, curse: Option<u8>, class: OldClass }
        enum OldClass { Knight, Bard }
        struct Since { level: u8, class: SinceClass }
        enum SinceClass { Knight }
        struct Hero { level: u8, class: Class, pet: Option<u8>, title: Option<u8> }
        enum Class { Monk, Knight }
    }
    fn loaded<T: Value>(stored: T) -> (u8, Class) {
        let heroes = load_with(vec![stored], Vec::<Hero>::new(), |kernel| {
            kernel.add_migration("Class", |_: OldClass| Ok(Class::Monk))?;
            kernel.add_migration("Hero", |old: Old| {
                Ok(Hero {
                    level: old.level - old.curse.unwrap_or(1),
                    class: Class::Monk,
                    pet: None,
                    title: None,
                })
            })
        });
        let hero = heroes.unwrap().remove(0);
        (hero.level, hero.class)
    }
    let old = Old {
        level: 5,
        curse: None,
        class: OldClass::Bard,
    };
    assert_eq!(loaded(old), (4, Class::Monk));
    let class = SinceClass::Knight;
    assert_eq!(loaded(Since { level: 5, class }), (5, Class::Knight));
}

#[test]
fn a_shape_that_could_be_from_either_side_is_refused() {
    stored! {
        struct Between { level: u16 }
        struct Old { level: u32 }
        struct New { level: u8 }
        struct Hero { level: u64 }
    }
    let outcome = load_with(vec![Between { level: 1 }], Vec::<Hero>::new(), |kernel| {
        kernel.add_migration("Hero", |old: Old| {
            Ok(New {
                level: old.level as u8,
            })
        })
    });
    assert_refused(
        outcome,
        "from before the migration of \"Hero\" or from after it",
    );
}

#[test]
fn the_parts_of_an_old_type_are_migrated_first() {
    stored! {
        struct Stored { coins: u32, branches: Vec<Stored> }
        struct OldBank { coins: Gold, branches: Vec<Bank> }
        struct Bank { vault: Gold, branches: Vec<Bank> }
    }
    let stored = |coins, branches| Stored { coins, branches };
    let bank = |copper, branches| Bank {
        vault: Gold(copper),
        branches,
    };
    let old = stored(1, vec![stored(2, vec![stored(3, Vec::new())])]);
    let loaded = load_with(old, bank(0, Vec::new()), |kernel| {
        in_copper(kernel)?;
        kernel.add_migration("Bank", move |old: OldBank| {
            Ok(bank(old.coins.0 + 1, old.branches))
        })
    });
    assert_eq!(
        loaded,
        Ok(bank(101, vec![bank(201, vec![bank(301, Vec::new())])]))
    );
}

#[test]
fn an_old_type_may_have_the_name_of_the_new_one() {
    mod old {
        super::stored! { pub struct Tree { pub feet: u8, pub twigs: Vec<Tree> } }
    }
    stored! { struct Tree { inches: u16, twigs: Vec<Tree> } }
    fn convert(old: old::Tree) -> Tree {
        Tree {
            inches: u16::from(old.feet) * 12,
            twigs: old.twigs.into_iter().map(convert).collect(),
        }
    }
    let tree = |feet, twigs| old::Tree { feet, twigs };
    let old = tree(9, vec![tree(1, Vec::new())]);
    let loaded = load_with(Some(old.clone()), None, |kernel| {
        kernel.add_migration("Tree", |old| Ok(convert(old)))
    });
    assert_eq!(loaded, Ok(Some(convert(old))));
}

#[test]
fn what_it_refuses_or_would_lose_is_named_by_its_path() {
    stored! { struct Shop<T: Ord> { stock: BTreeMap<T, ()> } }
    let loaded = |prices: [u32; 2], migrate: fn(u32) -> Result<Gold, String>| {
        let stock = prices.map(|price| (price, ())).into();
        load_with(Some(Shop { stock }), None::<Shop<Gold>>, |kernel| {
            kernel.add_migration("Gold", migrate)
        })
    };
    let halved = |old| Ok(Gold(u64::from(old) / 2));
    assert!(loaded([1, 2], halved).is_ok());
    assert_refused(loaded([2, 3], halved), "`stock` would lose entries");
    assert_refused(
        loaded([1, 2], |_| Err("too dear".into())),
        "`stock[].key`: too dear",
    );
    assert_refused(loaded([1, 2], |_| panic!("oops")), "oops");

    let astray = load_with(vec![1_u32], Vec::<Gold>::new(), |kernel| {
        kernel.add_migration("Gold", |old: u32| Ok(old.to_string()))
    });
    assert_refused(
        astray,
        "after the migration of \"Gold\", the field `[]` was str and is now u64",
    );
}
