//! A shape as numbered parts, which know what they lie in.

use crate::base::codec::any_deserializer::TypeName;
use crate::base::codec::probe::{Ask, TypeNames, find_shape_and_names};
use crate::base::codec::shape::{COLUMN_NAME, OR, Shape};
use crate::base::names::quotable;

/// A part's place in its outline.
pub(super) type NodeId = usize;

pub(super) const ROOT: NodeId = 0;

pub(super) enum Form {
    Word(&'static str),
    /// The same type as so many levels up.
    Again(usize),
    Option(NodeId),
    /// A map too, whose elements are pairs.
    List(NodeId),
    /// The parts repeat until there are `len` of them.
    Tuple {
        parts: Vec<NodeId>,
        len: usize,
    },
    Struct(Vec<Member>),
    Enum(Vec<Member>),
}

/// A field or a variant.
pub(super) struct Member {
    /// Its name and its aliases, as files hold them.
    pub(super) label: Box<str>,
    /// One name that its type answers to. It is empty in an outline that was parsed.
    pub(super) key: &'static str,
    pub(super) node: NodeId,
}

pub(super) struct Node {
    pub(super) form: Form,
    pub(super) parent: Option<NodeId>,
    /// It is the pair of a map's key and value, which is no type and so no level for [`Form::Again`].
    pub(super) is_a_map_entry: bool,
    /// The probe's step from the part that it lies in.
    probe_index: usize,
    /// What serde calls the types that lie here, from the outermost newtype in.
    pub(super) type_names: Vec<&'static str>,
    pub(super) newtypes: Vec<TypeName>,
}

pub(in crate::base::codec) struct Outline {
    pub(super) nodes: Vec<Node>,
    /// `None` for one that was parsed from stored words, which do not say what is a map.
    pub(super) ask: Option<Ask>,
}

impl Outline {
    /// That of a type.
    pub(in crate::base::codec) fn of(ask: Ask) -> Self {
        let (shape, mut names) = find_shape_and_names(ask);
        let mut outline = Self {
            nodes: Vec::new(),
            ask: Some(ask),
        };
        outline.add_shape(&shape, None, &mut Vec::new(), &mut names);
        outline
    }

    /// Adds a part, whose form follows once its own parts are known.
    pub(super) fn add_node(&mut self, parent: Option<NodeId>) -> NodeId {
        self.nodes.push(Node {
            form: Form::Word("()"),
            parent,
            is_a_map_entry: false,
            probe_index: 0,
            type_names: Vec::new(),
            newtypes: Vec::new(),
        });
        self.nodes.len() - 1
    }

    fn add_shape(
        &mut self,
        shape: &Shape,
        parent: Option<NodeId>,
        path: &mut Vec<usize>,
        names: &mut TypeNames,
    ) -> NodeId {
        let node = self.add_node(parent);
        self.nodes[node].probe_index = path.last().copied().unwrap_or_default();
        let own_names = names.remove(path).unwrap_or_default();
        self.nodes[node].type_names = own_names.types;
        self.nodes[node].newtypes = own_names.newtypes;
        let holder = match shape {
            Shape::Map(_) => self.add_node(Some(node)),
            _ => node,
        };
        let mut add = |index: usize, part: &Shape| {
            path.push(index);
            let added = self.add_shape(part, Some(holder), path, names);
            path.pop();
            added
        };
        let tuple = |parts: Vec<NodeId>| Form::Tuple {
            len: parts.len(),
            parts,
        };
        self.nodes[node].form = match shape {
            // Its words and its bytes are those of a list.
            Shape::Word("[u8]") => Form::List(add(0, &Shape::Word("u8"))),
            Shape::Word(word) => Form::Word(word),
            Shape::Again(levels) => Form::Again(*levels),
            Shape::Option(part) => Form::Option(add(0, part)),
            Shape::List(part) => Form::List(add(0, part)),
            Shape::Map(parts) => {
                let pair = tuple(vec![add(0, &parts[0]), add(1, &parts[1])]);
                self.nodes[holder].form = pair;
                self.nodes[holder].is_a_map_entry = true;
                Form::List(holder)
            }
            Shape::Tuple(parts) if parts.is_empty() => Form::Word("()"),
            Shape::Tuple(parts) => tuple(Vec::from_iter(
                (parts.iter().enumerate()).map(|(index, part)| add(index, part)),
            )),
            // Its parts may be different newtypes.
            Shape::Array(part, len) => tuple(Vec::from_iter((0..*len).map(|nth| add(nth, part)))),
            Shape::Struct(members) | Shape::Enum(members) => {
                let mut names_before = 0;
                let members = Vec::from_iter(members.all.iter().map(|(names, part)| {
                    let node = add(names_before, part);
                    names_before += names.len();
                    Member {
                        label: names.join(OR).into(),
                        key: names[0],
                        node,
                    }
                }));
                match shape {
                    Shape::Struct(_) => Form::Struct(members),
                    _ => Form::Enum(members),
                }
            }
        };
        node
    }

