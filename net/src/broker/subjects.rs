//! From an event's name to its subject, and back.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tickwright::{AnyEvent, Declaration};

/// A member may be a player's text, which must not become a wildcard, a further word or another command.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
const EMPTY_MEMBER: &str = "%";
/// A broker ends the connection at a line of 4 KiB.
pub(super) const MAX_SUBJECT_BYTES: usize = 1024;

pub(super) fn is_prefix(text: &str) -> bool {
    let is_word =
        |word: &str| !word.is_empty() && utf8_percent_encode(word, ESCAPED).to_string() == word;
    text.len() <= 128 && text.split('.').all(is_word)
}

pub(super) fn subject_of(prefix: &str, event: AnyEvent<'_>) -> String {
    let name = event.declaration().name();
    match event.member().map(|member| member.as_str()) {
        None => format!("{prefix}.{name}"),
        Some("") => format!("{prefix}.{name}.{EMPTY_MEMBER}"),
        Some(member) => format!("{prefix}.{name}.{}", utf8_percent_encode(member, ESCAPED)),
    }
}

/// What to subscribe to.
pub(super) fn pattern_of(prefix: &str, event: &Declaration) -> String {
    format!(
        "{prefix}.{}{}",
        event.name(),
        if event.is_family() { ".>" } else { "" }
    )
}

/// The event's name, with its member.
pub(super) fn name_in(prefix: &str, subject: &str) -> Option<String> {
    let name = subject.strip_prefix(prefix)?.strip_prefix('.')?;
    let name = name
        .strip_suffix(EMPTY_MEMBER)
        .and_then(|name| name.strip_suffix('.'))
        .unwrap_or(name);
    Some(percent_decode_str(name).decode_utf8().ok()?.into_owned())
}

#[test]
fn a_members_text_stays_one_word_of_its_subject() {
    use tickwright::{Event, Member};

    #[derive(Event)]
    #[event(name = "room.said")]
    struct Said(#[event(member)] Member);

    for (member, word) in [
        ("red-1", "red-1"),
        ("a.b *>", "a%2Eb%20%2A%3E"),
        ("\r\nPUB é%", "%0D%0APUB%20%C3%A9%25"),
    ] {
        let subject = subject_of("eu.game", AnyEvent::of(&Said(member.into())));
        assert_eq!(subject, format!("eu.game.room.said.{word}"));
        assert_eq!(
            name_in("eu.game", &subject).unwrap(),
            format!("room.said.{member}")
        );
    }
    assert_eq!(
        name_in("game", &subject_of("game", AnyEvent::of(&Said("".into())))).unwrap(),
        "room.said"
    );
    assert!(is_prefix("eu-1.game") && !["", "a..b", "a b", "a.*", ">"].into_iter().any(is_prefix));
}
