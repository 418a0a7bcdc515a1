//! The navigation worker: it keeps a graph of where a bot can walk, jump and drop, and finds paths on request.
//!
//! An answer depends on nothing but the request, the rules and the terrain as it is now. So a match comes out the
//! same whether the graph was cached, built, or mended bit by bit.

mod cache;
mod graph;
mod search;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use glam::Vec2;
use serde::{Deserialize, Serialize};
use tickwright::{Event, Job, Question};

use super::view::View;
use crate::world::body::Who;
use crate::world::map::Map;
use crate::world::pilot::Leg;
use crate::world::rules::Rate;
use crate::world::scopes::MapScope;
use crate::world::terrain::Solids;
use crate::world::variables::Variables;
use cache::CacheEntry;
use graph::{Graph, Walker};
use search::Search;

pub const WORKER: &str = "navigation";
/// The longest that a match's start waits for its graph.
pub const MAX_PREPARATION: Duration = Duration::from_secs(2);

/// Asks for a bot's way to a point, or to as near it as can be reached.
#[derive(Event, Clone, Debug, Serialize, Deserialize)]
#[event(name = "navigation.find_path", audiences(MapScope), codec, reply = Vec<Leg>)]
pub struct FindPath {
    pub bot: Who,
    pub from: Vec2,
    pub to: Vec2,
}

pub struct Navigation {
    rate: Rate,
    variables: Variables,
    /// The folder.
    cache: Option<PathBuf>,
    /// With the map that it is of.
    graph: Option<(Arc<Map>, Graph)>,
    search: Search,
}

impl Navigation {
    pub fn new(rate: Rate, variables: Variables, cache: Option<PathBuf>) -> Self {
        Self {
            rate,
            variables,
            cache,
            graph: None,
            search: Search::default(),
        }
    }

    /// Builds the graph before the clock starts, so that this does not take a core from the first seconds.
    pub fn prepare(&mut self, map: &Arc<Map>, limit: Duration) {
        let start = Instant::now();
        while !self.work_toward(map) && start.elapsed() < limit {}
    }

    /// Builds a slice of that map's graph, and returns whether it is complete.
    fn work_toward(&mut self, map: &Arc<Map>) -> bool {
        let (walker, cache) = (
            Walker::new(self.variables.read(), self.rate),
            self.cache.as_deref(),
        );
        self.graph.take_if(|(known, graph)| {
            !Arc::ptr_eq(known, map) || graph.walker.manner() != walker.manner()
        });
        let (_, graph) =
            (self.graph).get_or_insert_with(|| (map.clone(), load(Solids::of(map), walker, cache)));
        build_on(graph, cache);
        graph.is_built()
    }

    pub fn run(&mut self, job: &mut Job, view: &View) {
        if let Some(map) = &view.map {
            self.work_toward(map);
        }
        let Some((_, graph)) = &mut self.graph else {
            return;
        };
        let mut is_current = false;
        job.receive(|job, question: Question<FindPath>| {
            if !std::mem::replace(&mut is_current, true) {
                graph.follow(&view.terrain.solids);
            }
            let FindPath { from, to, .. } = question.request;
            job.emit(question.answer(self.search.find(graph, from, to)));
        });
    }
}

/// Unbuilt, unless the cache has it.
fn load(solids: Solids, walker: Walker, cache: Option<&Path>) -> Graph {
    let mut graph = Graph::unbuilt(solids, walker);
    if let Some(leaps) = cache.and_then(|folder| CacheEntry::of(&graph, folder).read()) {
        graph.fill(leaps);
    }
    graph
}

/// Returns whether this has completed it.
fn build_on(graph: &mut Graph, cache: Option<&Path>) -> bool {
    let is_complete = graph.build_some();
    if let Some(entry) = cache
        .filter(|_| is_complete)
        .map(|folder| CacheEntry::of(graph, folder))
        && let Err(error) = entry.write(&graph.whole_leaps)
    {
        tracing::warn!(
            "the bots' graph cannot be cached in {:?}: {error}",
            entry.path
        );
    }
    is_complete
}
