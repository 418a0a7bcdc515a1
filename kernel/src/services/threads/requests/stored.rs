//! Open requests as saves, journals and checkpoints hold them.

use std::collections::BTreeMap;

use super::{MAX_REQUESTS, Open, Requests};
use crate::base::codec::bytes::{Cursor, StateError, put};
use crate::base::codec::{Digest, Layouts};
use crate::base::ids::{RequestId, ScopeId, Worker, WorkerId};
use crate::event::catalogue::{AnyEvent, Catalogue};
use crate::event::digests::EventsDigest;
use crate::event::envelope::{Envelope, Role};
use crate::event::request::RequestError;
use crate::event::stored::{EventReader, EventWriter, ReadingAids};
use crate::tick::core::Core;

#[derive(Default)]
pub(crate) struct LoadedRequests {
    pub(crate) asked: u64,
    /// One from a file has the place of its scope in the stored table, in place of the scope.
    open: Vec<(RequestId, Option<u32>, Open)>,
}

/// What the workers' section says about requests.
#[derive(Default)]
pub(crate) struct Reissue {
    /// From the stored ids to this kernel's.
    pub(crate) workers: Vec<(WorkerId, WorkerId)>,
    /// The requests that results in flight answer, in order.
    pub(crate) answered: Vec<RequestId>,
}

impl Requests {
    pub(crate) fn copy_to(&self, copy: &mut LoadedRequests) -> Result<(), StateError> {
        copy.fill(self.asked, self.open.range(RequestId::ALL))
    }

    /// Of what `write` gives. With none open it is the count of those that were asked.
    pub(crate) fn digest(&self, mut digest: EventsDigest<'_>) -> Result<u64, StateError> {
        digest.value = self.asked;
        for (id, open) in self.open.range(RequestId::ALL) {
            digest.value = Digest::of(digest.value, &(id, open.worker, open.timeout))?;
            let (envelope, request) = open.as_stored(id)?;
            digest.add(envelope, request)?;
        }
        Ok(digest.value)
    }

    pub(crate) fn write(
        &self,
        writer: &mut EventWriter<'_>,
        layouts: &mut Layouts,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError> {
        writer.is_strict = true;
        put(&(self.asked, self.len()), bytes)?;
        for (id, open) in self.open.range(RequestId::ALL) {
            put(&(id, open.worker, open.timeout), bytes)?;
            let (envelope, request) = open.as_stored(id)?;
            writer.write(envelope, request, layouts, bytes)?;
        }
        Ok(())
    }
}

impl Open {
    fn as_stored(&self, id: RequestId) -> Result<(Envelope<'_>, AnyEvent<'_>), StateError> {
        let envelope = Envelope {
            role: Role::Asks(id),
            ..Envelope::within(Some(self.scope))
        };
        Ok((envelope, self.request.view().ok_or("a request is empty")?))
    }
}

impl LoadedRequests {
    pub(crate) fn read(
        cursor: &mut Cursor<'_>,
        catalogue: &Catalogue,
        aids: &mut ReadingAids<'_>,
    ) -> Result<Self, StateError> {
        let ((asked, len), mut reader, mut open) = (
            cursor.take::<(u64, usize)>()?,
            EventReader::default(),
            Vec::new(),
        );
        if len > MAX_REQUESTS || asked > RequestId::MAX_STORED {
            return Err("the requests are out of range".into());
        }
        for _ in 0..len {
            let (id, worker, timeout, head) = cursor.take()?;
            let request = reader.read(head, cursor, catalogue, aids)?;
            open.extend(request.and_then(|(envelope, request)| {
                let parts = request.event().declaration().request_parts()?;
                let (scope, request) = (ScopeId::ROOT, (parts.revive)(request)?);
                Some((
                    id,
                    envelope.scope,
                    Open {
                        scope,
                        worker,
                        timeout,
                        request,
                    },
                ))
            }));
        }
        let ids = open.iter().map(|request| request.0);
        match (ids.chain([RequestId(asked)])).is_sorted_by(|id, next| id < next) {
            true => Ok(Self { asked, open }),
            false => Err("the requests' ids are out of order".into()),
        }
    }

    pub(crate) fn scopes(&self) -> impl Iterator<Item = u32> {
        self.open.iter().filter_map(|&(_, place, _)| place)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.open[..])
    }

    /// For a checkpoint's.
    pub(crate) fn copy_to(&self, copy: &mut Self) -> Result<(), StateError> {
        copy.fill(
            self.asked,
            self.open.iter().map(|(id, _, open)| (*id, open)),
        )
    }

    fn fill<'a>(
        &mut self,
        asked: u64,
        all: impl Iterator<Item = (RequestId, &'a Open)>,
    ) -> Result<(), StateError> {
        self.asked = asked;
        // A request is cloned and dropped by the host's code.
        StateError::catch(|| {
            self.open.clear();
            for (id, open) in all {
                let request = open.request.copy();
                self.open.push((id, None, Open { request, ..*open }));
            }
            Ok(())
        })
    }
}

impl<W: 'static> Core<W> {
    /// After a replay, gives each open request to the worker that has taken the place of its own, or cancels it.
    pub(crate) fn ask_again(&mut self, workers: &BTreeMap<WorkerId, WorkerId>) {
        let services = &mut self.services;
        let ids = Vec::from_iter(
            services
                .requests
                .open
                .range(RequestId::ALL)
                .map(|(id, _)| id),
        );
        let mut orphans = Vec::new();
        for id in ids {
            let ticket = services.requests.ticket(id);
            let Some(open) = services.requests.open.get_mut(id) else {
                continue;
            };
            if let Worker::Job(old) = open.worker
                && let Some(&worker) = workers.get(&old)
                && let Some(Some(mail)) = services.mailboxes.get_mut(worker.0)
            {
                open.worker = worker.into();
                open.request.ask_again(id, ticket, mail);
            } else {
                orphans.push(id);
            }
        }
        for id in orphans {
            self.fail_request(id, RequestError::Cancelled);
        }
    }

    /// A replay reissues nothing, since the journal has the answers.
    pub(crate) fn install_requests(
        &mut self,
        loaded: &mut LoadedRequests,
        scopes: &[ScopeId],
        reissue: Option<&Reissue>,
    ) {
        self.drop_requests();
        self.scopes.forget_requests();
        self.services.requests.asked = loaded.asked;
        for (id, place, mut open) in loaded.open.drain(..) {
            if let Some(place) = place {
                open.scope = (scopes.get(place as usize).copied()).unwrap_or(ScopeId::NONE);
            }
            let worker = match (open.worker, reissue) {
                (stored, None) => Some(stored),
                (Worker::Job(stored), Some(reissue)) => (reissue.workers.iter())
                    .find_map(|&(old, id)| (old == stored).then_some(id.into())),
                (Worker::Kernel(_), Some(_)) => None,
            };
            if let Some((Worker::Job(worker), reissue)) = worker.zip(reissue)
                && reissue.answered.binary_search(&id).is_err()
                && let Some(Some(mail)) = self.services.mailboxes.get_mut(worker.0)
            {
                (open.request).ask_again(id, self.services.requests.ticket(id), mail);
            }
            open.worker = worker.unwrap_or(open.worker);
            self.open_request(id, open);
            if worker.is_none() {
                self.fail_request(id, RequestError::Cancelled);
            }
        }
    }
}
