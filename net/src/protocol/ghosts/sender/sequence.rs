//! What of a ghost joins the connection's ordered RPCs: the state that an RPC on it is to find, a state with a large
//! part, its last state, and its removal. Those are copies, so sending them again can show nothing that came later.

use std::mem::{replace, take};

use tickwright::Tick;

use super::record::State;
use super::shipping::{Haste, Patches};
use super::{Access, GhostTable, Ghosting, Packer};
use crate::protocol::bits::Blob;
use crate::protocol::ghosts::deltas::Width;
use crate::protocol::packet::Content;
use crate::protocol::rpc::RpcSender;

/// A ghost whose scope or access has been decided anew, with how it stood before. Only the last decision
/// counts, so the order of a frame's changes shows nobody anything.
#[derive(Clone, Copy)]
pub(super) struct ScopeChange {
    connection: usize,
    ghost: u32,
    was_in_scope: bool,
    former_access: Access,
}

impl Ghosting {
    /// Call it before the ghost changes.
    fn note_scope_change(&mut self, connection: usize, id: u32) {
        let ghost = &mut self.tables[connection].ghosts[id as usize];
        if !replace(&mut ghost.is_scope_changing, true) {
            self.scope_changes.push_back(ScopeChange {
                connection,
                ghost: id,
                was_in_scope: ghost.is_in_scope,
                former_access: ghost.access,
            });
        }
    }

    pub(in super::super) fn change_scope(
        &mut self,
        connection: usize,
        id: u32,
        is_in_scope: bool,
        access: Access,
    ) {
        let ghost = &self.tables[connection].ghosts[id as usize];
        if (ghost.is_in_scope, ghost.access) != (is_in_scope, access) {
            self.note_scope_change(connection, id);
        }
        let table = &mut self.tables[connection];
        let replica = &self.replicas.all[table.replicas[id as usize] as usize];
        let ghost = &mut table.ghosts[id as usize];
        ghost.is_in_scope = is_in_scope;
        ghost.set_access(access, &self.classes[usize::from(replica.class)]);
    }

    /// The connection that `apply_scope_change` is to be called for.
    pub(crate) fn next_scope_change(&self) -> Option<usize> {
        self.scope_changes.front().map(|change| change.connection)
    }

    /// A ghost whose class has changed leaves, with its last state, and comes again.
    pub(super) fn note_new_class(&mut self, number: u32) {
        let replica = &self.replicas.all[number as usize];
        if self.former.had_other_class(replica) {
            for watcher in replica.watchers.clone() {
                self.note_scope_change(watcher.connection(), watcher.ghost());
            }
        }
    }

    pub(crate) fn apply_scope_change(&mut self, rpcs: &mut RpcSender) {
        let Some(change) = self.scope_changes.pop_front() else {
            return;
        };
        let (connection, id) = (change.connection, change.ghost);
        let replica = &self.replicas.all[self.tables[connection].replicas[id as usize] as usize];
        let ghost = &mut self.tables[connection].ghosts[id as usize];
        ghost.is_scope_changing = false;
        let (is_in_scope, access) = (ghost.is_in_scope, ghost.access);
        let has_ended = !is_in_scope || self.former.had_other_class(replica);
        let leaves = has_ended && ghost.was_sent;
        if leaves {
            ghost.access = change.former_access;
            // One that is gone was in scope to its end.
            self.queue_state(connection, id, replica.is_alive, rpcs);
        }
        let table = &mut self.tables[connection];
        if has_ended && table.end_shipments(id, rpcs) | leaves {
            rpcs.add_ghost(Content::Removal, id, self.tick, Blob::EMPTY, table);
            let ghost = &mut table.ghosts[id as usize];
            ghost.access = access;
            ghost.was_sent = false;
            ghost.is_confirmed = false;
        }
        if !is_in_scope {
            self.free_if_removed(connection, id);
        } else if has_ended || !change.was_in_scope || change.former_access != access {
            table.renew(id);
        }
    }

    /// Queues what the peer may lack of a ghost's newest state.
    pub(crate) fn catch_up(&mut self, connection: usize, id: u32, rpcs: &mut RpcSender) {
        self.queue_state(connection, id, false, rpcs);
    }

    fn queue_state(&mut self, connection: usize, id: u32, is_former: bool, rpcs: &mut RpcSender) {
        let (table, mut words) = (&mut self.tables[connection], take(&mut self.former_words));
        let number = table.replicas[id as usize];
        let replica = &self.replicas.all[number as usize];
        // Within a frame, finding the ghost's own mark spares the others their fast path.
        if !self.is_in_frame {
            table.take_marks(&self.updates);
        }
        let (former_class, marked, tick) = match is_former {
            true => (
                Some(self.former.state_of(replica, &self.classes, &mut words)),
                0,
                self.former_tick,
            ),
            false => (None, self.former.changed_parts(replica), self.tick),
        };
        let (source, tables, packers) = self.for_packing(1);
        let (table, packer) = (&mut tables[connection], &mut packers[0]);
        let state = former_class.map_or(source.state_of(number), |class_number| State {
            class_number,
            class: &source.classes[usize::from(class_number)],
            words: &words,
            ..source.state_of(number)
        });
        let lacking = table.take_lacking(id, marked) | table.shipments.edited_parts(id);
        let (content, parts) = state.needed_by(&table.ghosts[id as usize], lacking);
        if content == Content::Creation || parts != 0 {
            let patches =
                table.plan_patches((id, parts), (state, Haste::Now), source, packer, rpcs);
            let record = Numbered {
                state,
                parts,
                patches,
                tick,
            };
            table.queue_numbered(id, record, source.counts_traffic, packer, rpcs);
        }
        self.former_words = words;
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

/// A state that is to go reliably.
pub(super) struct Numbered<'a> {
    pub(super) state: State<'a>,
    /// All that the peer may lack, but for large parts that are left out.
    pub(super) parts: u32,
    pub(super) patches: Patches,
    pub(super) tick: Tick,
}

impl GhostTable {
    pub(super) fn queue_numbered(
        &mut self,
        id: u32,
        record: Numbered<'_>,
        counts_traffic: bool,
        packer: &mut Packer,
        rpcs: &mut RpcSender,
    ) {
        let (state, ghost, writer) = (
            record.state,
            &mut self.ghosts[id as usize],
            &mut packer.writer,
        );
        let (content, parts) = state.needed_by(ghost, record.parts);
        state.put_whole(ghost, (content, parts), &record.patches, writer);
        (state.blobs(parts)).for_each(|blob| writer.texts.extend_from_slice(blob.text_bytes()));
        packer.words.clear();
        Blob::append_record(writer, &mut packer.words);
        // All that follows of it waits for this.
        ghost.is_confirmed = true;
        ghost.was_sent = true;
        rpcs.add_ghost(content, id, record.tick, Blob(&packer.words), self);
        let mut traffic = counts_traffic.then_some(&mut packer.traffic);
        (traffic.iter_mut()).for_each(|traffic| traffic.count(state, parts, || Width::WHOLE));
        self.note_shown(id, record.patches, |part, bits| {
            (traffic.iter_mut()).for_each(|traffic| traffic.add(state.class_number, part, bits));
        });
    }
}
