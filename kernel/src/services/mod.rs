//! All that stands around the tick.
//!
//! From the bottom up: `threads`, `content`, `pacing`, `observe`, `persist`. The tick reaches them
//! only through `hooks`.

pub(crate) mod content;
pub(crate) mod events;
pub(crate) mod hooks;
pub(crate) mod observe;
pub mod own_events;
pub(crate) mod pacing;
pub(crate) mod persist;
pub(crate) mod threads;

use std::sync::Arc;

use crate::base::watched::Watched;
use content::console::Console;
use content::cvars::Cvars;
use content::handlers::HandlerRuntime;
use content::registry::DataStore;
use persist::history::ObjectSections;
use persist::journal::Tape;
use persist::listener_order::ListenerOrder;
use persist::moving::Moving;
use threads::backpressure::Backpressure;
use threads::bridges::Bridges;
use threads::notice::Roster;
use threads::outbox::{Destination, Outbound};
use threads::requests::Requests;
use threads::tap::TapState;
use threads::workers::Mailbox;

/// The services' share of the core: what the host's callbacks may change while they run.
pub(crate) struct Services<W> {
    pub(crate) roster: Roster,
    /// The objects have changed in ways that were not marked.
    pub(crate) views_are_outdated: bool,
    pub(crate) tapping: TapState<W>,
    /// There while a journal is being recorded.
    pub(crate) tape: Option<Box<Tape>>,
    pub(crate) object_sections: ObjectSections<W>,
    /// The last that was asked for.
    pub(crate) listener_order: Option<Arc<ListenerOrder>>,
    pub(crate) moving: Moving<W>,
    pub(crate) mailboxes: Vec<Mailbox>,
    pub(crate) cvars: Watched<Cvars>,
    pub(crate) handlers: Watched<HandlerRuntime<W>>,
    pub(crate) data: Watched<DataStore>,
    pub(crate) console: Console<W>,
    /// This step is to run in full though paused. No step hands it on, so it is no part of the state.
    pub(crate) is_step_requested: bool,
    pub(crate) requests: Requests,
    pub(crate) bridges: Bridges,
    pub(crate) outbound: Outbound,
    pub(crate) backpressure: Backpressure,
}

impl<W> Services<W> {
    pub(crate) fn new() -> Self {
        Self {
            roster: Roster::default(),
            views_are_outdated: false,
            tapping: TapState::new(),
            tape: None,
            object_sections: ObjectSections::new(),
            listener_order: None,
            moving: Moving::new(),
            mailboxes: Vec::new(),
            cvars: Watched::default(),
            handlers: Watched::new(HandlerRuntime::new()),
            data: Watched::default(),
            console: Console::new(),
            is_step_requested: false,
            requests: Requests::default(),
            bridges: Bridges::default(),
            outbound: Outbound::default(),
            backpressure: Backpressure::default(),
        }
    }

    /// Whether an outbox, a tap or a bridge is open.
    #[inline]
    pub(crate) fn has_outlets(&self) -> bool {
        !(matches!(self.outbound.destination, Destination::None) && self.bridges.is_empty())
    }

    /// The objects have been replaced, so the views and the tap must be shown them all.
    pub(crate) fn forget_shown_objects(&mut self) {
        self.views_are_outdated = true;
        self.tapping.start_afresh();
    }
}
