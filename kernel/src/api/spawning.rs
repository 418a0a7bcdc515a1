//! A second kernel on a thread of its own.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::pacer::Pacer;
use crate::base::error::Error;
use crate::base::ids::BridgeId;
use crate::erased::Queue;
use crate::event::Event;
use crate::event::envelope::Outgoing;
use crate::kernel::Kernel;
use crate::tick::dispatch::Priority;
use crate::tick::events::QuitRequested;
use crate::tick::lanes::LaneConfig;

impl<W: 'static> Kernel<W> {
    /// Runs another kernel at its own tick rate on a new thread, joined to this one by a
    /// [bridge](crate::BridgeEnd), which it knows as `"parent"`. The first event to cross is `startup`,
    /// which need not be declared `bridged`.
    ///
    /// Its faults arrive here as [`WorkerFailed`](crate::events::WorkerFailed). It shuts down when it
    /// hears [`QuitRequested`], halts or loses the bridge, and that arrives as
    /// [`WorkerExited`](crate::events::WorkerExited). Dropping this kernel **blocks** until then.
    ///
    /// # Errors
    /// Those of [`open_bridge`](Self::open_bridge) and [`attach_bridge`](Self::attach_bridge), or [`Error::Spawn`].
    pub fn spawn_kernel<V: Send + 'static, E: Event>(
        &mut self,
        config: impl Into<LaneConfig>,
        mut kernel: Kernel<V>,
        mut world: V,
        startup: E,
    ) -> Result<BridgeId, Error> {
        let config = config.into();
        let name = config.name.clone();
        let (bridge, far_end) = self.open_bridge(config)?;
        let parent = kernel.attach_bridge("parent", far_end)?;
        let core = &mut *self.core;
        let mut first = Queue::default();
        first.push_unlimited(&mut Outgoing::new(startup));
        (first.reader()).open(|envelope, startup| core.post_over(bridge, envelope, startup));
        core.services.bridges.flush(&mut core.counts);

        // Relaxed: only the new thread touches it, once that has the kernel.
        let quits = Arc::new(AtomicBool::new(false));
        let heard = quits.clone();
        kernel.on_with_priority(Priority(i32::MIN), move |_, _: &QuitRequested| {
            heard.store(true, Relaxed);
        });
        self.threads.spawn(&name, move || {
            Pacer::new().run(&mut kernel, &mut world, |beat| {
                match quits.load(Relaxed) || !beat.kernel.core.services.bridges.is_open(parent) {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                }
            });
            kernel.shutdown(&mut world);
        })?;
        Ok(bridge)
    }
}
