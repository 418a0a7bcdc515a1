//! All that the game has done, and what the rules made of it in each step. No load or restart takes it back.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use tickwright::ObjectId;

use super::messages::{Manner, SECRET};
use super::rules::{Class, ScopeRule, Session, Thing, View};
use super::seal::Seal;

/// Counts the server's steps, paused ones too.
pub type Step = u32;

/// A run of steps after each of which an object was the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub first: Step,
    pub last: Step,
    pub class: Class,
    pub seals: [Seal; 4],
    pub owner: Option<Session>,
    /// The bits of the sessions that may see it, and of those that must.
    pub may: u32,
    pub must: u32,
    /// It was destroyed in that step or earlier in its round, though a load may bring it back in the next.
    pub is_end: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct SentRpc {
    pub step: Step,
    /// The receiver, or if it goes to the server the sender.
    pub session: Session,
    pub is_to_server: bool,
    pub manner: Manner,
    pub target: Option<ObjectId>,
}

#[derive(Clone, Copy, Debug)]
pub enum Sealed {
    /// With the bits of the sessions that were allowed to see it at some time while it held.
    Value(u32),
    Rpc(SentRpc),
}

#[derive(Default)]
struct Viewer {
    follows: ObjectId,
    /// All that it has had in this round. The last is the present one.
    views: Vec<View>,
}

impl Viewer {
    fn add(&mut self, label: Option<u64>, things: &BTreeMap<ObjectId, Thing>) {
        let present = self.views.last().copied().unwrap_or_default();
        let followed = things.get(&self.follows);
        let followed = followed.filter(|thing| thing.class != Class::Hidden);
        let centre = followed.and_then(|thing| thing.position).or(present.centre);
        let label = label.or(present.label);
        // A step's moves and its focuses may take effect in either order.
        let views = [
            View { label, ..present },
            View { centre, ..present },
            View { centre, label },
        ];
        for view in views {
            self.views.retain(|&other| other != view);
            self.views.push(view);
        }
    }
}

pub struct Ledger {
    pub rule: ScopeRule,
    /// The one that is running, or comes next.
    pub step: Step,
    /// By number.
    pub sealed: Vec<Sealed>,
    histories: BTreeMap<ObjectId, Vec<Span>>,
    viewers: BTreeMap<Session, Viewer>,
    /// Those of this step, in order: the session, whom it follows, and its label.
    focuses: Vec<(Session, ObjectId, u64)>,
    /// A round is the steps that an endpoint which is behind may take in as one.
    round_ends: Vec<Step>,
    /// The objects that this round has destroyed. As for the living, the round's end decides who sees them.
    graves: BTreeMap<ObjectId, Thing>,
}

impl Ledger {
    pub fn new(rule: ScopeRule) -> Self {
        Self {
            rule,
            step: 1,
            // The default seal has the number 0.
            sealed: vec![Sealed::Value(u32::MAX)],
            histories: BTreeMap::new(),
            viewers: BTreeMap::new(),
            focuses: Vec::new(),
            round_ends: Vec::new(),
            graves: BTreeMap::new(),
        }
    }

    pub fn seal(&mut self, sealed: Sealed) -> Seal {
        self.sealed.push(sealed);
        Seal::new(self.sealed.len() - 1)
    }

    pub fn seal_value(&mut self) -> Seal {
        self.seal(Sealed::Value(0))
    }

    /// For an RPC that the server sends in this step.
    pub fn seal_rpc_to(
        &mut self,
        session: Session,
        manner: Manner,
        target: Option<ObjectId>,
    ) -> Seal {
        self.seal(Sealed::Rpc(SentRpc {
            step: self.step,
            session,
            is_to_server: false,
            manner,
            target,
        }))
    }

    /// For an RPC that `send` has refused. Nobody may then get it.
    pub fn withdraw(&mut self, seal: Seal) {
        self.sealed[seal.number()] = Sealed::Value(0);
    }

    pub fn rpc(&self, seal: Seal) -> Option<SentRpc> {
        match self.sealed.get(seal.number()) {
            Some(&Sealed::Rpc(rpc)) => Some(rpc),
            _ => None,
        }
    }

    /// In this step.
    pub fn has_sent_to_clients(&self) -> bool {
        let newest = (self.sealed.iter()).rfind(|sealed| matches!(sealed, Sealed::Rpc(_)));
        matches!(newest, Some(Sealed::Rpc(rpc)) if rpc.step == self.step && !rpc.is_to_server)
    }

    pub fn open(&mut self, session: Session) {
        self.viewers.insert(session, Viewer::default());
    }

    pub fn close(&mut self, session: Session) {
        self.viewers.remove(&session);
    }

    pub fn focus(&mut self, session: Session, follows: ObjectId, label: u64) {
        self.focuses.push((session, follows, label));
    }

