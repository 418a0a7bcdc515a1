//! What of a ghost joins the connection's ordered RPCs: the state that an RPC on it is to find, its last
//! state, and its removal. Those are copies, so sending them again can show nothing that came later.

use std::collections::VecDeque;

use tickwright::Tick;

use super::Ghosting;
use super::record::StateRecord;
use super::table::GhostState;
use crate::protocol::bits::Blob;
use crate::protocol::packet::Content;
use crate::protocol::rpc::RpcSender;

/// A ghost whose scope or owner has been decided anew, with how it stood before. Only the last decision
/// counts, so the order of a frame's changes shows nobody anything.
#[derive(Clone, Copy)]
pub(super) struct ScopeChange {
    pub(super) connection: usize,
    pub(super) ghost: u32,
    pub(super) was_in_scope: bool,
    pub(super) was_owned: bool,
}

impl ScopeChange {
    /// Call it before the ghost changes.
    pub(super) fn add(
        scope_changes: &mut VecDeque<Self>,
        connection: usize,
        id: u32,
        ghost: &mut GhostState,
    ) {
        if !std::mem::replace(&mut ghost.is_scope_changing, true) {
            scope_changes.push_back(Self {
                connection,
                ghost: id,
                was_in_scope: ghost.is_in_scope,
                was_owned: ghost.is_owned,
            });
        }
    }
}

impl Ghosting {
    /// The connection that `apply_scope_change` is to be called for.
    pub(crate) fn next_scope_change(&self) -> Option<usize> {
        self.scope_changes.front().map(|change| change.connection)
    }

    /// A ghost whose class has changed leaves, with its last state, and comes again.
    pub(super) fn note_new_class(&mut self, number: u32) {
        let replica = &self.replicas.all[number as usize];
        if !self.former.had_other_class(replica) {
            return;
        }
        for watcher in &replica.watchers {
            let (connection, id) = (watcher.connection(), watcher.ghost());
            let ghost = &mut self.tables[connection].ghosts[id as usize];
            ScopeChange::add(&mut self.scope_changes, connection, id, ghost);
        }
    }

    pub(crate) fn apply_scope_change(&mut self, rpcs: &mut RpcSender) {
        let Some(change) = self.scope_changes.pop_front() else {
            return;
        };
        let (table, id) = (&mut self.tables[change.connection], change.ghost);
        let ghost = &mut table.ghosts[id as usize];
        ghost.is_scope_changing = false;
        let replica = &self.replicas.all[ghost.replica as usize];
        let (is_in_scope, is_owned) = (ghost.is_in_scope, ghost.is_owned);
        let leaves = ghost.was_sent && (!is_in_scope || self.former.had_other_class(replica));
        if leaves {
            ghost.is_owned = change.was_owned;
            // One that is gone was in scope to its end.
            self.queue_state(change.connection, id, replica.is_alive, rpcs);
            let table = &mut self.tables[change.connection];
            rpcs.add_ghost(Content::Removal, id, self.tick, Blob::EMPTY, table);
            table.note_removed(id);
            table.ghosts[id as usize].is_owned = is_owned;
        }
        if !is_in_scope {
            self.free_if_removed(change.connection, id);
        } else if leaves || !change.was_in_scope || change.was_owned != is_owned {
            self.tables[change.connection].renew(id);
        }
    }

    /// Queues what the peer may lack of a ghost's newest state.
    pub(crate) fn catch_up(&mut self, connection: usize, id: u32, rpcs: &mut RpcSender) {
        self.queue_state(connection, id, false, rpcs);
    }

    fn queue_state(&mut self, connection: usize, id: u32, is_former: bool, rpcs: &mut RpcSender) {
        let table = &mut self.tables[connection];
        let replica = &self.replicas.all[table.ghosts[id as usize].replica as usize];
        // Within a frame, finding the ghost's own mark spares the others their fast path.
        if !self.is_in_frame {
            table.take_marks();
        }
        let (number, state, marked, tick): (_, &[u64], _, Tick) = if is_former {
            let number = (self.former).state_of(replica, &self.classes, &mut self.words);
            (number, &self.words, 0, self.former_tick)
        } else {
            let marked = self.former.changed_parts(replica);
            (replica.class, &replica.state, marked, self.tick)
        };
        let lacking = table.take_lacking(id, marked);
        let (ghost, writer) = (&mut table.ghosts[id as usize], &mut self.writer);
        let record = StateRecord::new(ghost, lacking, replica.object, number, &self.classes, state);
        let content = record.content;
        if content == Content::Update && record.parts == 0 {
            return;
        }
        record.put(writer);
        (record.blobs()).for_each(|blob| writer.texts.extend_from_slice(blob.text_bytes()));
        self.words.clear();
        Blob::append(writer, &mut self.words);
        // All that follows of it waits for this.
        ghost.is_confirmed = true;
        ghost.was_sent = true;
        rpcs.add_ghost(content, id, tick, Blob(&self.words), table);
    }

    /// One of the messages that hold a ghost has arrived, as have all before it.
    pub(crate) fn let_go(&mut self, connection: usize, id: u32, was_late: bool) {
        self.tables[connection].let_go(id, was_late);
        self.free_if_removed(connection, id);
    }

    fn free_if_removed(&mut self, connection: usize, id: u32) {
        if let Some(number) = self.tables[connection].free_if_removed(id) {
            self.replicas.unwatch(number, connection);
        }
    }
}
