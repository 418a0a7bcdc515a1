//! The words of shapes, which files hold.
#![expect(dead_code, reason = "only the types matter")]

use std::collections::BTreeMap;
use std::num::NonZeroU8;
use std::time::Duration;

use serde::Deserialize;

use super::Shape;
use super::probe::{ask, find_shape};

fn shape_of<T: serde::de::DeserializeOwned>() -> Shape {
    find_shape(ask::<T>)
}

#[derive(Deserialize)]
enum Tree {
    Leaf,
    Pair(u8, Box<Tree>),
    Node {
        children: Vec<Tree>,
        tag: Option<char>,
    },
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "u16")]
struct Picky;

impl TryFrom<u16> for Picky {
    type Error = &'static str;

    fn try_from(_: u16) -> Result<Self, Self::Error> {
        Err("never")
    }
}

#[derive(Deserialize)]
struct Nested<T> {
    first: T,
    #[serde(skip)]
    cache: u64,
    #[serde(rename = "then")]
    second: (NonZeroU8, String, f32),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Loose {
    Number(u8),
}

#[derive(Deserialize)]
struct Chain(Vec<Chain>);

/// Files hold these words, so they must never change.
#[test]
fn a_shape_spells_out_every_part() {
    for (shape, expected) in [
        (
            shape_of::<Tree>(),
            "<Leaf:(),Pair:(u8,^2),Node:{children:[^3],tag:?char}>",
        ),
        (shape_of::<Nested<Picky>>(), "{first:u16,then:(u8,str,f32)}"),
        (
            shape_of::<Nested<Nested<i8>>>(),
            "{first:{first:i8,then:(u8,str,f32)},then:(u8,str,f32)}",
        ),
        (
            shape_of::<BTreeMap<String, [bool; 2]>>(),
            "[(str,(bool,bool))]",
        ),
        (
            shape_of::<(Duration, Result<u8, ()>)>(),
            "({secs:u64,nanos:u32},<Ok:u8,Err:()>)",
        ),
        (shape_of::<Vec<Vec<Option<Option<u8>>>>>(), "[[??u8]]"),
        (shape_of::<Chain>(), "[^1]"),
        (shape_of::<(Picky, u8)>(), "(u16,#)"),
        (shape_of::<BTreeMap<Picky, u8>>(), "[(u16,u8)]"),
        (shape_of::<[[u8; 32]; 3]>(), "((u8*32)*3)"),
        (shape_of::<Vec<Loose>>(), "[!]"),
    ] {
        assert_eq!(shape.to_string(), expected);
    }
}

#[derive(Deserialize)]
struct Aliased {
    #[serde(alias = "hp")]
    health: u8,
    mood: Mood,
}

#[derive(Deserialize)]
enum Mood {
    #[serde(alias = "Angry", alias = "Mad")]
    Furious(u16),
    Calm,
}

#[test]
fn a_shape_has_all_the_aliases() {
    assert_eq!(
        shape_of::<[Aliased; 3]>().to_string(),
        "({health|hp:u8,mood:<Angry|Furious|Mad:u16,Calm:()>}*3)"
    );
}
