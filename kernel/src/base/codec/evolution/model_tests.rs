//! Earlier versions of a type, made up at random, whose words and bytes are written here by hand.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::{Deserialize, Serialize};

use super::tests::read;
use crate::base::codec::bytes::{put, whole};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Item {
    #[serde(default)]
    note: String,
    count: i64,
    #[serde(alias = "sort")]
    kind: Kind,
    seal: Option<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Kind {
    Coin,
    Bag(Vec<Item>),
    Rack(BTreeMap<u8, Item>),
    Key(bool),
}

/// Each with its least and greatest value, as far as those are kept.
const INTEGERS: [(&str, i64, i64); 9] = [
    ("u8", 0, u8::MAX as i64),
    ("i8", i8::MIN as i64, i8::MAX as i64),
    ("u16", 0, u16::MAX as i64),
    ("i16", i16::MIN as i64, i16::MAX as i64),
    ("u32", 0, u32::MAX as i64),
    ("i32", i32::MIN as i64, i32::MAX as i64),
    ("i64", i64::MIN, i64::MAX),
    ("u64", 0, i64::MAX),
    ("i128", i64::MIN, i64::MAX),
];

/// What an earlier `Item` had, in its order.
#[derive(Clone, Debug)]
struct Version {
    fields: Vec<&'static str>,
    variants: Vec<&'static str>,
    count: (&'static str, i64, i64),
}

impl Version {
    fn words(&self) -> String {
        let variants = self.variants.iter().map(|&name| match name {
            "Bag" => "Bag:[^3]".to_owned(),
            "Rack" => "Rack:[(u8,^3)]".to_owned(),
            "Key" => "Key:bool".to_owned(),
            unit => format!("{unit}:()"),
        });
        let variants = Vec::from_iter(variants).join(",");
        let fields = self.fields.iter().map(|&name| match name {
            "count" => format!("count:{}", self.count.0),
            "sort" => format!("sort:<{variants}>"),
            "seal" => "seal:?u8".to_owned(),
            text => format!("{text}:str"),
        });
        format!("{{{}}}", Vec::from_iter(fields).join(","))
    }

    /// Writes what this version could hold of an item, and cuts the item down to that.
    fn write(&self, item: &mut Item, bytes: &mut Vec<u8>) {
        item.count = item.count.clamp(self.count.1, self.count.2);
        item.seal = item.seal.filter(|_| self.fields.contains(&"seal"));
        if !self.fields.contains(&"note") {
            item.note.clear();
        }
        for &field in &self.fields {
            let written = match (field, self.count.0) {
                ("count", "u8" | "i8") => put(&(item.count as u8), bytes),
                ("count", "u16" | "u32" | "u64") => put(&(item.count as u64), bytes),
                ("count", _) => put(&item.count, bytes),
                ("seal", _) => put(&item.seal, bytes),
                ("sort", _) => {
                    self.write_kind(&mut item.kind, bytes);
                    continue;
                }
                _ => put(&item.note, bytes),
            };
            written.unwrap();
        }
    }

    fn write_kind(&self, kind: &mut Kind, bytes: &mut Vec<u8>) {
        let name = format!("{kind:?}");
        let Some(index) = self.variants.iter().position(|it| name.starts_with(it)) else {
            *kind = Kind::Coin;
            return self.write_kind(kind, bytes);
        };
        bytes.push(index as u8);
        match kind {
            Kind::Coin => {}
            Kind::Key(is_bent) => bytes.push((*is_bent).into()),
            Kind::Bag(items) => {
                bytes.push(items.len() as u8);
                items.iter_mut().for_each(|item| self.write(item, bytes));
            }
            Kind::Rack(items) => {
                bytes.push(items.len() as u8);
                for (&peg, item) in items {
                    bytes.push(peg);
                    self.write(item, bytes);
                }
            }
        }
    }
}

/// All of `always` and some of `perhaps`, in any order.
fn members(
    always: &'static [&'static str],
    perhaps: &'static [&'static str],
) -> impl Strategy<Value = Vec<&'static str>> {
    (prop::sample::subsequence(perhaps, 0..=perhaps.len()))
        .prop_map(move |some| [always, &some].concat())
        .prop_shuffle()
}

fn version() -> impl Strategy<Value = Version> {
    let fields = members(&["sort"], &["count", "note", "seal", "motto"]);
    let variants = members(&["Coin"], &["Bag", "Rack", "Key", "Unused"]);
    (fields, variants, prop::sample::select(&INTEGERS[..])).prop_map(|(fields, variants, count)| {
        Version {
            fields,
            variants,
            count,
        }
    })
}

fn item_of(kind: impl Strategy<Value = Kind>) -> impl Strategy<Value = Item> {
    let count = (any::<i64>(), 0..64).prop_map(|(number, shift)| number >> shift);
    ("[a-zé]{0,3}", count, kind, any::<Option<u8>>()).prop_map(|(note, count, kind, seal)| Item {
        note,
        count,
        kind,
        seal,
    })
}

fn item() -> impl Strategy<Value = Item> {
    let leaf = prop_oneof![Just(Kind::Coin), any::<bool>().prop_map(Kind::Key)];
    item_of(leaf).prop_recursive(4, 30, 3, |inner| {
        item_of(prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Kind::Bag),
            prop::collection::btree_map(any::<u8>(), inner, 0..4).prop_map(Kind::Rack),
        ])
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(0x71c4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_earlier_version_is_read_whole_or_refused_by_its_field(version in version(), mut item in item()) {
        let mut bytes = Vec::new();
        version.write(&mut item, &mut bytes);
        let has = |field| version.fields.contains(&field);
        let is_lossy = !has("count") || ["u64", "i128"].contains(&version.count.0);
        match read::<Item>(&version.words(), &bytes) {
            Ok(bytes) => {
                prop_assert!(!is_lossy && !has("motto"));
                prop_assert_eq!(whole::<Item>(&bytes).unwrap(), item);
            }
            Err(refusal) => prop_assert!(
                is_lossy && refusal.contains("`count`") || has("motto") && refusal.contains("`motto`"),
                "{}", refusal
            ),
        }
    }
}
