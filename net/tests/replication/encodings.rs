//! Values in bit streams.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use tickwright::{ClientId, DirtyMask, ObjectId, Ticks, Time};
use tickwright_net::{Each, Ghost, Interned, Pack, Quantised, Ranged, Varint};

#[derive(Pack, Clone, Debug, Default, PartialEq)]
enum Order {
    #[default]
    Wait,
    Go(#[pack(with = Ranged::new(-3, 3))] i8, bool),
    Say {
        words: Vec<String>,
        to: Option<ClientId>,
    },
}

#[derive(Pack, Clone, Debug, Default, PartialEq)]
struct Nothing;

const MOTION: DirtyMask = DirtyMask(1 << 9);

#[derive(Ghost, Clone, Debug, Default, PartialEq)]
#[ghost(name = "all.sorts")]
struct Sorts {
    #[ghost(mask = MOTION, with = Ranged::new(i64::MIN, i64::MAX))]
    widest: i64,
    #[ghost(mask = MOTION, with = Ranged::new(0, 0))]
    constant: u8,
    #[ghost(with = Varint)]
    signed: i64,
    #[ghost(with = Varint)]
    unsigned: u64,
    #[ghost(with = Each(Interned))]
    texts: Vec<String>,
    whole: [i16; 3],
    exact: f64,
    object: ObjectId,
    orders: Vec<Order>,
    nothings: Vec<Nothing>,
}

#[derive(Ghost, Clone, Default)]
#[ghost(name = "rounded")]
struct Rounded(#[ghost(with = Quantised::new(-100.0, 100.0, 1.0 / 64.0))] f32);

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn exact_encodings_give_back_what_they_were_given(
        (widest, signed, unsigned, whole, object) in any::<(i64, i64, u64, [i16; 3], u64)>(),
        shift in 0..64,
        exact in -1e300..1e300,
        texts in prop::collection::vec("\\PC{0,90}", 0..3),
        step in -3..=3_i8,
    ) {
        let orders = vec![Order::Wait, Order::Go(step, true), Order::Say { words: texts.clone(), to: Some(ClientId(unsigned)) }];
        let (object, nothings) = (ObjectId::from_bits(object), vec![Nothing; shift as usize]);
        let sorts = Sorts { widest, constant: 0, signed: signed >> shift, unsigned: unsigned >> shift, texts, whole, exact, object, orders, nothings };
        prop_assert_eq!(sorts.as_received(false).unwrap(), sorts);
    }

    #[test]
    fn a_quantised_float_is_within_half_a_step_and_stays_put_the_second_time(value in -100.0..=100.0_f32) {
        let once = Rounded(value).as_received(false).unwrap();
        prop_assert!((once.0 - value).abs() <= 1.0 / 128.0);
        prop_assert_eq!(once.as_received(false).unwrap().0, once.0);
    }
}

#[test]
fn floats_outside_the_range_are_clamped_and_zero_is_exact() {
    let received = [0.0, 1e9, f32::NEG_INFINITY, f32::NAN]
        .map(|value| Rounded(value).as_received(false).unwrap().0);
    assert_eq!(received, [0.0, 100.0, -100.0, -100.0]);
}

#[test]
fn fields_with_one_mask_are_one_part_and_the_others_get_a_bit_each() {
    assert_eq!(
        (
            Sorts::PARTS.len(),
            Sorts::CONSTANT_MASK,
            Sorts::UNSIGNED_MASK,
            Rounded::FIELD_0_MASK
        ),
        (9, MOTION, DirtyMask(2), DirtyMask(1))
    );
    assert_eq!(
        Order::describe(),
        "Wait() or Go(0: -3 to 3, 1: bool) or Say(words: [text], to: optional client)"
    );
}

#[derive(Ghost, Clone, Debug, Default, PartialEq)]
#[ghost(name = "standard")]
struct Standard {
    tuple: (u8, (), (char, Option<Duration>)),
    times: (Time, Ticks),
    sorted: BTreeMap<String, BTreeSet<i16>>,
    #[ghost(with = Each(Ranged::new(0, 9)))]
    hashed: HashMap<u64, u8>,
    shared: (Arc<[u8]>, Arc<VecDeque<bool>>, HashSet<u32>),
}

#[test]
fn tuples_times_and_collections_arrive_whole() {
    let value = Standard {
        tuple: (7, (), ('\u{10ffff}', Some(Duration::MAX))),
        times: (Time::on_day(400, Duration::from_nanos(5)), Ticks(9)),
        sorted: [("é".into(), [-1, 4].into()), (String::new(), [].into())].into(),
        hashed: (0..3000).map(|key| (key * key, key as u8 % 10)).collect(),
        shared: ([1, 2].into(), Arc::new([true].into()), (0..50).collect()),
    };
    assert_eq!(value.as_received(false), Ok(value));
}

#[test]
fn a_list_of_single_bits_cannot_fill_the_memory() {
    #[derive(Ghost, Clone, Default)]
    #[ghost(name = "hollow")]
    struct Hollow(Vec<Option<[u64; 128]>>);

    let flaw = Hollow(vec![None; 33_000]).as_received(false).err().unwrap();
    assert!(flaw.to_string().contains("32 MiB"), "{flaw}");
}

#[test]
#[cfg(feature = "glam")]
fn glams_vectors_and_quaternions_pack_plainly_or_quantised() {
    use glam::{IVec2, Quat, Vec3};

    #[derive(Ghost, Clone, Debug, Default, PartialEq)]
    #[ghost(name = "posed")]
    struct Posed(
        #[ghost(with = Each(Quantised::new(-8.0, 8.0, 0.25)))] Vec3,
        Quat,
        IVec2,
    );

    let (turn, tile) = (Quat::from_rotation_y(0.3), IVec2::new(-4, 9));
    let seen = Posed(Vec3::new(1.3, -8.0, 0.0), turn, tile).as_received(false);
    assert_eq!(seen, Ok(Posed(Vec3::new(1.25, -8.0, 0.0), turn, tile)));
}
