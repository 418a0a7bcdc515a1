//! The RPCs of one connection, both ways, as the listeners hear them.

use std::collections::{BTreeMap, BTreeSet};

use super::{Check, Findings};
use crate::simulation::ledger::{Ledger, SentRpc, Span, Step};
use crate::simulation::messages::Manner;
use crate::simulation::rules::Session;
use crate::simulation::seal::Seal;

pub struct Rpcs {
    session: Session,
    /// These two have the numbers of seals, which rise in the order of sending.
    heard: BTreeSet<usize>,
    /// By whether they go to the server.
    newest: BTreeMap<(bool, Manner), usize>,
}

impl Rpcs {
    pub fn new(session: Session) -> Self {
        let (heard, newest) = Default::default();
        Self {
            session,
            heard,
            newest,
        }
    }

    pub fn hear(&mut self, seal: Seal, is_server: bool, ledger: &Ledger, findings: &mut Findings) {
        let session = self.session;
        let mut fail = |check, seal| {
            findings.add(
                check,
                format!("{session:?}, {seal:?}: {}", ledger.explain(seal)),
            )
        };
        let is_own = |rpc: &SentRpc| {
            rpc.session == session
                && (rpc.is_to_server == is_server) != (rpc.manner == Manner::Call)
        };
        let Some(rpc) = ledger.rpc(seal).filter(is_own) else {
            return fail(Check::RpcPrivacy, seal);
        };
        if !self.heard.insert(seal.number()) {
            return fail(Check::RpcOnce, seal);
        }
        if let Some(target) = rpc.target.filter(|_| is_server) {
            let spans = ledger.during(target, ledger.start_of_round(rpc.step) - 1..=Step::MAX);
            if spans.iter().all(|span| span.owner != Some(session)) {
                fail(Check::OwnersRpc, seal);
            }
        }
        if let Manner::InOrder | Manner::Bulk = rpc.manner {
            let stream = (rpc.is_to_server, rpc.manner);
            let newest = self.newest.insert(stream, seal.number()).unwrap_or(0);
            if newest > seal.number() {
                fail(Check::RpcOrder, seal);
            }
            // Found here as well, since the connection may not last to the end.
            let is_in_stream = |it: &SentRpc| (it.is_to_server, it.manner) == stream;
            if let Some(missing) = self.first_missing(newest..seal.number(), is_in_stream, ledger) {
                fail(Check::RpcArrival, missing);
            }
        }
    }

    pub fn check_end(&self, ledger: &Ledger, findings: &mut Findings) {
        if let Some(missing) = self.first_missing(0..ledger.sealed.len(), |_| true, ledger) {
            let cause = format!("{missing:?} never came: {}", ledger.explain(missing));
            findings.add(Check::RpcArrival, cause);
        }
    }

    fn first_missing(
        &self,
        numbers: std::ops::Range<usize>,
        is_wanted: impl Fn(&SentRpc) -> bool,
        ledger: &Ledger,
    ) -> Option<Seal> {
        numbers.map(Seal::new).find(|&seal| {
            ledger.rpc(seal).is_some_and(|rpc| {
                rpc.session == self.session
                    && is_wanted(&rpc)
                    && !self.heard.contains(&seal.number())
                    && is_promised(&rpc, ledger)
            })
        })
    }
}

fn is_promised(rpc: &SentRpc, ledger: &Ledger) -> bool {
    match rpc.target {
        _ if rpc.manner == Manner::Loose => false,
        None => true,
        // The object must have been the sender's for as long as the RPC can have been on its way.
        Some(target) if rpc.is_to_server => {
            let steps = ledger.start_of_round(rpc.step) - 1..=ledger.step - 1;
            let spans = ledger.during(target, steps.clone());
            let is_owned = |span: &&Span| {
                !span.is_end
                    && span.owner == Some(rpc.session)
                    && span.must & rpc.session.bit() != 0
            };
            let lengths = spans
                .iter()
                .filter(is_owned)
                .map(|span| span.last + 1 - span.first.max(*steps.start()));
            lengths.sum::<Step>() as usize == steps.count()
        }
        Some(target) => {
            let spans = ledger.during(target, ledger.rest_of_round(rpc.step));
            spans.iter().all(|span| span.must & rpc.session.bit() != 0)
        }
    }
}