    /// `graves` are the objects that the step has destroyed, as they last were.
    pub fn end_step(
        &mut self,
        things: &BTreeMap<ObjectId, Thing>,
        graves: &BTreeMap<ObjectId, Thing>,
        ends_round: bool,
    ) {
        (self.viewers.values_mut()).for_each(|viewer| viewer.add(None, things));
        for (session, follows, label) in self.focuses.drain(..) {
            if let Some(viewer) = self.viewers.get_mut(&session) {
                viewer.follows = follows;
                viewer.add(Some(label), things);
            }
        }
        (things.iter()).for_each(|(&object, thing)| self.record(object, thing, false));
        let mut buried = std::mem::take(&mut self.graves);
        // A load may have given the id to a living object.
        buried.retain(|&object, _| self.during(object, self.step..=self.step).is_empty());
        buried.extend(graves);
        (buried.iter()).for_each(|(&object, thing)| self.record(object, thing, true));
        if !ends_round {
            self.graves = buried;
        } else {
            self.round_ends.push(self.step);
            for viewer in self.viewers.values_mut() {
                viewer.views.drain(..viewer.views.len() - 1);
            }
        }
        self.step += 1;
    }

    /// Only its owner counts: after a load, it can have the id of an object that an RPC was aimed at.
    pub fn record_pellet(&mut self, object: ObjectId, owner: Session) {
        let span = Span {
            first: self.step,
            last: self.step,
            class: Class::Hidden,
            seals: Default::default(),
            owner: Some(owner),
            may: 0,
            must: 0,
            is_end: false,
        };
        self.extend_history(object, span);
    }

    fn record(&mut self, object: ObjectId, thing: &Thing, is_end: bool) {
        let (mut may, mut must, rule) = (0, 0, self.rule);
        for (&session, Viewer { views, .. }) in &self.viewers {
            if (views.iter()).any(|&view| rule.may_see(session, view, thing)) {
                may |= session.bit();
                if (views.iter()).all(|&view| rule.must_see(session, view, thing)) {
                    must |= session.bit();
                }
            }
        }
        let span = Span {
            first: self.step,
            last: self.step,
            class: thing.class,
            seals: thing.seals,
            owner: thing.owner(),
            may,
            must,
            is_end,
        };
        self.extend_history(object, span);
    }

    fn extend_history(&mut self, object: ObjectId, span: Span) {
        let history = self.histories.entry(object).or_default();
        if let Some(newest) = history.last_mut()
            && (Span {
                first: newest.first,
                last: self.step - 1,
                ..span
            }) == *newest
        {
            newest.last = self.step;
            return;
        }
        history.push(span);
        for (part, seal) in span.seals.iter().enumerate() {
            if let Sealed::Value(allowed) = &mut self.sealed[seal.number()] {
                *allowed |= match part {
                    SECRET => span.may & span.owner.map_or(0, Session::bit),
                    _ => span.may,
                };
            }
        }
    }

    /// It has gaps where the object did not exist.
    pub fn history(&self, object: ObjectId) -> &[Span] {
        self.histories.get(&object).map_or(&[], Vec::as_slice)
    }

    /// The spans that have any of those steps.
    pub fn during(&self, object: ObjectId, steps: RangeInclusive<Step>) -> &[Span] {
        let history = self.history(object);
        let history = &history[history.partition_point(|span| span.last < *steps.start())..];
        &history[..history.partition_point(|span| span.first <= *steps.end())]
    }

    pub fn start_of_round(&self, step: Step) -> Step {
        let earlier = &self.round_ends[..self.round_ends.partition_point(|&end| end < step)];
        earlier.last().map_or(1, |end| end + 1)
    }

    /// From that step to the end of its round.
    pub fn rest_of_round(&self, step: Step) -> RangeInclusive<Step> {
        let round = self.round_ends.partition_point(|&end| end < step);
        step..=self.round_ends.get(round).copied().unwrap_or(self.step)
    }

    /// For a report of a failure.
    pub fn explain(&self, seal: Seal) -> String {
        if let Some(rpc) = self.rpc(seal) {
            let steps = (self.start_of_round(rpc.step)).saturating_sub(5)
                ..=*self.rest_of_round(rpc.step).end();
            let spans = rpc.target.map(|target| self.during(target, steps));
            return format!("{rpc:?} on {spans:?}");
        }
        let has_seal = |span: &&Span| span.seals.contains(&seal);
        (self.histories.iter())
            .find_map(|(object, history)| Some((object, history.iter().find(has_seal)?)))
            .map_or("no step ended with it".to_owned(), |found| {
                format!("{found:?}")
            })
    }

    /// Those that exist now.
    pub fn living(&self) -> impl Iterator<Item = (ObjectId, &Span)> {
        (self.histories.iter())
            .filter_map(|(&object, history)| Some((object, history.last()?)))
            .filter(|(_, span)| span.last + 1 == self.step && !span.is_end)
    }
}