    /// A part, and then those that it lies in.
    pub(super) fn lineage(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| self.nodes[node].parent)
    }

    /// The part that spells out this one's form. `None` if it refers to one that is not there.
    pub(super) fn resolve(
        &self,
        node: NodeId,
        is_a_map_entry: impl Fn(NodeId) -> bool,
    ) -> Option<NodeId> {
        match self.nodes[node].form {
            Form::Again(levels) => (self.lineage(node))
                .filter(|&above| !is_a_map_entry(above))
                .nth(levels),
            _ => Some(node),
        }
    }

    /// The same in the outline of a type, which knows its maps.
    pub(super) fn resolved(&self, node: NodeId) -> NodeId {
        (self.resolve(node, |above| self.nodes[above].is_a_map_entry))
            .expect("a type contains only itself or what it lies in")
    }

    /// How the probe gets to a part.
    pub(super) fn probe_path(&self, node: NodeId) -> Vec<usize> {
        let nodes = self.lineage(node).map(|node| &self.nodes[node]);
        let steps = nodes.filter(|node| node.parent.is_some() && !node.is_a_map_entry);
        let mut path = Vec::from_iter(steps.map(|node| node.probe_index));
        path.reverse();
        path
    }

    /// What a message calls a part, or a member of it: ``the field `items[].count` ``, or `it` for the whole.
    pub(super) fn name_of(&self, node: NodeId, member: Option<&str>) -> String {
        let (mut lineage, mut path) = (Vec::from_iter(self.lineage(node)), String::new());
        lineage.reverse();
        // The host does not see the four levels in which a column keeps a value.
        if self.nodes[ROOT].type_names.contains(&COLUMN_NAME) && lineage.len() > 4 {
            lineage.drain(..4);
            path.push_str("[]");
        }
        for (&above, &part) in lineage.iter().zip(&lineage[1..]) {
            let index = self.nodes[part].probe_index;
            path += &match &self.nodes[above].form {
                Form::List(_) => "[]".to_owned(),
                Form::Tuple { .. } if self.nodes[above].is_a_map_entry => {
                    [".key", ""][index].to_owned()
                }
                Form::Tuple { .. } => format!("[{index}]"),
                Form::Struct(members) | Form::Enum(members) => (members.iter())
                    .find(|member| member.node == part)
                    .map_or_else(String::new, |member| format!(".{}", member.label)),
                Form::Word(_) | Form::Again(_) | Form::Option(_) => String::new(),
            };
        }
        path.extend(member.map(|label| format!(".{}", quotable(label))));
        let noun = match self.nodes[node].form {
            Form::Enum(_) if member.is_some() => "variant",
            _ => "field",
        };
        match path.strip_prefix('.').unwrap_or(&path) {
            "" => "it".to_owned(),
            path => format!("the {noun} `{path}`"),
        }
    }

    /// Says that a part cannot be read, and for which type a migration would help.
    pub(super) fn refusal(&self, node: NodeId, member: Option<&str>, cause: &str) -> String {
        let names = (self.lineage(node)).flat_map(|node| self.nodes[node].type_names.iter().rev());
        let name = { names }.find(|&&name| name != COLUMN_NAME);
        let name = name.map_or_else(|| "of that name".to_owned(), |name| format!("for {name:?}"));
        format!(
            "{} {cause}, and no migration leads there: give `add_migration` one {name}",
            self.name_of(node, member)
        )
    }
}

impl Form {
    /// What it is, without its parts.
    pub(super) fn in_brief(&self) -> String {
        match self {
            Self::Word(word) => (*word).to_owned(),
            Self::Again(_) => "recursive".to_owned(),
            Self::Option(_) => "an option".to_owned(),
            Self::List(_) => "a list or a map".to_owned(),
            Self::Tuple { len, .. } => format!("a tuple or an array of {len}"),
            Self::Struct(_) => "a struct".to_owned(),
            Self::Enum(_) => "an enum".to_owned(),
        }
    }
}
