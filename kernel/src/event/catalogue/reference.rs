//! The catalogue as Markdown, and a check that a committed page has not fallen behind.

use std::ops::Range;
use std::path::Path;
use std::{env, fs, io};

use super::{Catalogue, Declaration, Field, Form};
use crate::base::sorting::sort_by;

const START: &str = "<!-- generated event reference: start -->";
const END: &str = "<!-- generated event reference: end -->";
const UPDATE_VARIABLE: &str = "TICKWRIGHT_UPDATE_REFERENCE";

impl Catalogue {
    /// A Markdown table of the events, followed by what each audience gets and bridges forward.
    pub fn to_markdown(&self) -> String {
        let mut page = String::from("| event | meaning | fields | audiences | notes |\n");
        page += "|---|---|---|---|---|\n";
        page.extend(self.iter().map(row));

        let mut audiences =
            Vec::from_iter(self.iter().flat_map(|event| event.audiences()).flatten());
        sort_by(&mut audiences, Ord::cmp);
        audiences.dedup();
        let lists = audiences.into_iter().map(|&audience| {
            let heard = self.only(|event| event.is_granted_to(Some(audience)));
            (format!("Scopes of {} hear", code(audience)), heard)
        });
        for (title, events) in lists.chain([
            ("Bridges forward".into(), self.bridged()),
            ("A broker carries".into(), self.brokered()),
        ]) {
            let names = Vec::from_iter(events.iter().map(full_name));
            if !names.is_empty() {
                page += &format!("\n{title} {}.\n", names.join(", "));
            }
        }
        page
    }

    /// For a test: checks that a page holds [`to_markdown`](Self::to_markdown), whatever its line
    /// endings. With `TICKWRIGHT_UPDATE_REFERENCE=1` in the environment, it rewrites the page.
    ///
    /// That is the whole page, or the part between these lines if it has them:
    ///
    /// ```text
    /// <!-- generated event reference: start -->
    /// <!-- generated event reference: end -->
    /// ```
    ///
    /// # Panics
    /// If the page differs, showing the first line that does, or cannot be read or written.
    #[track_caller]
    pub fn assert_reference(&self, page: impl AsRef<Path>) {
        let updates = env::var_os(UPDATE_VARIABLE).is_some_and(|value| value == "1");
        if let Err(cause) = self.check_page(page.as_ref(), updates) {
            let page = page.as_ref().display();
            panic!("{page}: {cause}\nRun with {UPDATE_VARIABLE}=1 to rewrite the reference.");
        }
    }

    fn check_page(&self, path: &Path, updates: bool) -> io::Result<()> {
        let mut page = match fs::read_to_string(path) {
            Err(error) if updates && error.kind() == io::ErrorKind::NotFound => String::new(),
            read => read?.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
        };
        let (place, wanted) = (generated_part(&page)?, self.to_markdown());
        let found = page[place.clone()].trim_start();
        if found.trim_end() == wanted.trim_end() {
            return Ok(());
        }
        if updates {
            let margin = if place.start == 0 { "" } else { "\n" };
            page.replace_range(place, &format!("{margin}{margin}{wanted}{margin}"));
            return crate::base::files::replace(path, page.as_bytes());
        }
        let same = (found.lines().zip(wanted.lines())).take_while(|(a, b)| a == b);
        let (same, before) = (same.count(), page[..place.end - found.len()].matches('\n'));
        let line = before.count() + same + 1;
        let [found, wanted] = [found, &wanted].map(|text| text.lines().nth(same).unwrap_or(""));
        Err(io::Error::other(format!(
            "line {line} differs from the catalogue\n     page: {found}\ncatalogue: {wanted}"
        )))
    }
}

fn generated_part(page: &str) -> io::Result<Range<usize>> {
    match (page.find(START), page.find(END)) {
        (None, None) => Ok(0..page.len()),
        (Some(start), Some(end)) if start < end => Ok(start + START.len()..end),
        _ => Err(io::Error::other(format!("it needs {START} and then {END}"))),
    }
}

fn row(event: &Declaration) -> String {
    let fields = match event.form {
        Form::Raw(raw) => format!("{} bytes", raw.size_bytes),
        Form::Typed(_) => Vec::from_iter(event.fields().iter().map(field)).join("<br>"),
    };
    let audiences = match event.audiences() {
        None => "all".to_owned(),
        Some([]) => "none".to_owned(),
        Some(names) => Vec::from_iter(names.iter().map(|name| code(name))).join(", "),
    };
    let notes = [
        event.is_bridged().then(|| "bridged".to_owned()),
        event.is_brokered().then(|| "brokered".to_owned()),
        event.is_batched().then(|| "batched".to_owned()),
        event.is_internal().then(|| "internal".to_owned()),
        (event.reply).map(|reply| format!("answered by {}", code(reply))),
        event.opcode().map(|opcode| format!("opcode {opcode}")),
    ];
    let notes = Vec::from_iter(notes.into_iter().flatten()).join(", ");
    let (name, meaning) = (full_name(event), prose(event.description()));
    format!("| {name} | {meaning} | {fields} | {audiences} | {notes} |\n")
}

fn full_name(event: &Declaration) -> String {
    code(&match event.member_field {
        Some("0") => format!("{}.<member>", event.name()),
        Some(field) => format!("{}.<{field}>", event.name()),
        None => event.name().to_owned(),
    })
}

fn field(field: &Field) -> String {
    let declared = match field.type_name {
        "" => code(field.name),
        type_name => code(&format!("{}: {type_name}", field.name)),
    };
    format!("{declared} {}", prose(field.description))
        .trim_end()
        .to_owned()
}

fn code(text: &str) -> String {
    format!(
        "`{}`",
        text.replace(['`', '\n', '\r'], " ").replace('|', "\\|")
    )
}

/// A doc comment's code spans stay. Nothing else in it can end the cell, or become HTML or a link.
fn prose(text: &str) -> String {
    let text = text.replace("[`", "`").replace("`]", "`");
    let last = text.matches('`').count();
    let pieces = text
        .split('`')
        .enumerate()
        .map(|(index, piece)| match index % 2 {
            1 if index < last && !piece.is_empty() => code(piece),
            _ => piece.chars().fold(String::new(), |mut escaped, c| {
                escaped.extend("\\|<[&".contains(c).then_some('\\'));
                escaped.push(c);
                escaped
            }),
        });
    pieces.collect()
}
