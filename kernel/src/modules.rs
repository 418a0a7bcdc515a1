//! The host's own code that runs in every step.

use std::mem;
use std::sync::Arc;

use crate::dispatch::Dispatcher;
use crate::fault::contain;
use crate::{Context, Culprit, Error, Rng};

type Run<W> = Box<dyn FnMut(&mut Context<'_, W>) + Send>;

struct Module<W> {
    name: Arc<str>,
    run: Run<W>,
    rng: Rng,
    enabled: bool,
}

/// In the order of declaration.
pub(crate) struct Modules<W>(Vec<Module<W>>);

impl<W: 'static> Modules<W> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    pub(crate) fn add(&mut self, name: &str, seed: &Rng, run: Run<W>) -> Result<(), Error> {
        if self.0.iter().any(|module| *module.name == *name) {
            return Err(Error::name_taken(name, "a module"));
        }
        self.0.push(Module {
            name: name.into(),
            run,
            rng: seed.fork_named("module", name),
            enabled: true,
        });
        Ok(())
    }

    pub(crate) fn run(&mut self, cx: &mut Context<'_, W>, dispatcher: &mut Dispatcher<W>) {
        for module in self.0.iter_mut().filter(|module| module.enabled) {
            if cx.core.halted {
                return;
            }
            mem::swap(&mut cx.core.rng, &mut module.rng);
            let ran = contain(|| (module.run)(cx));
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
