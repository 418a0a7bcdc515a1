//! Instances and tables as checkpoints hold them, in buffers that are used again.

use std::ops::Range;
use std::sync::Arc;

use super::HandlerRuntime;
use super::cache::CacheUse;
use super::stored::{InstanceView, LoadedInstance, LoadedInstances, LoadedTables};
use crate::base::codec::Values;
use crate::base::codec::bytes::{Cursor, StateError};
use crate::base::codec::purpose::Purpose;
use crate::base::fault::contain;
use crate::base::ids::TagId;
use crate::tick::core::Core;

#[derive(Default)]
pub(crate) struct HandlersCopy {
    /// As in a snapshot. It is empty if no handlers were in use.
    tables: Vec<u8>,
    is_loading: bool,
    has_dormant: bool,
    instances: Vec<InstanceCopy>,
    args: String,
    states: Vec<u8>,
}

struct InstanceCopy {
    tag: TagId,
    kind: u16,
    table: Arc<str>,
    is_cached: bool,
    /// These two are places in the copy's buffers.
    args: Range<usize>,
    state: Option<Range<usize>>,
}

/// A copy that has been checked.
pub(crate) enum ReadHandlers {
    /// The same rows serve, so each instance can be given its state where it is.
    InPlace,
    Anew(Option<Box<LoadedTables>>, LoadedInstances),
}

impl HandlersCopy {
    /// Roughly what it takes.
    pub(crate) fn bytes(&self) -> usize {
        self.tables.len() + size_of_val(&self.instances[..]) + self.args.len() + self.states.len()
    }
}

impl<W> HandlerRuntime<W> {
    fn has_dormant(&self) -> bool {
        (self.book.stacks.iter()).any(|stack| !stack.dormant.is_empty())
    }

    pub(crate) fn copy_to(&self, copy: &mut HandlersCopy) -> Result<(), StateError> {
        copy.tables.clear();
        copy.instances.clear();
        copy.args.clear();
        copy.states.clear();
        if !self.book.is_in_use() {
            return Ok(());
        }
        copy.is_loading = self.book.is_loading;
        copy.has_dormant = self.has_dormant();
        (self.book).write_tables(Purpose::Snapshot, &mut copy.tables)?;
        let values = &mut Values::default();
        self.each_instance(self.book.tags.all(), true, &mut |instance| {
            let InstanceView {
                tag,
                kind,
                is_cached,
                ..
            } = instance;
            let (args_start, state_start) = (copy.args.len(), copy.states.len());
            copy.args.push_str(instance.args);
            let handler = &self.book.kinds[usize::from(kind)];
            let store =
                |state| StateError::catch(|| handler.coder.store(state, values, &mut copy.states));
            let stored = (instance.state.map(store).transpose())
                .map_err(|error| error.of("handler", &handler.name))?;
            copy.instances.push(InstanceCopy {
                tag,
                kind,
                table: instance.table.clone(),
                is_cached,
                args: args_start..copy.args.len(),
                state: stored.map(|()| state_start..copy.states.len()),
            });
            Ok(())
        })
    }
}

impl<W: 'static> Core<W> {
    /// Does what may refuse, and leaves the state as it is.
    pub(crate) fn read_handlers_copy(
        &mut self,
        copy: &HandlersCopy,
        scratch: &mut Vec<u8>,
    ) -> Result<ReadHandlers, StateError> {
        let handlers = &self.services.handlers;
        scratch.clear();
        handlers.book.write_tables(Purpose::Snapshot, scratch)?;
        let is_in_place = *scratch == copy.tables && !copy.has_dormant && !handlers.has_dormant();
        let mut loaded = Vec::new();
        for instance in &copy.instances {
            let handler = &handlers.book.kinds[usize::from(instance.kind)];
            let bytes = instance.state.clone().map(|state| &copy.states[state]);
            let state = StateError::catch(|| match bytes {
                Some(bytes) if is_in_place => handler.coder.load_into(bytes, None).map(|()| None),
                bytes => bytes.map(|bytes| handler.coder.load(bytes)).transpose(),
            });
            let state = state.map_err(|error| error.of("handler", &handler.name))?;
            loaded.extend((!is_in_place).then(|| LoadedInstance {
                tag: instance.tag,
                kind: instance.kind,
                args: copy.args[instance.args.clone()].to_owned(),
                table: instance.table.clone(),
                is_cached: instance.is_cached,
                state,
            }));
        }
        if is_in_place {
            return Ok(ReadHandlers::InPlace);
        }
        let read = || StateError::catch(|| self.read_tables(&mut Cursor::new(&copy.tables)));
        let tables = (!copy.tables.is_empty()).then(read).transpose()?;
        Ok(ReadHandlers::Anew(
            tables.map(Box::new),
            LoadedInstances(loaded),
        ))
    }

    pub(crate) fn install_handlers_copy(&mut self, copy: &HandlersCopy, read: ReadHandlers) {
        if let ReadHandlers::Anew(tables, instances) = read {
            return self.install_handlers(tables.map(|tables| *tables), instances);
        }
        self.forget_instances();
        self.services.handlers.book.is_loading = copy.is_loading;
        for instance in &copy.instances {
            let (tag, handlers) = (instance.tag, &mut *self.services.handlers);
            // They all had room under these limits, so none evicts another.
            let is_kept =
                !instance.is_cached || !matches!(handlers.book.cache.admit(tag), CacheUse::Passed);
            let Some(bytes) = instance.state.clone().filter(|_| is_kept) else {
                continue;
            };
            let mut runner = handlers.take_runner(tag);
            let coder = &handlers.book.kinds[usize::from(instance.kind)].coder;
            let loaded =
                contain(|| coder.load_into(&copy.states[bytes], Some(runner.state_place())));
            handlers.runners[tag.index()] = Some(runner);
            if let Err(message) = loaded.and_then(|loaded| loaded.map_err(|error| error.0)) {
                self.handler_failed(tag, message);
            }
        }
    }
}
