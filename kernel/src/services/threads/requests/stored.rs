//! Open requests as saves and journals hold them.

use std::collections::{BTreeMap, HashSet};

use super::{MAX_REQUESTS, Open, Requests};
use crate::base::codec::Layouts;
use crate::base::codec::bytes::{Cursor, StateError, put};
use crate::base::ids::{RequestId, ScopeId, Worker, WorkerId};
use crate::event::catalogue::{Catalogue, Decoded};
use crate::event::envelope::{Envelope, Role};
use crate::event::request::RequestError;
use crate::event::stored::{EventReader, EventWriter, ReadingAids, StoredEnvelope};
use crate::tick::core::Core;
use crate::tick::timers::TimerId;

pub(crate) struct LoadedRequests {
    asked: u64,
    open: Vec<(RequestId, Worker, TimerId, StoredEnvelope, Decoded)>,
}

/// What the workers' section says about requests.
#[derive(Default)]
pub(crate) struct Reissue {
    /// From the stored ids to this kernel's.
    pub(crate) workers: BTreeMap<WorkerId, WorkerId>,
    /// The requests that results in flight answer.
    pub(crate) answered: HashSet<RequestId>,
}

impl Requests {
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
            let envelope = Envelope {
                role: Role::Asks(id),
                ..Envelope::within(Some(open.scope))
            };
            writer.write(
                envelope,
                open.request.view().ok_or("a request is empty")?,
                layouts,
                bytes,
            )?;
        }
        Ok(())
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
            open.extend(
                request.map(|(envelope, request)| (id, worker, timeout, envelope, request)),
            );
        }
        let ids = open.iter().map(|request| request.0);
        match (ids.chain([RequestId(asked)])).is_sorted_by(|id, next| id < next) {
            true => Ok(Self { asked, open }),
            false => Err("the requests' ids are out of order".into()),
        }
    }

    pub(crate) fn scopes(&self) -> impl Iterator<Item = u32> {
        self.open
            .iter()
            .filter_map(|(.., envelope, _)| envelope.scope)
    }
}

impl<W: 'static> Core<W> {
    /// A replay reissues nothing, since the journal has the answers.
    pub(crate) fn install_requests(
        &mut self,
        loaded: LoadedRequests,
        scopes: &[ScopeId],
        reissue: Option<&Reissue>,
    ) {
        self.drop_requests();
        self.scopes.forget_requests();
        self.services.requests.asked = loaded.asked;
        for (id, stored, timeout, envelope, request) in loaded.open {
            let Some(request) = request
                .event()
                .declaration()
                .request_parts()
                .and_then(|parts| (parts.revive)(request))
            else {
                continue;
            };
            let scope = envelope.resolved(scopes).scope.unwrap_or(ScopeId::ROOT);
            let worker = match (stored, reissue) {
                (_, None) => Some(stored),
                (Worker::Job(stored), Some(reissue)) => {
                    reissue.workers.get(&stored).map(|&id| id.into())
                }
                (Worker::Kernel(_), Some(_)) => None,
            };
            if let Some((Worker::Job(worker), reissue)) = worker.zip(reissue)
                && !reissue.answered.contains(&id)
                && let Some(Some(mail)) = self.services.mailboxes.get_mut(worker.0)
            {
                request.ask_again(id, self.services.requests.ticket(id), mail);
            }
            self.open_request(
                id,
                Open {
                    scope,
                    worker: worker.unwrap_or(stored),
                    timeout,
                    request,
                },
            );
            if worker.is_none() {
                self.fail_request(id, RequestError::Cancelled);
            }
        }
    }
}
