//! Parsing the words of a stored shape, which nothing vouches for.

use super::outline::{Form, Member, NodeId, Outline};
use crate::base::codec::probe::MAX_PARTS;

const MAX_DEPTH: usize = 128;

const WORDS: [&str; 16] = [
    "()", "bool", "char", "str", "f32", "f64", "u8", "u16", "u32", "u64", "u128", "i8", "i16",
    "i32", "i64", "i128",
];

/// `None` for words that no type has.
pub(super) fn parse(words: &str) -> Option<Outline> {
    let mut parser = Parser {
        rest: words,
        outline: Outline {
            nodes: Vec::new(),
            ask: None,
        },
    };
    parser.part(None, 0)?;
    parser.rest.is_empty().then_some(parser.outline)
}

/// The word that `text` starts with, if that is all of a part.
fn word_at(text: &str) -> Option<&'static str> {
    let ends_a_part =
        |rest: &str| rest.is_empty() || rest.starts_with([',', '*', ')', ']', '}', '>']);
    (WORDS.into_iter()).find(|word| text.strip_prefix(word).is_some_and(ends_a_part))
}

struct Parser<'a> {
    rest: &'a str,
    outline: Outline,
}

impl Parser<'_> {
    fn part(&mut self, parent: Option<NodeId>, depth: usize) -> Option<NodeId> {
        if depth > MAX_DEPTH || self.outline.nodes.len() > 2 * MAX_PARTS {
            return None;
        }
        let node = self.outline.add_node(parent);
        self.outline.nodes[node].form = if let Some(word) = word_at(self.rest) {
            self.rest = &self.rest[word.len()..];
            Form::Word(word)
        } else if self.skip('^') {
            Form::Again(
                self.number()
                    .filter(|levels| (1..=depth).contains(levels))?,
            )
        } else if self.skip('?') {
            Form::Option(self.part(Some(node), depth + 1)?)
        } else if self.skip('[') {
            let element = self.part(Some(node), depth + 1)?;
            self.skip(']').then_some(Form::List(element))?
        } else if self.skip('(') {
            self.tuple(node, depth)?
        } else if self.skip('{') {
            Form::Struct(self.members(node, depth, '}')?)
        } else if self.skip('<') {
            Form::Enum(self.members(node, depth, '>')?)
        } else {
            return None;
        };
        Some(node)
    }

    fn tuple(&mut self, node: NodeId, depth: usize) -> Option<Form> {
        let mut parts = vec![self.part(Some(node), depth + 1)?];
        while self.skip(',') {
            parts.push(self.part(Some(node), depth + 1)?);
        }
        let len = match parts.len() == 1 && self.skip('*') {
            true => self.number().filter(|&len| len > 2)?,
            false => parts.len(),
        };
        self.skip(')').then_some(Form::Tuple { parts, len })
    }

    fn members(&mut self, node: NodeId, depth: usize, closing: char) -> Option<Vec<Member>> {
        let mut members = Vec::new();
        while !self.skip(closing) {
            if !members.is_empty() && !self.skip(',') {
                return None;
            }
            members.push(Member {
                label: self.label()?,
                key: "",
                node: self.part(Some(node), depth + 1)?,
            });
        }
        Some(members)
    }

    /// A name may have colons of its own, so it ends at the first that a shape follows.
    fn label(&mut self) -> Option<Box<str>> {
        let (colon, _) = self.rest.match_indices(':').find(|&(colon, _)| {
            let after = &self.rest[colon + 1..];
            after.starts_with(['^', '?', '[', '(', '{', '<']) || word_at(after).is_some()
        })?;
        let label = self.rest[..colon].into();
        self.rest = &self.rest[colon + 1..];
        Some(label)
    }

    fn number(&mut self) -> Option<usize> {
        let len = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.rest.split_at(len);
        self.rest = rest;
        digits.parse().ok()
    }

    /// Returns whether that came next.
    fn skip(&mut self, sign: char) -> bool {
        let rest = self.rest.strip_prefix(sign);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }
}
