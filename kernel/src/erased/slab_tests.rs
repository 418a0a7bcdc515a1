//! The slab against a map, at the ends of its generations, and with its books corrupted.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;

fn bits_of(key: Key) -> u64 {
    bytemuck::cast(key)
}

impl EntryMeta for () {}
impl EntryMeta for u32 {}

fn lend<H: EntryMeta, T: 'static>(slab: &mut Slab<H>, key: Key) -> Option<(Key, H, T)> {
    let mut entry = slab.full(slab.spot_of(key)?, slab.shelf_of(key.index())?)?;
    Some((entry.key(), *entry.meta(), entry.lend()))
}

#[test]
fn an_entry_is_retired_when_its_generations_run_out() {
    let mut slab = Slab::<()>::new();
    slab.add_shelf::<u8>(false);
    let first = slab.insert(0, (), 1_u8).unwrap();
    slab.find(first).unwrap().0.generation = LAST_GENERATION - 1;
    assert!(slab.remove(first, drop));
    assert_ne!(slab.insert(0, (), 2_u8).unwrap().index(), first.index());
    assert!(slab.meta(first).is_none() && slab.meta(Key::NULL).is_none());
}

#[test]
fn renewing_spends_a_spot_but_not_the_key_and_says_when_the_numbers_come_round() {
    let mut slab = Slab::<()>::new();
    slab.add_shelf::<u8>(false);
    let key = slab.insert(0, (), 1_u8).unwrap();
    assert!(slab.renew_spot(key) && !slab.peek(key.first_spot()).0);
    let spot = slab.set_meta(key, ()).unwrap();
    assert_eq!((slab.peek(spot).0, slab.value::<u8>(key)), (true, Some(&1)));
    slab.find(key).unwrap().0.generation = u32::MAX;
    assert!(!slab.renew_spot(key) && slab.peek(key.first_spot()).0);
}

#[test]
fn a_value_cannot_be_reached_as_another_type_or_twice() {
    let mut slab = Slab::<()>::new();
    slab.add_shelf::<String>(false);
    assert_eq!(slab.insert(0, (), 1_u64), None);
    let key = slab.insert(0, (), String::from("kept")).unwrap();
    assert!(slab.full::<u64>(key.first_spot(), 0).is_none() && slab.value::<u64>(key).is_none());
    assert_eq!(lend(&mut slab, key), Some((key, (), String::from("kept"))));
    assert!(
        slab.full::<String>(key.first_spot(), 0).is_none() && slab.value::<String>(key).is_none()
    );
}

#[test]
fn only_a_blank_entry_can_be_filled_or_listed() {
    let mut slab = Slab::<()>::new();
    slab.add_shelf::<String>(false);
    slab.add_blank_page(0);
    let fill =
        |slab: &mut Slab<()>, key: Key| slab.occupy(key, key.first_spot(), (), String::new());
    assert!(fill(&mut slab, Key::new(0, 2)).is_none() && fill(&mut slab, Key::new(0, 3)).is_some());
    assert!(slab.vacate(1, 3).is_none() && slab.vacate(1, 4).is_some());
    for index in [0, 1, PAGE_ENTRIES] {
        assert!(slab.vacate(index, 0).is_none() && fill(&mut slab, Key::new(index, 1)).is_none());
    }
    assert_eq!(slab.insert(0, (), String::new()), Some(Key::new(1, 5)));
}

