//! Publishing by name or opcode, from JSON or bytes.

use std::alloc::Layout;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::net::Ipv4Addr;

use proptest::collection::vec;
use proptest::prelude::*;
use serde::{Deserialize, Serialize};
use tickwright::events::KernelEvents;
use tickwright::{AnyEvent, Catalogue, Decoded, Error, Event, Member, Opcode, RawEventConfig};

use crate::support::*;

#[derive(Event, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[event(name = "combat.hurt", codec, opcode = 1)]
struct Hurt {
    damage: u8,
    is_critical: bool,
    from: Place,
    note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Place {
    x: f32,
}

#[derive(Event, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[event(name = "key.pressed", codec)]
struct Pressed {
    #[event(member)]
    key: Member,
    times: u32,
}

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "test.tree", codec)]
struct Tree(Vec<Tree>);

const HURT: Hurt = Hurt {
    damage: 9,
    is_critical: true,
    from: Place { x: 1.5 },
    note: None,
};

fn catalogue() -> Catalogue {
    Catalogue::of::<(Hurt, Pressed, Tree, Line, Number, KernelEvents)>().unwrap()
}

#[track_caller]
fn flaw(decoded: Result<Decoded, Error>) -> (String, String) {
    match decoded {
        Err(Error::BadPayload { field, cause, .. }) => (field.unwrap_or_default(), cause),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_name_or_an_opcode_with_json_or_bytes_reaches_the_typed_listeners() {
    let (mut kernel, catalogue) = (kernel::<Vec<Hurt>>(), catalogue());
    kernel.on(|cx, hurt: &Hurt| cx.world.push(hurt.clone()));
    let (mut bytes, json) = (Vec::new(), AnyEvent::of(&HURT).to_json().unwrap());
    AnyEvent::of(&HURT).encode(&mut bytes).unwrap();
    assert_eq!(bytes, [9, 1, 0, 0, 0xc0, 0x3f, 0]);

    let (mut lane, mut heard) = (kernel.lane("console").unwrap(), Vec::new());
    kernel
        .publish(catalogue.decode_json("combat.hurt", &json).unwrap())
        .unwrap();
    kernel
        .publish(catalogue.decode_bytes("combat.hurt", &bytes).unwrap())
        .unwrap();
    lane.push(catalogue.decode_json(Opcode(1), &json).unwrap())
        .unwrap();
    lane.push(catalogue.decode_bytes(Opcode(1), &bytes).unwrap())
        .unwrap();
    assert_eq!(step(&mut kernel, &mut heard).counts.events, 4);
    assert_eq!(heard, [HURT; 4]);
}

#[test]
fn a_batched_event_by_name_keeps_its_place_in_the_slice() {
    let mut kernel = kernel::<Words>();
    kernel.on_batch(|cx, typed: &[Typed]| cx.world.push(format!("{typed:?}")));
    kernel.publish(Typed(1)).unwrap();
    kernel
        .publish(kernel.catalogue().decode_json("chat.typed", "2").unwrap())
        .unwrap();
    kernel.publish(Typed(3)).unwrap();
    assert_eq!(said(&mut kernel), "[Typed(1), Typed(2), Typed(3)]");
}

#[test]
fn an_unknown_name_suggests_the_nearest() {
    for (typed, meant) in [
        ("combat.hrut", "combat.hurt"),
        ("Combat.Hurt", "combat.hurt"),
        ("hurt", "combat.hurt"),
        ("key.presed.space", "key.pressed"),
        ("key.pressed.", "key.pressed"),
    ] {
        let message = catalogue().decode_json(typed, "").unwrap_err().to_string();
        assert_eq!(
            message,
            format!("there is no event {typed:?}; did you mean {meant:?}?")
        );
    }
    let message = catalogue()
        .decode_bytes(&"\x1b.".repeat(1 << 16), &[])
        .unwrap_err()
        .to_string();
    assert!(message.len() < 1000 && !message.contains('\x1b'));
    assert!(matches!(
        catalogue().decode_bytes(Opcode(2), &[]),
        Err(Error::UnknownOpcode { .. })
    ));
    assert!(matches!(
        catalogue().decode_json("test.number", "1"),
        Err(Error::NoCodec { .. })
    ));
}

#[test]
fn bad_json_names_the_field() {
    let good = r#"{"damage": 9, "is_critical": true, "from": {"x": 1.5}}"#;
    for (old, new, field, cause) in [
        ("9", "256", "damage", "expected u8"),
        ("9", "\"nine\"", "damage", "expected u8"),
        ("damage", "damge", "damge", "no such field"),
        ("}}", r#"}, "noet": "hi"}"#, "noet", "no such field"),
        (r#""is_critical": true,"#, "", "is_critical", "missing"),
        ("}}", r#"}, "damage": 1}"#, "damage", "twice"),
        ("1.5", "null", "from.x", "expected f32"),
        ("1.5", "1e39", "from.x", "too large"),
        (r#""x": 1.5"#, "", "from.x", "missing"),
        ("}}", "}} 1", "", "not JSON"),
    ] {
        let found = flaw(catalogue().decode_json("combat.hurt", &good.replace(old, new)));
        assert!(
            found.0 == field && found.1.contains(cause),
            "{new}: {found:?}"
        );
    }
}

#[derive(Event, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[event(name = "test.every_form", codec)]
struct EveryForm {
    numbers: (i8, i16, i32, i64, i128, u16, u64, u128, f64),
    letter: char,
    address: Ipv4Addr,
    bytes: CString,
    by_number: BTreeMap<i16, Option<Place>>,
    by_variant: BTreeMap<Order, ()>,
    orders: Vec<Order>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Order {
    Wait,
    Say(String),
    Go(u8, u8),
    Guard { post: u8 },
}

#[test]
fn json_holds_every_form_that_serde_has_and_names_a_flaw_in_each() {
    let event = EveryForm {
        numbers: (-1, -2, -3, i64::MIN, i128::MIN, 6, u64::MAX, u128::MAX, 0.5),
        letter: 'ß',
        address: Ipv4Addr::LOCALHOST,
        bytes: c"ab".into(),
        by_number: [(-7, Some(Place { x: 1.5 })), (8, None)].into(),
        by_variant: [(Order::Wait, ())].into(),
        orders: vec![
            Order::Wait,
            Order::Say("plain".into()),
            Order::Say("\"escaped\"".into()),
            Order::Go(40, 41),
            Order::Guard { post: 42 },
        ],
    };
    let catalogue = Catalogue::of::<EveryForm>().unwrap();
    let good = AnyEvent::of(&event).to_json().unwrap();
    let read = |json: &str| catalogue.decode_json(EveryForm::NAME, json);
    assert_eq!(read(&good).unwrap().event().get(), Some(&event));
    for (old, new, field, cause) in [
        ("ß", "ab", "letter", "expected a character"),
        ("127.0.0.1", "here", "address", "IPv4"),
        ("1.5", "true", "by_number.-7.x", "expected f32"),
        ("1.5", "1e39", "by_number.-7.x", "too large"),
        (",41", "", "orders[3].Go", "invalid length 1"),
        (":42", ":-42", "orders[4].Guard.post", "expected u8"),
        (":42", r#":42,"at":0"#, "orders.4.at", "no such field"),
        ("Guard", "Flee", "orders[4]", "unknown variant `Flee`"),
    ] {
        let found = flaw(read(&good.replace(old, new)));
        assert!(
            found.0 == field && found.1.contains(cause) && !found.1.contains("line"),
            "{new}: {found:?}"
        );
    }
}

#[test]
fn json_as_deep_as_it_may_be_is_read_on_an_ordinary_stack() {
    let json = "[".repeat(127) + &"]".repeat(127);
    let tree = catalogue().decode_json("test.tree", &json).unwrap();
    assert_eq!(tree.event().to_json().unwrap(), json);
}

#[test]
fn bad_bytes_name_the_field() {
    for (bytes, field, cause) in [
        (&[][..], "damage", "end too soon"),
        (&[9, 2], "is_critical", "no value"),
        (&[9, 1, 0, 0], "from.0", "end too soon"),
        (&[9, 1, 0, 0, 0, 0, 1, 1, 0xff], "note", "no value"),
        (&[9, 1, 0, 0, 0, 0, 0, 0], "", "left over"),
    ] {
        let found = flaw(catalogue().decode_bytes(Opcode(1), bytes));
        assert!(
            found.0 == field && found.1.contains(cause),
            "{bytes:?}: {found:?}"
        );
    }
}

#[test]
fn a_payload_that_is_too_large_or_too_deep_is_refused() {
    let (catalogue, huge) = (catalogue(), "x".repeat((1 << 20) + 1));
    assert!(
        flaw(catalogue.decode_json("chat.line", &huge))
            .1
            .contains("limit")
    );
    assert!(
        flaw(catalogue.decode_bytes("chat.line", huge.as_bytes()))
            .1
            .contains("limit")
    );
    let mut bytes = vec![1];
    assert!(AnyEvent::of(&Line(huge)).encode(&mut bytes).is_err() && bytes == [1]);
    assert!(
        flaw(catalogue.decode_bytes("test.tree", &[1; 500_000]))
            .1
            .contains("too deeply")
    );
    assert!(
        flaw(catalogue.decode_json("test.tree", &"[".repeat(500_000)))
            .1
            .contains("recursion")
    );
}

#[test]
fn a_members_name_fills_in_its_field_and_must_agree_with_it() {
    let catalogue = catalogue();
    for (name, json) in [
        ("key.pressed.pad.a", r#" {"times": 2} "#),
        ("key.pressed.pad.a", r#"{"key": "pad.a", "times": 2}"#),
        ("key.pressed", r#"{"key": "pad.a", "times": 2}"#),
    ] {
        let decoded = catalogue.decode_json(name, json).unwrap();
        assert_eq!(decoded.event().to_string(), "key.pressed.pad.a");
        assert_eq!(decoded.event().get::<Pressed>().unwrap().times, 2);
    }
    assert_eq!(
        flaw(catalogue.decode_json("key.pressed.a", r#"{"key": "b", "times": 2}"#)).0,
        "key"
    );
    assert_eq!(
        flaw(catalogue.decode_bytes("key.pressed.a", b"\x01b\x02")).0,
        "key"
    );
    assert_eq!(flaw(catalogue.decode_json("key.pressed.a", "")).0, "times");
}

#[test]
fn an_event_without_fields_needs_no_payload() {
    for json in ["", " ", "{}", "null"] {
        assert!(catalogue().decode_json("host.quit_requested", json).is_ok());
    }
    flaw(catalogue().decode_json("host.quit_requested", r#"{"now": true}"#));
}

#[test]
fn a_run_time_type_takes_bytes_of_its_size() {
    let mut kernel = kernel::<Vec<u8>>();
    let raw = kernel
        .register_raw(RawEventConfig::new("c.pair", Layout::new::<[u8; 2]>()))
        .unwrap();
    kernel
        .on_raw(raw, |cx, bytes| cx.world.extend(bytes))
        .unwrap();
    assert_eq!(
        flaw(kernel.catalogue().decode_bytes("c.pair", &[1])).1,
        "it has 1 bytes, not 2"
    );
    kernel
        .publish(kernel.catalogue().decode_bytes("c.pair", &[1, 2]).unwrap())
        .unwrap();
    let mut heard = Vec::new();
    step(&mut kernel, &mut heard);
    assert_eq!(heard, [1, 2]);
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_bytes_are_refused_or_give_an_event_that_encodes_to_the_same_again(
        bytes in vec(0_u8..4, 0..12),
        nth in 0_usize..24,
    ) {
        let catalogue = catalogue();
        let name = catalogue.iter().nth(nth).unwrap().name();
        if let Ok(decoded) = catalogue.decode_bytes(name, &bytes) {
            let mut again = Vec::new();
            decoded.event().encode(&mut again).unwrap();
            prop_assert_eq!(again, bytes);
        }
    }
}
