//! The ghosts as one client's listeners see them, against the objects' histories.

use std::collections::BTreeMap;

use tickwright::ObjectId;

use super::{Check, Findings};
use crate::simulation::ledger::{Ledger, Span, Step};
use crate::simulation::messages::{Body, HEIGHT_STEP, News, SECRET, Sight};
use crate::simulation::rules::Session;
use crate::simulation::seal::Seal;

pub struct Ghosts {
    session: Session,
    held: BTreeMap<ObjectId, Sight>,
    /// For each part, the earliest step that its last value can be from. A load can bring a value back.
    reached: BTreeMap<ObjectId, [Step; 4]>,
}

impl Ghosts {
    pub fn new(session: Session) -> Self {
        let (held, reached) = Default::default();
        Self {
            session,
            held,
            reached,
        }
    }

    pub fn held(&self) -> impl Iterator<Item = &Sight> {
        self.held.values()
    }

    /// The end of a connection removes its ghosts as they are.
    pub fn hear(
        &mut self,
        news: News,
        sight: Sight,
        is_closing: bool,
        ledger: &Ledger,
        findings: &mut Findings,
    ) {
        let (session, object) = (self.session, sight.object);
        let mut fail = |check| {
            let step = ledger.step - 1;
            let spans = ledger.history(object).iter().rev().take(4);
            let (seals, spans) = (sight.seals, Vec::from_iter(spans));
            let cause = format!(
                "after step {step}, {session:?} hears {news:?} {object:?} {seals:?}, owned {}; newest first: {spans:?}",
                sight.is_owned
            );
            findings.add(check, cause);
        };
        if self.held.contains_key(&object) == (news == News::Created) {
            fail(Check::Lifetime);
        }
        if !is_well_encoded(&sight) {
            fail(Check::Encoding);
        }
        if !self.advance(&sight, 0, ledger) {
            fail(Check::ChangeOrder);
        }
        if news != News::Removed {
            self.held.insert(object, sight);
            return;
        }
        if !is_closing && !self.is_last_state(&sight, ledger) {
            fail(Check::LastState);
        }
        self.held.remove(&object);
    }

    pub fn hear_rpc(&mut self, seal: Seal, ledger: &Ledger, findings: &mut Findings) {
        let Some((step, target)) = ledger
            .rpc(seal)
            .and_then(|rpc| Some((rpc.step, rpc.target?)))
        else {
            return;
        };
        let (session, sight) = (self.session, self.held.get(&target).cloned());
        let check = match &sight {
            None => Check::Lifetime,
            Some(sight) if !self.advance(sight, step, ledger) => Check::ChangeBeforeRpc,
            Some(_) => return,
        };
        let seals = sight.map(|sight| (sight.seals, sight.is_owned));
        findings.add(
            check,
            format!("{session:?} has {seals:?} at {}", ledger.explain(seal)),
        );
    }

    pub fn check_end(&self, ledger: &Ledger, findings: &mut Findings) {
        let (session, mut held) = (self.session, self.held.clone());
        for (object, span) in ledger.living() {
            match held.remove(&object) {
                None if span.must & session.bit() == 0 => {}
                Some(sight) if span.may & session.bit() != 0 && self.is_all_of(&sight, span) => {}
                sight => findings.add(
                    Check::Agreement,
                    format!("{session:?} has {sight:?} for {object:?} {span:?}"),
                ),
            }
        }
        if let Some(object) = held.keys().next() {
            findings.add(
                Check::Agreement,
                format!("{session:?} has {object:?}, which is gone"),
            );
        }
    }

    fn is_part_of(&self, sight: &Sight, part: usize, span: &Span) -> bool {
        let is_owned = span.owner == Some(self.session);
        match part {
            SECRET if !is_owned => !sight.is_owned && sight.seals[part] == Seal::default(),
            SECRET => sight.is_owned && sight.seals[part] == span.seals[part],
            _ => sight.seals[part] == span.seals[part],
        }
    }

    fn is_all_of(&self, sight: &Sight, span: &Span) -> bool {
        (0..4).all(|part| self.is_part_of(sight, part, span))
    }

    /// Returns whether each part is no older than it was, nor than `earliest`.
    fn advance(&mut self, sight: &Sight, earliest: Step, ledger: &Ledger) -> bool {
        let mut reached = self.reached.get(&sight.object).copied().unwrap_or_default();
        for (part, step) in reached.iter_mut().enumerate() {
            let since = earliest.max(*step);
            let spans = ledger.during(sight.object, since..=Step::MAX);
            match spans.iter().find(|span| self.is_part_of(sight, part, span)) {
                Some(span) => *step = since.max(span.first),
                None => return false,
            }
        }
        self.reached.insert(sight.object, reached);
        true
    }

    /// Whether the object was wholly in that state when it ended, changed its class, or could leave the scope.
    fn is_last_state(&self, sight: &Sight, ledger: &Ledger) -> bool {
        let reached = self.reached.get(&sight.object).into_iter().flatten();
        let spans = ledger.during(
            sight.object,
            reached.max().copied().unwrap_or(0)..=Step::MAX,
        );
        let could_leave_after = |span: &Span| {
            let steps = span.last..=*ledger.rest_of_round(span.last + 1).end();
            let is_kept = |step| {
                matches!(ledger.during(sight.object, step..=step), [later]
                    if later.class == span.class &&  later.must & self.session.bit() != 0)
            };
            span.is_end || !steps.into_iter().all(is_kept)
        };
        (spans.iter()).any(|span| self.is_all_of(sight, span) && could_leave_after(span))
    }
}

fn is_well_encoded(sight: &Sight) -> bool {
    sight.body.as_ref().is_none_or(|body| {
        let mut sent = Body::of(sight.seals);
        let error = (std::mem::replace(&mut sent.height, body.height) - body.height).abs();
        sent == *body && body.height.abs() <= 1.0 && error <= HEIGHT_STEP * 0.501
    })
}
