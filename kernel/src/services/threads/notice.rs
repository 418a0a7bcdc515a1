//! What workers, bridges and slow readers do to a kernel beside sending events. Each such input is a [`Notice`],
//! so that a journal can record it and a replay can do without them.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::backpressure::Exit;
use super::events::{WorkerExited, WorkerFailed, WorkerStarted};
use crate::base::fault::Culprit;
use crate::base::ids::{BridgeId, RequestId, Worker, WorkerId};
use crate::base::time::Tick;
use crate::event::request::RequestError;
use crate::tick::context::Context;
use crate::tick::dispatch::Dispatcher;
use crate::tick::events::Alert;
use crate::tick::hooks::Hooks;

/// All that simulation code can learn about workers and bridges.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Roster {
    /// By worker.
    pub(crate) names: Vec<Arc<str>>,
    /// By worker, the tick of the view behind its newest result.
    pub(crate) view_ticks: Vec<Tick>,
    /// Those that have not exited.
    pub(crate) present: Vec<Worker>,
}

impl Roster {
    pub(crate) fn add_job(&mut self, worker: WorkerId, name: Arc<str>) {
        self.names.push(name);
        self.view_ticks.push(Tick(0));
        self.present.push(worker.into());
    }

    pub(crate) fn add_bridge(&mut self, bridge: BridgeId) {
        self.present.push(bridge.into());
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Notice {
    Started(Worker, Arc<str>),
    /// The events that follow were made from the view of this tick.
    Landing(WorkerId, Tick),
    Failed(Worker, Arc<str>, String),
    /// Those of these requests that it was asked will have no answer.
    Lost(Worker, Range<RequestId>),
    Exited(Worker, Arc<str>),
    /// A broker has nobody to give this request to.
    Unheard(Worker, RequestId),
    /// These refuse events throughout the step. It comes before all else.
    Full(Vec<Exit>),
    /// Of a fault in the last step that came from load.
    Alert(String),
}

impl<W: 'static> Dispatcher<W> {
    /// Returns whether the fault policy disables the worker.
    pub(crate) fn notice(&mut self, cx: &mut Context<'_, W>, notice: Notice) -> bool {
        cx.core.keep_notice(|| notice.clone());
        let mut disables = false;
        match notice {
            Notice::Started(worker, name) => self.tell(cx, || WorkerStarted { worker, name }),
            Notice::Landing(worker, tick) => {
                (cx.core
                    .services
                    .roster
                    .view_ticks
                    .get_mut(worker.0)
                    .into_iter())
                .for_each(|view_tick| *view_tick = tick);
            }
            Notice::Failed(worker, name, message) => {
                // Another kernel's fault is its own.
                if let Worker::Job(_) = worker {
                    disables =
                        (cx.core).fault(Culprit::Worker { name: name.clone() }, message.clone());
                }
                self.tell(cx, || WorkerFailed {
                    worker,
                    name,
                    message,
                });
            }
            Notice::Lost(worker, requests) => {
                (cx.core).fail_requests(RequestError::JobFailed, requests, |asked| asked == worker);
            }
            Notice::Unheard(worker, request) => {
                let alone = request..request.next();
                (cx.core).fail_requests(RequestError::WorkerGone, alone, |asked| asked == worker);
            }
            Notice::Full(exits) => cx.core.services.backpressure.begin(exits),
            Notice::Alert(message) => self.tell(cx, || Alert::new(message)),
            Notice::Exited(worker, name) => {
                cx.core
                    .services
                    .roster
                    .present
                    .retain(|&present| present != worker);
                (cx.core).fail_requests(RequestError::WorkerGone, RequestId::ALL, |asked| {
                    asked == worker
                });
                self.tell(cx, || WorkerExited { worker, name });
            }
        }
        disables
    }
}
