//! The Trace Event Format, as a JSON array. Its readers accept one that has lost its end.

use std::collections::HashMap;
use std::fmt::{self, Write as _};
use std::io::{self, Write};
use std::thread::ThreadId;

use super::EndedZone;
use crate::base::zones::ZoneKind;

/// How each trace starts.
pub(super) const HEAD: &str =
    r#"[{"ph":"M","pid":1,"tid":0,"name":"process_name","args":{"name":"tickwright"}}"#;

pub(super) struct Timeline<S> {
    sink: S,
    tracks: HashMap<ThreadId, usize>,
    line: String,
    bytes_left: u64,
}

impl<S: Write> Timeline<S> {
    pub(super) fn new(mut sink: S, max_bytes: u64) -> io::Result<Self> {
        sink.write_all(HEAD.as_bytes())?;
        Ok(Self {
            sink,
            tracks: HashMap::new(),
            line: String::new(),
            bytes_left: max_bytes.saturating_sub((HEAD.len() + END.len()) as u64),
        })
    }

    /// Returns false if there is no room.
    pub(super) fn add(&mut self, span: &EndedZone, is_overrun: bool) -> io::Result<bool> {
        self.line.clear();
        self.describe(span, is_overrun).map_err(io::Error::other)?;
        let left = self.bytes_left.checked_sub(self.line.len() as u64);
        self.bytes_left = left.unwrap_or(0);
        left.map_or(Ok(false), |_| {
            self.sink.write_all(self.line.as_bytes()).map(|()| true)
        })
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }

    pub(super) fn finish(mut self) -> io::Result<S> {
        self.sink.write_all(END.as_bytes())?;
        self.sink.flush().map(|()| self.sink)
    }

    fn describe(&mut self, span: &EndedZone, is_overrun: bool) -> fmt::Result {
        let (line, new_track) = (&mut self.line, self.tracks.len() + 1);
        let track = *self.tracks.entry(span.thread.id()).or_insert(new_track);
        let place = format_args!(r#""pid":1,"tid":{track}"#);
        if track == new_track {
            let name = Quoted(span.thread.name().unwrap_or("unnamed"));
            write!(
                line,
                ",\n{{\"ph\":\"M\",{place},\"name\":\"thread_name\",\"args\":{{\"name\":{name}}}}}"
            )?;
        }
        let (name, category) = (Quoted(span.zone.name()), category(span.zone.kind()));
        let (start, length) = (
            Micros(span.start_nanos),
            Micros(span.end_nanos - span.start_nanos),
        );
        if is_overrun {
            write!(
                line,
                ",\n{{\"ph\":\"i\",{place},\"name\":\"overrun\",\"s\":\"g\",\"ts\":{start}}}"
            )?;
        }
        write!(
            line,
            ",\n{{\"ph\":\"X\",{place},\"name\":{name},\"cat\":\"{category}\",\"ts\":{start},\"dur\":{length}"
        )?;
        if let Some(tick) = span.zone.tick() {
            write!(line, r#","args":{{"tick":{}}}"#, tick.0)?;
        }
        line.write_char('}')
    }
}

const END: &str = "]\n";

fn category(kind: ZoneKind) -> &'static str {
    match kind {
        ZoneKind::Step => "step",
        ZoneKind::Phase => "phase",
        ZoneKind::Module => "module",
        ZoneKind::Job => "job",
        ZoneKind::Part => "part",
        ZoneKind::Host => "host",
    }
}

/// Nanoseconds, shown as the format's microseconds.
struct Micros(u64);

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// A JSON string. The kernel's default build has no JSON library.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        self.0.chars().try_for_each(|c| match c {
            '"' | '\\' | '\0'..' ' => write!(f, "\\u{:04x}", u32::from(c)),
            _ => f.write_char(c),
        })?;
        f.write_char('"')
    }
}
