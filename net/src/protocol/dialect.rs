//! How one peer's schema maps onto this side's. One of the two may have more ghosts, parts, RPCs or fields of RPCs than
//! the other. Each side writes by its own schema and leaves out what the peer lacks, so what is encoded once still
//! serves all peers. The receiver translates.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::protocol::ghosts::{Class, PeersClass};
use crate::protocol::rpc::RpcKind;

const MAX_DIFFERENCES: usize = 16;
const MAX_QUOTED_CHARS: usize = 400;

pub(crate) struct Dialect {
    /// The peer's schema, and its hash.
    pub(crate) text: String,
    pub(crate) hash: u64,
    /// By the peer's numbers. `None` for one that this build lacks.
    pub(crate) classes: Arc<[Option<PeersClass>]>,
    pub(crate) kinds: Vec<Option<RpcKind>>,
    /// By this build's numbers: the parts that the peer has, unless it lacks the class, and whether it has the RPC.
    pub(crate) known_parts: Arc<[Option<u32>]>,
    pub(crate) has_kind: Vec<bool>,
}

/// A schema's text, taken apart. Both maps are in the order of the numbers.
#[derive(Default)]
struct Lines<'a> {
    /// Each with its direction and its parts.
    ghosts: BTreeMap<&'a str, (&'a str, Vec<&'a str>)>,
    rpcs: BTreeMap<&'a str, &'a str>,
}

impl<'a> Lines<'a> {
    fn of(text: &'a str) -> Option<Self> {
        let mut lines = Self::default();
        for line in text.split_terminator('\n') {
            let (subject, form) = line.split_once(" = ")?;
            match subject.split_once(' ')? {
                ("ghost", name) => _ = lines.ghosts.insert(name, (form, Vec::new())),
                ("part", name) => lines
                    .ghosts
                    .get_mut(name)
                    .filter(|it| it.1.len() < 32)?
                    .1
                    .push(form),
                ("rpc", name) => _ = lines.rpcs.insert(name, form),
                _ => return None,
            }
        }
        Some(lines)
    }
}

/// What one side has and the other lacks is no obstacle, unless it is so both ways.
struct Differences {
    /// This side and the peer.
    names: [&'static str; 2],
    only_at: [Vec<String>; 2],
    conflicts: Vec<String>,
}

/// A peer's text stays text.
fn quoted(text: &str) -> String {
    String::from_iter(
        text.chars()
            .take(MAX_QUOTED_CHARS)
            .flat_map(char::escape_debug),
    )
}

impl Differences {
    const OWN: usize = 0;
    const PEERS: usize = 1;

    fn add(&mut self, side: usize, what: &str) {
        let words = format!("only the {} has {}", self.names[side], quoted(what));
        self.only_at[side].push(words);
    }

    fn add_conflict(&mut self, subject: &str, own: &str, peers: &str) {
        let [this_side, peer] = self.names;
        let [subject, own, peers] = [subject, own, peers].map(quoted);
        (self.conflicts).push(format!(
            "{subject} is `{peers}` on the {peer}, but `{own}` on the {this_side}"
        ));
    }

    fn into_result(self) -> Result<(), String> {
        if self.conflicts.is_empty() && self.only_at.iter().any(Vec::is_empty) {
            return Ok(());
        }
        let [own, peers] = self
            .only_at
            .map(|words| words.into_iter().take(MAX_DIFFERENCES / 2));
        let all = self.conflicts.into_iter().chain(peers).chain(own);
        Err(Vec::from_iter(all.take(MAX_DIFFERENCES)).join("; "))
    }
}

impl Dialect {
    /// `text` is the peer's, and is not trusted. The error says what keeps the two apart.
    pub(crate) fn of(
        text: &str,
        (classes, kinds): (&[Class], &[RpcKind]),
        is_server: bool,
    ) -> Result<Self, String> {
        let lines = Lines::of(text).ok_or("the peer's schema cannot be read")?;
        let mut differences = Differences {
            names: if is_server {
                ["server", "client"]
            } else {
                ["client", "server"]
            },
            only_at: Default::default(),
            conflicts: Vec::new(),
        };
        let (peers_classes, known_parts) = match_classes(&lines, classes, &mut differences);
        let (peers_kinds, has_kind) = match_kinds(&lines, kinds, is_server, &mut differences);
        differences.into_result().map(|()| Self {
            text: text.to_owned(),
            hash: xxhash_rust::xxh3::xxh3_64(text.as_bytes()),
            classes: peers_classes,
            kinds: peers_kinds,
            known_parts: known_parts.into(),
            has_kind,
        })
    }
}

fn match_classes(
    lines: &Lines<'_>,
    classes: &[Class],
    differences: &mut Differences,
) -> (Arc<[Option<PeersClass>]>, Vec<Option<u32>>) {
    let mut known_parts = vec![None; classes.len()];
    let peers_classes = lines.ghosts.iter().map(|(name, (direction, forms))| {
        let Ok(number) = classes.binary_search_by_key(name, |class| class.name) else {
            differences.add(Differences::PEERS, &format!("ghost {name}"));
            return None;
        };
        let (class, own_direction) = (&classes[number], format!("{:?}", classes[number].direction));
        if own_direction != *direction {
            differences.add_conflict(&format!("ghost {name}"), &own_direction, direction);
        }
        let (peers_class, known) = PeersClass::of(number as u16, class, forms);
        for part in (0..forms.len()).filter(|part| peers_class.common >> part & 1 == 0) {
            differences.add(
                Differences::PEERS,
                &format!("`{}` in ghost {name}", forms[part]),
            );
        }
        for part in (0..class.parts.len()).filter(|part| known >> part & 1 == 0) {
            differences.add(
                Differences::OWN,
                &format!("`{}` in ghost {name}", class.form_of(part)),
            );
        }
        known_parts[number] = Some(known);
        Some(peers_class)
    });
    let peers_classes = peers_classes.collect();
    for (class, _) in classes
        .iter()
        .zip(&known_parts)
        .filter(|(_, known)| known.is_none())
    {
        differences.add(Differences::OWN, &format!("ghost {}", class.name));
    }
    (peers_classes, known_parts)
}

fn match_kinds(
    lines: &Lines<'_>,
    kinds: &[RpcKind],
    is_server: bool,
    differences: &mut Differences,
) -> (Vec<Option<RpcKind>>, Vec<bool>) {
    let peers_kinds = lines.rpcs.iter().map(|(name, form)| {
        let Ok(number) = kinds.binary_search_by(|kind| kind.name().cmp(name)) else {
            differences.add(Differences::PEERS, &format!("rpc {name}"));
            return None;
        };
        let kind = kinds[number].as_sent_by(form, is_server);
        if kind.is_none() {
            differences.add_conflict(&format!("rpc {name}"), &kinds[number].line(), form);
        }
        kind
    });
    let peers_kinds = peers_kinds.collect();
    let has_kind = Vec::from_iter(
        kinds
            .iter()
            .map(|kind| lines.rpcs.contains_key(kind.name())),
    );
    for (kind, _) in kinds.iter().zip(&has_kind).filter(|(_, has)| !**has) {
        differences.add(Differences::OWN, &format!("rpc {}", kind.name()));
    }
    (peers_kinds, has_kind)
}
