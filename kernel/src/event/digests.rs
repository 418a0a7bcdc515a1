//! Digests of queued events, for a running hash. They cover what a state's hash does, and allocate nothing for plain data.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::catalogue::{AnyEvent, Catalogue};
use super::envelope::Envelope;
use super::stored::is_known;
use crate::base::codec::bytes::StateError;
use crate::base::codec::{Digest, put_for_hash};
use crate::base::ids::ScopeId;

/// The digest of a list of events.
pub(crate) struct EventsDigest<'a> {
    pub(crate) value: u64,
    pub(crate) catalogue: &'a Catalogue,
    /// `None` for a scope that has ended.
    pub(crate) path_of: &'a dyn Fn(ScopeId) -> Option<Arc<str>>,
    pub(crate) scratch: &'a mut Vec<u8>,
}

impl EventsDigest<'_> {
    /// Passes over an event that is not registered.
    pub(crate) fn add(
        &mut self,
        envelope: Envelope<'_>,
        event: AnyEvent<'_>,
    ) -> Result<(), StateError> {
        let name = event.declaration().name();
        if !is_known(self.catalogue, event.declaration()) {
            return Ok(());
        }
        self.scratch.clear();
        self.scratch.extend(event.raw_bytes().unwrap_or_default());
        StateError::catch(|| put_for_hash(self.scratch, |encoder| event.serialize(encoder)))
            .map_err(|error| error.of("event", name))?;
        let (scope, role) = (
            envelope.scope.map(self.path_of),
            envelope.role.without_epoch(),
        );
        let address = (envelope.origin, scope, envelope.receiver, role);
        self.value = Digest::of(self.value, &(name, address, xxh3_64(self.scratch)))?;
        Ok(())
    }
}
