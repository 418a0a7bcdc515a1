//! A client is only who it is.

use std::collections::BTreeMap;

use tickwright::ClientId;

use super::{Check, Findings};
use crate::simulation::rules::Session;

/// The ids that one run of a server has given out.
#[derive(Default)]
pub struct Identities(BTreeMap<ClientId, Session>);

impl Identities {
    /// For one who joined before a load that may have its id for another, and who is sent away.
    pub fn forget(&mut self, session: Session) {
        self.0.retain(|_, known| *known != session);
    }

    pub fn give(&mut self, id: ClientId, session: Session, findings: &mut Findings) {
        self.check(id, session, findings);
        self.0.insert(id, session);
    }

    /// For one whom the world knows by that id.
    pub fn check(&self, id: ClientId, session: Session, findings: &mut Findings) {
        if let Some(first) = self.0.get(&id).filter(|&&first| first != session) {
            findings.add(
                Check::Identity,
                format!("{first:?} and {session:?} are both {id:?}"),
            );
        }
    }
}
