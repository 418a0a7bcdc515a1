//! A round of packets, for the connections that are due.

use std::time::Duration;

use rayon::prelude::*;

use super::{Endpoint, Shared};
use crate::protocol::bits::BitWriter;
use crate::protocol::transport::Transport;

/// With fewer pending ghosts than this, waking a pool takes longer than packing them.
const MIN_PARALLEL_GHOSTS: usize = 4096;
/// How soon a transport that had no room is asked again, unless a turn comes before.
const RETRY_PERIOD: Duration = Duration::from_millis(2);

impl Endpoint {
    /// Returns when more will be due.
    pub(super) fn send_packets(&mut self, transport: &mut dyn Transport) -> Duration {
        self.flush_packets(transport);
        let mut is_first_pass = true;
        while let Some(ghosts) = self.plan(transport, std::mem::take(&mut is_first_pass)) {
            self.pack(ghosts);
            self.flush_packets(transport);
        }
        self.finish_sending(transport)
    }

    fn flush_packets(&mut self, transport: &mut dyn Transport) {
        (self.agenda.due_of(&mut self.connections, self.shared.now))
            .for_each(|connection| connection.flush(transport));
    }

    /// Returns how many ghosts a pass might write, if any connection has one to make.
    fn plan(&mut self, transport: &mut dyn Transport, is_first_pass: bool) -> Option<usize> {
        let (tables, now) = (&self.shared.context.ghosting.tables, self.shared.now);
        (self.agenda.due_of(&mut self.connections, now))
            .filter_map(|connection| {
                connection.plan(&tables[connection.number], transport, now, is_first_pass)
            })
            .reduce(|sum, ghosts| sum + ghosts)
    }

    fn pack(&mut self, ghosts: usize) {
        let (now, shared) = (self.shared.now, &mut self.shared);
        let is_much = ghosts >= MIN_PARALLEL_GHOSTS && self.numbers.len() > 1;
        let pool = shared.settings.pool.as_ref().filter(|_| is_much);
        let threads = pool.map_or(1, |pool| pool.current_num_threads());
        let (source, tables, packers) = shared.context.ghosting.for_packing(threads);
        let Some(pool) = pool else {
            for connection in self.agenda.due_of(&mut self.connections, now) {
                (tables.get(connection.number + 1).into_iter()).for_each(|next| next.look_ahead());
                let table = &mut tables[connection.number];
                connection.pack(table, source, now, (&mut packers[0], &mut shared.writer));
            }
            return;
        };
        let share = tables.len().div_ceil(threads);
        let shares = (self.connections.par_chunks_mut(share)).zip(tables.par_chunks_mut(share));
        pool.install(|| {
            shares
                .zip(packers)
                .for_each(|((connections, tables), packer)| {
                    let writer = &mut BitWriter::new();
                    for (connection, table) in connections.iter_mut().zip(tables) {
                        (connection.iter_mut())
                            .for_each(|it| it.pack(table, source, now, (packer, writer)));
                    }
                });
        });
    }

    /// Sends headers and streams, renews the agenda, and returns the agenda's earliest time.
    fn finish_sending(&mut self, transport: &mut dyn Transport) -> Duration {
        let Shared {
            settings,
            context,
            writer,
            now,
            ..
        } = &mut self.shared;
        let (now, keep_alive) = (*now, (settings.timeout / 10).min(Duration::from_secs(1)));
        let mut soonest = self.agenda.soonest_after(now);
        for (number, connection) in self.connections.iter_mut().enumerate() {
            if self.agenda.is_due(number, now)
                && let Some(connection) = connection
            {
                let table = &context.ghosting.tables[number];
                let due = connection.finish_sending(table, transport, now, keep_alive, writer);
                let deadline = connection.deadline(settings.timeout);
                self.agenda.set(number, due.unwrap_or(now).min(deadline));
                soonest = soonest.min(due.unwrap_or(now + RETRY_PERIOD)).min(deadline);
            }
        }
        soonest
    }
}
