//! The host's own code that runs in every step.

use std::mem;
use std::sync::Arc;

use crate::base::error::Error;
use crate::base::fault::{Culprit, contain};
use crate::base::rng::Rng;
use crate::base::sorting::sort_by;
use crate::base::zones::zone;
use crate::tick::census::{ModuleStats, Timing};
use crate::tick::context::Context;
use crate::tick::dispatch::Dispatcher;
use crate::tick::meters::Meter;

type ModuleFn<W> = Box<dyn FnMut(&mut Context<'_, W>) + Send>;

struct Module<W> {
    name: Arc<str>,
    run: ModuleFn<W>,
    rng: Rng,
    enabled: bool,
    meter: Meter,
}

/// In the order of declaration.
pub(crate) struct Modules<W>(Vec<Module<W>>);

impl<W: 'static> Modules<W> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    pub(crate) fn add(&mut self, name: &str, seed: &Rng, run: ModuleFn<W>) -> Result<(), Error> {
        if self.0.iter().any(|module| *module.name == *name) {
            return Err(Error::name_taken(name, "a module"));
        }
        self.0.push(Module {
            name: name.into(),
            run,
            rng: seed.fork_named("module", name),
            enabled: true,
            meter: Meter::default(),
        });
        Ok(())
    }

    /// By name.
    pub(crate) fn streams(&self) -> Vec<(Arc<str>, Rng)> {
        let mut streams = Vec::from_iter(
            self.0
                .iter()
                .map(|module| (module.name.clone(), module.rng.clone())),
        );
        sort_by(&mut streams, |a, b| a.0.cmp(&b.0));
        streams
    }

    /// A module without one starts its stream from the seed.
    pub(crate) fn set_streams(&mut self, seed: &Rng, streams: Vec<(Arc<str>, Rng)>) {
        let mut streams = std::collections::HashMap::<_, _>::from_iter(streams);
        for module in &mut self.0 {
            module.rng = (streams.remove(&module.name))
                .unwrap_or_else(|| seed.fork_named("module", &module.name));
        }
    }

    /// From what `rngs` gave. A module that has been added since starts its stream from the seed.
    pub(crate) fn set_streams_in_order(&mut self, seed: &Rng, streams: &[Rng]) {
        for (index, module) in self.0.iter_mut().enumerate() {
            module.rng = (streams.get(index).cloned())
                .unwrap_or_else(|| seed.fork_named("module", &module.name));
        }
    }

    pub(crate) fn named_rngs(&self) -> impl Iterator<Item = (&str, &Rng)> {
        self.0.iter().map(|module| (&*module.name, &module.rng))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn rngs(&self) -> impl Iterator<Item = &Rng> {
        self.0.iter().map(|module| &module.rng)
    }

    pub(crate) fn census(&self, timing_of: &dyn Fn(&Meter) -> Timing) -> Vec<ModuleStats> {
        Vec::from_iter(self.0.iter().map(|module| ModuleStats {
            name: module.name.clone(),
            enabled: module.enabled,
            timing: timing_of(&module.meter),
        }))
    }

    pub(crate) fn run(&mut self, cx: &mut Context<'_, W>, dispatcher: &mut Dispatcher<W>) {
        for module in self.0.iter_mut().filter(|module| module.enabled) {
            if cx.core.halted {
                return;
            }
            zone!(cx.core.zones, Module, cx.core.tick, "module", module.name);
            mem::swap(&mut cx.core.rng, &mut module.rng);
            let sample = cx.core.meters.sampler.begin(&mut module.meter);
            let ran = contain(|| (module.run)(cx));
            if let Some(sample) = sample {
                cx.core.meters.sampler.end(&mut module.meter, sample);
            }
            mem::swap(&mut cx.core.rng, &mut module.rng);
            if let Err(message) = ran {
                module.enabled = !cx.core.fault(
                    Culprit::Module {
                        name: module.name.clone(),
                    },
                    message,
                );
            }
            dispatcher.attend(cx);
        }
    }
}
