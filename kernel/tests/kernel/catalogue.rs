//! Declarations, the lists that follow from them, and the reference.

use std::alloc::Layout;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};
use tickwright::events::KernelEvents;
use tickwright::{Catalogue, Declaration, Error, Event, Member, Opcode, RawEventConfig};

use crate::support::*;

/// A door has opened,
/// by `a|b` or <b>by hand</b> | force.
///
/// Not part of the description.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "door.opened", audiences(Game), codec, opcode = 7)]
struct Opened {
    /// Which.
    r#type: Option<[u8; 4]>,
    by: Vec<(String, u32)>,
}

#[derive(Event)]
#[event(name = "door.opened")]
struct Impostor;

fn names(catalogue: &Catalogue) -> Vec<&str> {
    catalogue.iter().map(Declaration::name).collect()
}

#[test]
fn one_declaration_gives_everything() {
    let opened = Declaration::of::<Opened>();
    assert_eq!(
        opened.description(),
        "A door has opened, by `a|b` or <b>by hand</b> | force."
    );
    let fields = opened
        .fields()
        .iter()
        .map(|f| (f.name, f.type_name, f.description));
    assert_eq!(
        Vec::from_iter(fields),
        [
            ("type", "Option<[u8; 4]>", "Which."),
            ("by", "Vec<(String, u32)>", "")
        ]
    );
    assert_eq!(
        (opened.audiences(), opened.opcode()),
        (Some(&["game"][..]), Some(Opcode(7)))
    );
    assert!(!opened.is_bridged() && Declaration::of::<Line>().is_bridged());
}

#[test]
fn a_default_opcode_depends_on_the_name_alone_and_never_changes() {
    assert_eq!(Declaration::of::<Line>().opcode(), Some(Opcode(0xfba5275)));
    assert_eq!(Declaration::of::<Number>().opcode(), None);
}

#[test]
fn the_lists_of_audiences_and_bridges_follow_from_the_declarations() {
    let catalogue = Catalogue::of::<(Opened, Line, Typed, Number)>().unwrap();
    assert_eq!(
        names(&catalogue.granted_to::<Game>()),
        ["chat.line", "chat.typed", "door.opened"]
    );
    assert_eq!(names(&catalogue.granted_to::<Mods>()), ["chat.line"]);
    assert_eq!(names(&catalogue.bridged()), ["chat.line", "chat.typed"]);
}

#[test]
fn a_game_adds_its_events_and_a_mod_extends_them() {
    type GameEvents = (Line, Typed);
    type ModEvents = (GameEvents, Opened);
    let mut kernel = kernel::<()>();
    let own = kernel.catalogue().iter().count();
    kernel.register::<GameEvents>().unwrap();
    assert!(kernel.catalogue().get("door.opened").is_err());
    kernel.register::<ModEvents>().unwrap();
    assert_eq!(
        kernel.catalogue().get(Opcode(7)).unwrap().name(),
        "door.opened"
    );
    assert_eq!(kernel.catalogue().iter().count(), own + 3);
}

#[test]
fn two_events_with_one_name_are_an_error_that_names_both_and_adds_nothing() {
    let mut kernel = kernel::<()>();
    kernel.register::<Opened>().unwrap();
    let message = kernel
        .register::<(Line, Impostor)>()
        .unwrap_err()
        .to_string();
    assert!(
        ["door.opened", "::Opened", "::Impostor"]
            .iter()
            .all(|part| message.contains(part))
    );
    assert!(kernel.catalogue().get("chat.line").is_err());
    assert!(kernel.catalogue().get(Opcode(0xfba5275)).is_err());
    assert!(
        kernel
            .register_raw(RawEventConfig::new("host.ready", Layout::new::<u8>()))
            .is_err()
    );
}

#[test]
fn an_opcode_or_a_familys_member_cannot_be_taken_twice() {
    #[derive(Event, Clone, Serialize, Deserialize)]
    #[event(name = "door.closed", codec, opcode = 7)]
    struct Closed;
    #[derive(Event)]
    #[event(name = "door")]
    struct Doors(#[event(member)] Member);

    let message = Catalogue::of::<(Opened, Closed)>().unwrap_err().to_string();
    assert!(message.starts_with("door.opened and door.closed both have the opcode 7"));
    for clash in [
        Catalogue::of::<(Doors, Opened)>(),
        Catalogue::of::<(Opened, Doors)>(),
    ] {
        assert!(matches!(clash, Err(Error::NameTaken { name, .. }) if name == "door.opened"));
    }
}

#[test]
fn a_description_stays_text_in_the_reference() {
    let page = Catalogue::of::<Opened>().unwrap().to_markdown();
    let row = "| `door.opened` | A door has opened, by `a\\|b` or \\<b>by hand\\</b> \\| force. | \
        `type: Option<[u8; 4]>` Which.<br>`by: Vec<(String, u32)>` | `game` | opcode 7 |";
    assert_eq!(page.lines().nth(2), Some(row));
    assert!(page.ends_with("Scopes of `game` hear `door.opened`.\n"));
}

#[test]
fn the_helper_fails_when_a_page_differs_and_says_where() {
    if std::env::var_os("TICKWRIGHT_UPDATE_REFERENCE").is_some() {
        return;
    }
    let (folder, catalogue) = (
        tempfile::tempdir().unwrap(),
        Catalogue::of::<Line>().unwrap(),
    );
    let check = |page: String| {
        let path = folder.path().join("page.md");
        fs::write(&path, page).unwrap();
        let checked = catch_unwind(AssertUnwindSafe(|| catalogue.assert_reference(&path)));
        checked
            .err()
            .map(|panic| *panic.downcast::<String>().unwrap())
    };
    let (marker, reference) = ("<!-- generated event reference:", catalogue.to_markdown());
    let page = format!("# Events\n{marker} start -->\n\n{reference}\n{marker} end -->\nThe end\n");
    assert_eq!(check(reference.clone()), None);
    assert_eq!(
        check(format!("\u{feff}{}", page.replace('\n', "\r\n"))),
        None
    );
    assert!(
        check(page.replace("was said", "was sung"))
            .unwrap()
            .contains("line 6 differs")
    );
    assert!(
        check(page.replace("end -->", ""))
            .unwrap()
            .contains("it needs")
    );
    assert!(check(reference + "| more |").is_some());
}

#[test]
fn the_committed_reference_of_the_kernels_events_is_current() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/events.md");
    Catalogue::of::<KernelEvents>()
        .unwrap()
        .assert_reference(page);
}