/// What the slab should know of a key.
struct Expected {
    shelf: u32,
    number: u32,
    spot: Spot,
    is_lent: bool,
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_slab_behaves_like_a_map(
        // Near the last generation, entries retire.
        first_generation in prop::sample::select(&[0, LAST_GENERATION - 4]),
        actions in prop::collection::vec((0..8, any::<Index>(), 0..2_u32), 0..200),
    ) {
        let mut slab = Slab::<u32>::new();
        slab.first_generation = first_generation;
        slab.add_shelf::<String>(false);
        slab.add_shelf::<String>(false);
        let (mut model, mut keys) = (BTreeMap::<u64, Expected>::new(), vec![Key::NULL]);
        for (number, (action, pick, shelf)) in (0..).zip(actions) {
            let key = *pick.get(&keys);
            match (action, model.get_mut(&bits_of(key))) {
                (0..3, _) => {
                    // Now and then enough to need another page.
                    for _ in 0..if number % 64 == 63 { PAGE_ENTRIES } else { 1 } {
                        let key = slab.insert(shelf, number, number.to_string()).unwrap();
                        model.insert(bits_of(key), Expected { shelf, number, spot: key.first_spot(), is_lent: false });
                        keys.push(key);
                    }
                }
                (3, Some(expected)) if !expected.is_lent => {
                    prop_assert_eq!(slab.locate(expected.spot), Some((key, expected.shelf)));
                    prop_assert!(slab.full::<String>(expected.spot, 1 - expected.shelf).is_none());
                    let taken = slab.full::<String>(expected.spot, expected.shelf).unwrap().take();
                    prop_assert_eq!(taken, expected.number.to_string());
                    model.remove(&bits_of(key));
                }
                (3 | 4, _) => prop_assert_eq!(slab.remove(key, drop), model.remove(&bits_of(key)).is_some()),
                (5, Some(expected)) => {
                    prop_assert!(slab.renew_spot(key) && !slab.peek(expected.spot).0);
                    expected.spot = slab.set_meta(key, expected.number).unwrap();
                }
                (_, Some(expected)) if !expected.is_lent => {
                    let lent = lend(&mut slab, key);
                    prop_assert_eq!(lent, Some((key, expected.number, expected.number.to_string())));
                    expected.is_lent = true;
                }
                (_, Some(expected)) => {
                    slab.restore(key, expected.number.to_string());
                    expected.is_lent = false;
                }
                (_, None) => slab.restore(key, String::from("stale")),
            }
            slab.check_invariants();
        }
        for key in keys {
            let expected = model.get(&bits_of(key));
            prop_assert_eq!(slab.meta(key), expected.map(|it| it.number));
            let value = expected.filter(|it| !it.is_lent).map(|it| it.number.to_string());
            prop_assert_eq!(slab.value::<String>(key), value.as_ref());
            prop_assert_eq!(slab.peek(expected.map_or(key.first_spot(), |it| it.spot)).0, expected.is_some());
        }
        for shelf in 0..2 {
            prop_assert_eq!(slab.len_of(shelf), model.values().filter(|it| it.shelf == shelf).count());
        }
    }
}

/// Entry 0 is in use, and the first shelf's free list goes on from 1.
fn check_after(corrupt: impl FnOnce(&mut Slab<()>)) {
    let mut slab = Slab::<()>::new();
    slab.add_shelf::<u8>(false);
    slab.add_shelf::<u8>(false);
    slab.insert(0, (), 1_u8).unwrap();
    corrupt(&mut slab);
    slab.check_invariants();
}

#[test]
#[should_panic = "is not a free entry of shelf 0"]
fn the_check_finds_a_used_entry_on_a_free_list() {
    check_after(|slab| slab.shelves[0].free = 0);
}

#[test]
#[should_panic = "is not a free entry of shelf 1"]
fn the_check_finds_an_entry_on_another_shelfs_list() {
    check_after(|slab| slab.shelves[1].free = 1);
}

#[test]
#[should_panic = "runs in a circle"]
fn the_check_finds_a_circle() {
    check_after(|slab| slab.header_mut(2).unwrap().0.link = 1);
}

#[test]
#[should_panic = "is on no list"]
fn the_check_finds_a_leaked_entry() {
    check_after(|slab| slab.shelves[0].free = 2);
}

#[test]
#[should_panic = "miscounts"]
fn the_check_finds_an_entry_counted_on_the_wrong_shelf() {
    check_after(|slab| {
        slab.shelves[0].len = 0;
        slab.shelves[1].len = 1;
    });
}

#[test]
fn a_rollback_and_a_copy_give_back_each_entry_and_the_keys_to_come() {
    let contents = |slab: &Slab<()>| {
        slab.check_invariants();
        let values = slab
            .view::<String>(0)
            .entries()
            .map(|entry| (entry.key, entry.value.clone()));
        (
            Vec::from_iter(values),
            Vec::from_iter(slab.free_list(0)),
            slab.pages().len(),
        )
    };
    let [mut slab, mut copy] = [(); 2].map(|()| Slab::<()>::new());
    slab.add_shelf::<String>(false);
    copy.add_shelf::<String>(false);
    let keys = ["removed", "moved", "lent", "kept"]
        .map(|text| slab.insert(0, (), text.to_owned()).unwrap());
    let before = contents(&slab);
    slab.start_history();
    slab.checkpoint();
    for _ in 0..2 {
        slab.remove(keys[0], drop);
        slab.renew_spot(keys[1]);
        let (.., text) = lend::<_, String>(&mut slab, keys[2]).unwrap();
        slab.restore(keys[2], text + " and changed");
        slab.checkpoint();
        (0..PAGE_ENTRIES).for_each(|number| _ = slab.insert(0, (), number.to_string()));
        assert_eq!(copy.copy_from(&slab), Ok(true));
        assert_eq!(contents(&copy), contents(&slab));

        slab.roll_back(1, None);
        assert_eq!(contents(&slab), before);
    }
}
