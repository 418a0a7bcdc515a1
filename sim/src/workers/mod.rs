//! The threads that work beside the tick. Each reads a view of the world, and answers with events.

pub mod ai;
mod grid;
pub mod navigation;
pub mod physics;
mod view;

use std::path::PathBuf;
use std::sync::Arc;

use rayon::ThreadPool;
use tickwright::{Error, Job, Kernel, Views, WorkerConfig, WorkerTask};

use crate::world::World;
use crate::world::map::Map;
use crate::world::rules::Rate;
use crate::world::variables::Variables;
use ai::Ai;
use navigation::Navigation;
use physics::Physics;
use view::View;

/// Adds a match's workers to its kernel.
pub struct WorkerFactory {
    pub rate: Rate,
    pub variables: Variables,
    pub pool: Arc<ThreadPool>,
    pub lane_bytes: usize,
    /// The folder for the bots' graphs.
    pub cache: Option<PathBuf>,
    /// The map, if its graph is to be built before the match starts.
    pub map_to_prepare: Option<Arc<Map>>,
    pub is_lockstep: bool,
    /// The workers are left here, for whoever steps the match. With `None` each gets a thread.
    pub tasks: Option<Vec<WorkerTask>>,
}

impl WorkerFactory {
    /// Adds the AI and the navigation.
    pub fn add_ai(&mut self, kernel: &mut Kernel<World>) -> Result<(), Error> {
        let mut ai = Ai::new(self.variables.clone());
        let mut navigation = Navigation::new(self.rate, self.variables.clone(), self.cache.clone());
        if let Some(map) = &self.map_to_prepare {
            navigation.prepare(map, navigation::MAX_PREPARATION);
        }
        let views = view::for_bots(kernel)?;
        self.add(kernel, "ai", &views, move |job, view| ai.run(job, view))?;
        self.add(kernel, navigation::WORKER, &views, move |job, view| {
            navigation.run(job, view)
        })
    }

    pub fn add_physics(&mut self, kernel: &mut Kernel<World>) -> Result<(), Error> {
        // Beside a running tick and network, two threads add no core, and each hand-over to one waits for the scheduler.
        let fans_out = self.is_lockstep || self.pool.current_num_threads() > 2;
        let mut physics = Physics::new(self.rate, self.variables.clone(), fans_out);
        let views = view::for_physics(kernel)?;
        self.add(kernel, "physics", &views, move |job, view| {
            physics.run(job, view)
        })
    }

    fn add(
        &mut self,
        kernel: &mut Kernel<World>,
        name: &str,
        views: &Views<View>,
        work: impl FnMut(&mut Job, &View) + Send + 'static,
    ) -> Result<(), Error> {
        let config = WorkerConfig::new(name)
            .lockstep(self.is_lockstep)
            .pool(self.pool.clone())
            .lane_capacity_bytes(self.lane_bytes);
        match &mut self.tasks {
            Some(tasks) => tasks.push(kernel.add_worker(config, views, work)?),
            None => _ = kernel.spawn_worker(config, views, work)?,
        }
        Ok(())
    }
}
