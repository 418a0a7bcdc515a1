//! Matching the parts of a stored shape with those of a type.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::defaults::{field_without_default, tuple_lacks_defaults};
use super::migration::Migration;
use super::outline::{Form, Member, NodeId, Outline, ROOT};
use super::plan::{Action, Integer, Step, StepId, Variant};
use crate::base::codec::bytes::MAX_STACK_BYTES;
use crate::base::codec::shape::OR;
use crate::base::platform::stack_position;

/// In parts and members that are looked at. Two recursive shapes can meet in very many pairs of parts.
const MAX_WORK: usize = 1 << 21;
/// What it counts for to ask a type about its defaults.
const PROBE_WORK: usize = 64;

pub(super) const NO_SHAPE: &str = "its stored shape is damaged, or too large";

/// Or the cause of a refusal.
pub(super) type Planned<T> = Result<T, String>;

/// A part, with its outline.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub(super) outline: &'a Outline,
    pub(super) node: NodeId,
}

impl<'a> Part<'a> {
    pub(super) fn root(outline: &'a Outline) -> Self {
        Self {
            outline,
            node: ROOT,
        }
    }

    fn at(self, node: NodeId) -> Self {
        Self { node, ..self }
    }

    fn form(self) -> &'a Form {
        &self.outline.nodes[self.node].form
    }

    fn address(self) -> usize {
        std::ptr::from_ref(&self.outline.nodes[self.node]).addr()
    }

    fn refuse<T>(self, member: Option<&str>, cause: &str) -> Planned<T> {
        Err(self.outline.refusal(self.node, member, cause))
    }
}

/// A part that is to be made.
#[derive(Clone, Copy)]
pub(super) struct Goal<'a, 'n> {
    pub(super) part: Part<'a>,
    /// The names whose migrations may still run here, from the outermost in.
    pub(super) names: &'n [&'a str],
    /// The migration of the first name that has just run.
    pub(super) after: Option<usize>,
}

/// How far a stored shape is from one that can read it.
#[derive(Clone, Copy, Default)]
pub(super) struct Distance {
    pub(super) changes: usize,
    /// Those of the changes that are a variant which is gone.
    pub(super) lost_variants: usize,
}

/// Tells one pair of a stored part and a goal from another.
pub(super) type PairKey = (usize, usize, usize, Option<usize>);

pub(super) struct Planner<'a> {
    pub(super) migrations: &'a [Arc<Migration>],
    steps: Vec<Step>,
    /// By step.
    keys: Vec<PairKey>,
    /// Also those that are still being planned, which is what ends the walk of a recursive type.
    step_of: HashMap<PairKey, StepId>,
    /// Which migration is due. It outlasts a trial, so that trials within trials do not multiply.
    pub(super) choices: HashMap<PairKey, Option<usize>>,
    /// The stored pairs that are being read as the entries of a map.
    map_entries: HashSet<NodeId>,
    /// The differences that have been bridged.
    bridged: Distance,
    work_left: usize,
    stack_start: usize,
}

/// The steps that read `stored` as the type that is stored under `name`. The first reads the whole.
pub(super) fn plan(
    migrations: &[Arc<Migration>],
    name: &str,
    stored: &Outline,
    wanted: &Outline,
) -> Planned<Vec<Step>> {
    let mut planner = Planner {
        migrations,
        steps: Vec::new(),
        keys: Vec::new(),
        step_of: HashMap::new(),
        choices: HashMap::new(),
        map_entries: HashSet::new(),
        bridged: Distance::default(),
        work_left: MAX_WORK,
        stack_start: stack_position(),
    };
    let part = Part::root(wanted);
    let mut names = planner.migrated_names(part, Some(name));
    names.insert(0, name);
    planner.reach(Part::root(stored), Goal::new(part, &names))?;
    Ok(planner.steps)
}

