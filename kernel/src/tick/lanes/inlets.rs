//! The tick's end of every lane.

use std::sync::Arc;

use super::{Intake, LaneCounters};
use crate::base::ids::{BridgeId, WorkerId};
use crate::erased::One;
use crate::event::Event;
use crate::lockfree::pool::Merger;
use crate::lockfree::ring::{Consumer, Producer};
use crate::lockfree::streaks::{Portion, StreakConsumer};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;
use crate::tick::hooks::Hooks;

pub(crate) enum InletSource {
    Lane(StreakConsumer),
    Pool(Merger),
    Worker(WorkerId),
    Bridge(Box<BridgeInlet>),
}

/// New lanes reach the tick as events in a ring of their own, so that it needs no lock to get them.
#[derive(Event)]
#[event(name = "tickwright.inlet")]
pub(super) struct Inlet {
    pub(super) source: InletSource,
    pub(super) counters: Arc<LaneCounters>,
}

pub(crate) struct Inlets {
    arrivals: Consumer,
    /// In the order of opening. Allocated for the most there may be.
    open: Vec<Inlet>,
    /// Takes finished lanes back, since freeing them here could wait for their opener's allocator.
    departures: Producer,
}

impl Inlets {
    pub(super) fn new(arrivals: Consumer, departures: Producer, max_lanes: usize) -> Self {
        let open = Vec::with_capacity(max_lanes);
        Self {
            arrivals,
            open,
            departures,
        }
    }

    /// False if a drain would do nothing.
    #[inline]
    pub(crate) fn may_have_news(&self) -> bool {
        let may_have_news = |inlet: &Inlet| match &inlet.source {
            InletSource::Lane(consumer) => consumer.has_news(),
            InletSource::Pool(merger) => merger.has_news(),
            InletSource::Worker(_) | InletSource::Bridge(_) => true,
        };
        self.arrivals.has_news() || self.open.iter().any(may_have_news)
    }

    /// Delivers what each lane holds when it is reached, and lets go of the finished ones. `land` does so for
    /// a worker: it returns how many events it delivered, and whether they were the last.
    pub(crate) fn drain<W: 'static>(
        &mut self,
        cx: &mut Context<'_, W>,
        dispatcher: &mut Dispatcher<W>,
        mut land: impl FnMut(WorkerId, &mut Context<'_, W>, &mut Dispatcher<W>) -> (u64, bool),
    ) {
        self.admit_arrivals();
        let finished = self.open.extract_if(.., |inlet| {
            let (events, is_finished) = match &mut inlet.source {
                InletSource::Lane(consumer) => {
                    let mut events = 0;
                    consumer.drain(&mut |portion| {
                        events += match portion {
                            Portion::Records(reader) => Core::deliver_lane(dispatcher, cx, reader),
                            Portion::Run(run) => dispatcher.deliver_run(cx, run),
                        };
                    });
                    (events, consumer.is_finished())
                }
                InletSource::Pool(merger) => {
                    let mut events = 0;
                    merger.drain(|reader| events += Core::deliver_lane(dispatcher, cx, reader));
                    (events, merger.is_finished())
                }
                InletSource::Worker(worker) => land(*worker, cx, dispatcher),
                InletSource::Bridge(crossing) => Core::deliver_crossing(dispatcher, cx, crossing),
            };
            inlet.counters.add_events(events);
            is_finished
        });
        for inlet in finished {
            // A lane counts as open until it is taken out of this ring, so there is room.
            let _ = self.departures.push(&mut One::new(inlet));
        }
    }

    /// Refuses all further pushes and lanes, and wakes whoever waits for room.
    pub(crate) fn close(&mut self) {
        // First, so that a lane which is opening just now is either refused or admitted here.
        self.arrivals.remote().close();
        self.admit_arrivals();
        for inlet in &self.open {
            match &inlet.source {
                InletSource::Lane(consumer) => consumer.remote().close(),
                InletSource::Pool(merger) => merger.close(),
                InletSource::Bridge(crossing) => crossing.intake.remote().close(),
                InletSource::Worker(_) => {}
            }
        }
    }

    fn admit_arrivals(&mut self) {
        self.arrivals.refresh();
        while let Some(inlet) = self.arrivals.reader().take::<Inlet>() {
            self.open.push(inlet);
        }
        self.arrivals.release();
    }
}

/// The incoming half of a bridge.
pub(crate) struct BridgeInlet {
    pub(crate) intake: Intake,
    pub(crate) id: BridgeId,
    pub(crate) name: Arc<str>,
    pub(crate) is_announced: bool,
}
