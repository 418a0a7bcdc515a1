//! What holds of a connection's ghost table at the end of each frame. Debug builds check it.

use super::table::bit_of;
use super::{GhostTable, Ghosting};
use crate::protocol::packet::RUN_LEN;

/// On average, for one table. A larger table is checked less often.
const GHOSTS_CHECKED_PER_FRAME: usize = 64;

fn require(holds: bool, flaw: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(flaw)
}

impl Ghosting {
    pub(super) fn assert_invariants(&self) {
        for (connection, table) in self.tables.iter().enumerate() {
            let frames_per_check = 1 + table.ghosts.len() / GHOSTS_CHECKED_PER_FRAME;
            if (table.frame as usize).is_multiple_of(frames_per_check)
                && let Err(flaw) = self.check_table(connection)
            {
                panic!("the ghost table of connection {connection} is broken: {flaw}");
            }
        }
    }

    fn check_table(&self, connection: usize) -> Result<(), &'static str> {
        let table = &self.tables[connection];
        table.check_queue()?;
        for (id, ghost) in (0..).zip(&table.ghosts) {
            match ghost.is_used {
                true => self.check_ghost(connection, id)?,
                false => require(table.holds[id as usize].records == 0, "a free id is held")?,
            }
        }
        require(
            table.watched().count() == table.len(),
            "the free ids are miscounted",
        )
    }

    fn check_ghost(&self, connection: usize, id: u32) -> Result<(), &'static str> {
        let table = &self.tables[connection];
        let (ghost, hold) = (&table.ghosts[id as usize], &table.holds[id as usize]);
        let replica = &self.replicas.all[table.replicas[id as usize] as usize];
        let block = &table.blocks[id as usize / RUN_LEN];
        let is_queued = (block.waiting | block.resting) & bit_of(id) != 0;
        let class = &self.classes[usize::from(replica.class)];
        let has_news = table.lacking[id as usize] & ghost.updated != 0;
        let will_wait = hold.unsent > 0 || table.shipments.edited_parts(id) != 0;
        require(
            replica.ghost_at(connection) == Some(id),
            "a ghost is not among its replica's watchers",
        )?;
        require(
            ghost.is_held == (hold.records > 0) && hold.unsent <= hold.records,
            "a ghost's hold is miscounted",
        )?;
        require(
            !ghost.is_scope_changing,
            "a change of scope was not acted on",
        )?;
        if !ghost.is_in_scope {
            return require(ghost.is_held, "a removed ghost keeps its id");
        }
        require(replica.is_alive, "a dead object is in scope")?;
        require(
            ghost.access.is_owned || !replica.audience.is_private,
            "a private object is in a stranger's scope",
        )?;
        require(
            ghost.updated == ghost.access.parts & class.updated,
            "a ghost has another class's parts",
        )?;
        require(
            is_queued || !has_news || will_wait,
            "a change would never be sent",
        )?;
        require(
            block.settled & bit_of(id) == 0
                || !is_queued && !has_news && ghost.is_confirmed && !ghost.is_held,
            "an unsettled ghost would take the fast path",
        )
    }
}

impl GhostTable {
    fn check_queue(&self) -> Result<(), &'static str> {
        let entries = self.queue.lines.iter().flatten();
        let valid =
            entries.filter(|entry| self.ghosts[entry.id as usize].spot.ticket == entry.ticket);
        let is_waiting =
            |&(id, _): &(u32, _)| self.blocks[id as usize / RUN_LEN].waiting & bit_of(id) != 0;
        let waiting = (0..).zip(&self.ghosts).filter(is_waiting);
        let lined_up = waiting
            .clone()
            .filter(|(_, ghost)| ghost.spot.line.is_some())
            .count();
        require(
            valid.count() == lined_up
                && waiting.clone().count() <= lined_up + self.queue.unweighed.len(),
            "a waiting ghost is in no line",
        )?;
        require(
            waiting.count() == self.waiting as usize,
            "the waiting ghosts are miscounted",
        )
    }
}

#[cfg(test)]
mod tests {
    use tickwright::{ClientId, ObjectId};
    use tickwright_derive::Ghost;

    use super::*;
    use crate::protocol::direction::Direction;
    use crate::protocol::ghosts::{Class, Grid};

    #[derive(Ghost, Clone, Default)]
    #[ghost(name = "dot")]
    struct Dot(u8);

    /// One connection, with one ghost whose creation waits.
    fn ghosting() -> Ghosting {
        let classes = vec![Class::of::<Dot>(Direction::ToClients)];
        let mut ghosting = Ghosting::new(classes, Grid::new(1.0, 0), None);
        ghosting.add_connection();
        ghosting.open(0, ClientId(0).into(), 8, [Some(1)].into());
        let number = ghosting.replicas.add(ObjectId::NULL);
        ghosting.replicas.all[number as usize].is_alive = true;
        ghosting.reconsider(number, 0);
        ghosting
    }

    fn stop_waiting(ghosting: &mut Ghosting) {
        ghosting.tables[0].blocks[0].waiting = 0;
        ghosting.tables[0].waiting = 0;
    }

    #[test]
    fn each_broken_invariant_is_named() {
        assert_eq!(ghosting().check_table(0), Ok(()));
        let breaks = |spoil: fn(&mut Ghosting), words: &str| {
            let mut ghosting = ghosting();
            spoil(&mut ghosting);
            let flaw = ghosting.check_table(0).unwrap_err();
            assert!(flaw.contains(words), "{flaw}");
        };
        breaks(|it| it.tables[0].waiting = 2, "waiting ghosts");
        breaks(|it| it.tables[0].queue.unweighed.clear(), "in no line");
        breaks(|it| it.tables[0].free_ids.push(0), "free ids");
        breaks(|it| it.replicas.all[0].watchers.clear(), "watchers");
        breaks(|it| it.tables[0].holds[0].unsent = 1, "hold is miscounted");
        breaks(
            |it| it.tables[0].ghosts[0].is_scope_changing = true,
            "acted on",
        );
        breaks(
            |it| it.tables[0].ghosts[0].is_in_scope = false,
            "keeps its id",
        );
        breaks(|it| it.replicas.all[0].is_alive = false, "dead");
        breaks(
            |it| it.replicas.all[0].audience.is_private = true,
            "stranger",
        );
        breaks(|it| it.tables[0].ghosts[0].updated = 2, "another class");
        breaks(stop_waiting, "never be sent");
        breaks(
            |it| {
                stop_waiting(it);
                it.tables[0].lacking[0] = 0;
                it.tables[0].blocks[0].settled = 1;
            },
            "fast path",
        );
    }

    #[test]
    #[cfg(debug_assertions)]
    #[should_panic = "a change would never be sent"]
    fn the_end_of_a_frame_checks_them() {
        let mut ghosting = ghosting();
        stop_waiting(&mut ghosting);
        ghosting.end_frame();
    }
}
