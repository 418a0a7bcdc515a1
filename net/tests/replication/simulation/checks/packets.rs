//! What an eavesdropper on a client's link learns, even if the client's endpoint would drop it.

use super::{Check, Findings};
use crate::simulation::ledger::{Ledger, Sealed};
use crate::simulation::rules::Session;
use crate::simulation::seal::Seal;

/// Call it as the packet leaves, so that nothing that the client is allowed later can excuse it.
pub fn check_packet(bytes: &[u8], session: Session, ledger: &Ledger, findings: &mut Findings) {
    for seal in Seal::all_in(bytes) {
        let (check, is_allowed) = match ledger.sealed.get(seal.number()) {
            Some(Sealed::Value(allowed)) => (Check::StatePrivacy, allowed & session.bit() != 0),
            Some(Sealed::Rpc(rpc)) => {
                let may_see = |target| {
                    let spans = ledger.during(target, ledger.rest_of_round(rpc.step));
                    spans.iter().any(|span| span.may & session.bit() != 0)
                };
                (
                    Check::RpcPrivacy,
                    rpc.session == session && rpc.target.is_none_or(may_see),
                )
            }
            // Other bits look like the magic by chance.
            None => continue,
        };
        if !is_allowed {
            let (step, sealed) = (ledger.step - 1, ledger.explain(seal));
            findings.add(
                check,
                format!("after step {step}, {session:?} is sent {seal:?}: {sealed}"),
            );
        }
    }
}
