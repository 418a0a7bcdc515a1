//! Words that no type of this build would write.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Migrations;
use super::planner::NO_SHAPE;
use crate::base::codec::Layout;

pub(super) fn read<T: Serialize + DeserializeOwned>(
    words: &str,
    bytes: &[u8],
) -> Result<Vec<u8>, String> {
    let upgrade = Migrations::default().plan("it", words, &Layout::of::<T>("section", "it"));
    (upgrade.and_then(|upgrade| upgrade.apply(bytes).map(Vec::from))).map_err(|error| error.0)
}

#[derive(Serialize, Deserialize)]
struct Aliased {
    #[serde(alias = "hp")]
    health: u8,
    mood: Mood,
}

#[derive(Serialize, Deserialize)]
enum Mood {
    #[serde(alias = "Angry", alias = "Mad")]
    Furious(u16),
    #[serde(rename = "mod:u8:calm")]
    Calm,
}

#[test]
fn a_member_is_found_by_any_of_its_names_unless_that_leaves_a_doubt() {
    for words in [
        "{hp:u8,mood:<Mad:u16>}",
        "{health:u8,hp:u8,mood:<Angry|Cross:u16>}",
    ] {
        assert_eq!(read::<Aliased>(words, &[7, 0, 9]), Ok(vec![7, 0, 9]));
    }
    assert_eq!(read::<Mood>("<mod:u8:calm:()>", &[0]), Ok(vec![1]));
    for (words, cause) in [
        ("{hp:u8,mood:<Angry:u16,Mad:u16>}", "was two and is now one"),
        ("{hp:u8,health:u8,mood:<Mad:u16>}", "was two and is now one"),
        ("{hp|mood:u8}", "was one and is now two"),
    ] {
        let refusal = read::<Aliased>(words, &[7, 0, 9]).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[derive(Serialize, Deserialize)]
struct Chain(Option<Box<Chain>>);

#[derive(Serialize, Deserialize)]
struct Marker {
    #[serde(default)]
    weight: u8,
}

#[test]
fn words_that_are_damaged_or_too_large_are_refused() {
    let deep = "?".repeat(1 << 20) + "u8";
    let wide = format!("({}u8)", "u8,".repeat(1 << 20));
    let colons = format!("{{{}}}", "a:".repeat(1 << 20));
    let damaged = [
        "",
        "^0",
        "^1",
        "?^0",
        "?^2",
        "?u9",
        "?#",
        "?u8,",
        "[u8",
        "(u8*)",
        "(u8*0)",
        "(u8,u8*3)",
        "(u8*99999999999999999999)",
        "{a}",
        "{a:u8,}",
        "<a:u8}",
    ];
    for words in damaged.into_iter().chain([&*deep, &wide, &colons]) {
        assert_eq!(read::<Chain>(words, &[0]), Err(NO_SHAPE.to_owned()));
    }
    // The level that it names is not there, if the pair is a map's.
    let refusal = read::<BTreeMap<u8, u8>>("[(u8,^2)]", &[0]);
    assert_eq!(refusal, Err(NO_SHAPE.to_owned()));
}

#[test]
fn words_that_stand_for_endless_values_are_refused() {
    let huge = "((()*4000000000)*4000000000)";
    let refusal = read::<[[(); 3]; 3]>(huge, &[]).unwrap_err();
    assert!(refusal.contains("of 4000000000"), "{refusal}");
    let refusal = read::<Marker>("{weight:^1}", &[]).unwrap_err();
    assert!(refusal.contains("`weight` was a struct"), "{refusal}");

    assert_eq!(read::<Vec<Marker>>("[{}]", &[2]), Ok(vec![2, 0, 0]));
    let count = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f];
    for refusal in [
        read::<Vec<Marker>>("[{}]", &count),
        read::<BTreeMap<(), Marker>>("[((),())]", &count),
    ] {
        assert!(refusal.unwrap_err().contains("take no bytes"));
    }
}

#[test]
fn a_type_that_is_spelt_out_further_is_still_the_same() {
    assert_eq!(read::<Chain>("???^2", &[1, 1, 0]), Ok(vec![1, 1, 0]));
}

#[test]
fn bytes_that_are_no_value_of_the_stored_shape_are_refused() {
    #[derive(Serialize, Deserialize)]
    struct Link {
        next: Option<Box<Link>>,
        #[serde(default)]
        weight: u8,
    }
    for (bytes, cause) in [
        (&[1, 1][..], "end too soon"),
        (&[2], "no value"),
        (&[0, 0], "left over"),
        (&vec![1; 1 << 22], "nested too deeply"),
    ] {
        let refusal = read::<Link>("{next:?^2}", bytes).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