impl<'a, 'n> Goal<'a, 'n> {
    pub(super) fn new(part: Part<'a>, names: &'n [&'a str]) -> Self {
        Self {
            part,
            names,
            after: None,
        }
    }
}

impl<'a> Planner<'a> {
    /// The types at a part that have migrations.
    pub(super) fn migrated_names(&self, part: Part<'a>, except: Option<&str>) -> Vec<&'a str> {
        let has_one = |name| (self.migrations.iter()).any(|migration| migration.name == name);
        let names = part.outline.nodes[part.node].type_names.iter().copied();
        Vec::from_iter(names.filter(|&name| Some(name) != except && has_one(name)))
    }

    /// `None` if the one cannot be read as the other. It leaves no steps behind.
    pub(super) fn distance(&mut self, stored: Part<'a>, goal: Goal<'a, '_>) -> Option<Distance> {
        let (len, bridged) = (self.steps.len(), std::mem::take(&mut self.bridged));
        let is_reached = self.reach(stored, goal).is_ok();
        self.steps.truncate(len);
        for key in self.keys.drain(len..) {
            self.step_of.remove(&key);
        }
        let distance = std::mem::replace(&mut self.bridged, bridged);
        is_reached.then_some(distance)
    }

    pub(super) fn reach(&mut self, stored: Part<'a>, goal: Goal<'a, '_>) -> Planned<StepId> {
        self.spend(1)?;
        let (stored, mut wanted) = (self.resolve(stored).ok_or(NO_SHAPE)?, goal.part);
        if goal.names.is_empty() {
            wanted.node = wanted.outline.resolved(wanted.node);
        }
        let key = (
            stored.address(),
            wanted.address(),
            goal.names.len(),
            goal.after,
        );
        if let Some(&step) = self.step_of.get(&key) {
            return Ok(step);
        }
        let step = self.steps.len();
        self.step_of.insert(key, step);
        self.keys.push(key);
        self.steps.push(Step {
            node: wanted.node,
            action: Action::AsStored,
        });
        let action = match goal.names {
            [] => self.match_forms(stored, wanted)?,
            _ => self.migrate_if_due(key, stored, goal)?,
        };
        self.bridged.changes += usize::from(matches!(action, Action::Migrate { .. }));
        self.steps[step].action = action;
        Ok(step)
    }

    fn reach_part(&mut self, stored: Part<'a>, wanted: Part<'a>) -> Planned<StepId> {
        let names = self.migrated_names(wanted, None);
        self.reach(stored, Goal::new(wanted, &names))
    }

    /// Once it has failed it always does, so that a trial cannot hide the failure.
    fn spend(&mut self, work: usize) -> Planned<()> {
        let is_too_deep = stack_position().abs_diff(self.stack_start) > 2 * MAX_STACK_BYTES;
        self.work_left = match is_too_deep {
            true => 0,
            false => self.work_left.saturating_sub(work),
        };
        (self.work_left > 0).then_some(()).ok_or(NO_SHAPE.into())
    }

    fn resolve(&self, stored: Part<'a>) -> Option<Part<'a>> {
        let Part { outline, node } = stored;
        let node = match outline.ask {
            Some(_) => outline.resolved(node),
            None => outline.resolve(node, |above| self.map_entries.contains(&above))?,
        };
        Some(stored.at(node))
    }

    fn match_forms(&mut self, stored: Part<'a>, wanted: Part<'a>) -> Planned<Action> {
        let differs = || {
            let [was, is] = [stored, wanted].map(|part| part.form().in_brief());
            wanted.refuse(None, &format!("was {was} and is now {is}"))
        };
        match (stored.form(), wanted.form()) {
            (Form::Word(was), Form::Word(is)) if was == is => Ok(Action::AsStored),
            (Form::Word(was), Form::Word(is)) => match [was, is].map(|it| Integer::named(it)) {
                [Some(stored), Some(wanted)] if stored.widens_to(wanted) => {
                    self.bridged.changes += 1;
                    Ok(Action::Widen { stored, wanted })
                }
                _ => differs(),
            },
            (&Form::Option(was), &Form::Option(is)) => {
                (self.reach_part(stored.at(was), wanted.at(is))).map(Action::Option)
            }
            (&Form::List(was), &Form::List(is)) => {
                // Words spell a map as a list of pairs, yet count the levels in it differently.
                if stored.outline.ask.is_none() {
                    let is_a_pair = matches!(stored.at(was).form(), Form::Tuple { len: 2, .. });
                    match is_a_pair && wanted.outline.nodes[is].is_a_map_entry {
                        true => self.map_entries.insert(was),
                        false => self.map_entries.remove(&was),
                    };
                }
                (self.reach_part(stored.at(was), wanted.at(is))).map(Action::List)
            }
            (Form::Tuple { parts: was, len }, Form::Tuple { parts: is, .. })
                if self.takes_tuple(*len, wanted, is.len())? =>
            {
                let pairs = was.iter().cycle().zip(is).take(*len);
                let parts = pairs.map(|(&was, &is)| self.reach_part(stored.at(was), wanted.at(is)));
                Ok(Action::Tuple {
                    parts: parts.collect::<Planned<_>>()?,
                    is_whole: *len == is.len(),
                })
            }
            (Form::Word("()"), Form::Tuple { len, .. }) if self.takes_tuple(0, wanted, *len)? => {
                Ok(Action::Tuple {
                    parts: Vec::new(),
                    is_whole: false,
                })
            }
            (Form::Struct(was), Form::Struct(is)) => self.match_fields((stored, was), (wanted, is)),
            (Form::Word("()"), Form::Struct(is)) => {
                self.bridged.changes += 1;
                self.match_fields((stored, &[]), (wanted, is))
            }
            (Form::Enum(was), Form::Enum(is)) => self.match_variants((stored, was), (wanted, is)),
            _ => differs(),
        }
    }

    /// A tuple struct or a tuple variant may have gained fields with defaults at its end.
    fn takes_tuple(&mut self, stored_len: usize, wanted: Part<'a>, len: usize) -> Planned<bool> {
        if stored_len >= len || wanted.outline.nodes[wanted.node].is_a_map_entry {
            return Ok(stored_len == len);
        }
        self.spend(PROBE_WORK)?;
        self.bridged.changes += len - stored_len;
        Ok(!tuple_lacks_defaults(
            wanted.outline,
            wanted.node,
            stored_len,
        ))
    }

    fn match_fields(
        &mut self,
        (stored, mut was): (Part<'a>, &'a [Member]),
        (wanted, is): (Part<'a>, &'a [Member]),
    ) -> Planned<Action> {
        let mut pairing = self.begin_pairing(was, (wanted, is))?;
        let (mut fields, mut order) = (Vec::new(), Vec::new());
        while let [field, rest @ ..] = was {
            let here = std::mem::replace(&mut was, rest);
            let Some(place) = pairing.claim(field)? else {
                if !matches!(stored.at(field.node).form(), Form::Word("()")) {
                    return wanted.refuse(Some(&field.label), "was stored and is gone");
                }
                self.bridged.changes += 1;
                continue;
            };
            // Some files spell each alias of a field as a field of its own.
            let names = is[place].label.split(OR);
            if let Some((spelt, rest)) = here.split_at_checked(names.clone().count())
                && spelt.iter().map(|alias| &*alias.label).eq(names)
            {
                was = rest;
            } else {
                self.bridged.changes += usize::from(field.label != is[place].label);
            }
            let step = self.reach_part(stored.at(field.node), wanted.at(is[place].node))?;
            fields.push((is[place].key, step));
            order.push(place);
        }
        self.bridged.changes += is.len() - fields.len() + usize::from(!order.is_sorted());
        if fields.len() < is.len() {
            self.spend(PROBE_WORK)?;
            if let Some(name) =
                field_without_default(wanted.outline, wanted.node, is, &pairing.is_claimed)
            {
                return Err(format!(
                    "{} is new and has no default: give it `#[serde(default)]`, or add a migration",
                    wanted.outline.name_of(wanted.node, Some(&name))
                ));
            }
        }
        Ok(Action::Struct {
            is_whole: fields.len() == is.len() && order.is_sorted(),
            fields,
        })
    }

    fn match_variants(
        &mut self,
        (stored, was): (Part<'a>, &'a [Member]),
        (wanted, is): (Part<'a>, &'a [Member]),
    ) -> Planned<Action> {
        let mut pairing = self.begin_pairing(was, (wanted, is))?;
        let (mut variants, mut order) = (Vec::new(), Vec::new());
        for variant in was {
            let Some(place) = pairing.claim(variant)? else {
                self.bridged.lost_variants += 1;
                variants.push(Variant::Gone(variant.label.clone()));
                continue;
            };
            self.bridged.changes += usize::from(variant.label != is[place].label);
            order.push(place);
            variants.push(Variant::Kept {
                index: place as u32,
                step: self.reach_part(stored.at(variant.node), wanted.at(is[place].node))?,
            });
        }
        self.bridged.changes +=
            was.len() + is.len() - 2 * order.len() + usize::from(!order.is_sorted());
        Ok(Action::Enum(variants))
    }

    fn begin_pairing(
        &mut self,
        was: &[Member],
        (wanted, is): (Part<'a>, &'a [Member]),
    ) -> Planned<Pairing<'a>> {
        let work_of = |member: &Member| 1 + member.label.len() / 16;
        self.spend(was.iter().chain(is).map(work_of).sum())?;
        let mut places = HashMap::new();
        for (place, member) in is.iter().enumerate() {
            for name in member.label.split(OR) {
                places.entry(name).or_insert(place);
            }
            places.insert(&*member.label, place);
        }
        Ok(Pairing {
            wanted,
            members: is,
            places,
            is_claimed: vec![false; is.len()],
        })
    }
}

/// Finds for each stored field or variant the present one that has one of its names.
struct Pairing<'a> {
    wanted: Part<'a>,
    members: &'a [Member],
    /// By each name, and by the whole label.
    places: HashMap<&'a str, usize>,
    is_claimed: Vec<bool>,
}

impl Pairing<'_> {
    /// `None` for one that is gone.
    fn claim(&mut self, stored: &Member) -> Planned<Option<usize>> {
        let whole = self.places.get(&*stored.label).copied();
        let mut named = (stored.label.split(OR)).filter_map(|name| self.places.get(name).copied());
        let Some(place) = whole.or_else(|| named.next()) else {
            return Ok(None);
        };
        if whole.is_none() && named.any(|other| other != place) {
            (self.wanted).refuse(Some(&stored.label), "was one and is now two")
        } else if std::mem::replace(&mut self.is_claimed[place], true) {
            (self.wanted).refuse(Some(&self.members[place].label), "was two and is now one")
        } else {
            Ok(Some(place))
        }
    }
}
