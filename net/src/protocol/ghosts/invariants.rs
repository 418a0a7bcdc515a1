//! What holds of a connection's ghost table at the end of each frame. Debug builds check it.

use super::{GhostTable, Ghosting};

/// On average, for one table. A larger table is checked less often.
const GHOSTS_CHECKED_PER_FRAME: usize = 64;

fn require(holds: bool, flaw: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(flaw)
}

impl Ghosting {
    pub(super) fn assert_invariants(&self) {
        for (connection, table) in self.tables.iter().enumerate() {
            let frames_per_check = 1 + table.order.len() / GHOSTS_CHECKED_PER_FRAME;
            if (table.frame as usize).is_multiple_of(frames_per_check)
                && let Err(flaw) = self.check_table(connection)
            {
                panic!("the ghost table of connection {connection} is broken: {flaw}");
            }
        }
    }

    fn check_table(&self, connection: usize) -> Result<(), &'static str> {
        let table = &self.tables[connection];
        table.check_order()?;
        let (used, free) = table.order.split_at(table.len());
        for &id in used {
            self.check_ghost(connection, id)?;
        }
        require(
            free.iter().all(|&id| table.holds[id as usize].records == 0),
            "a free id is held",
        )
    }

    fn check_ghost(&self, connection: usize, id: u32) -> Result<(), &'static str> {
        let table = &self.tables[connection];
        let (ghost, hold) = (&table.ghosts[id as usize], &table.holds[id as usize]);
        let replica = &self.replicas.all[ghost.replica as usize];
        let class = &self.classes[usize::from(replica.class)];
        let is_pending = ghost.place < table.pending_end;
        let has_news = ghost.dirty & class.updated[usize::from(ghost.is_owned)] != 0;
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
            ghost.is_owned || !replica.place.is_private,
            "a private object is in a stranger's scope",
        )?;
        require(
            is_pending || !has_news || hold.unsent > 0,
            "a change would never be sent",
        )?;
        require(
            !table.is_settled[id as usize] || !is_pending && ghost.is_confirmed && !ghost.is_held,
            "an unsettled ghost would take the fast path",
        )
    }
}

impl GhostTable {
    fn check_order(&self) -> Result<(), &'static str> {
        let most = self.order.len().min(self.max_ghosts as usize);
        require(
            self.pending_end as usize <= self.len() && self.len() <= most,
            "the segments overlap",
        )?;
        let knows_its_place = |(place, &id): (u32, &u32)| self.ghosts[id as usize].place == place;
        require(
            (0..).zip(&self.order).all(knows_its_place),
            "a ghost is not in its place",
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

    /// One connection, with one ghost whose creation is pending.
    fn ghosting() -> Ghosting {
        let classes = vec![Class::of::<Dot>(Direction::ToClients)];
        let mut ghosting = Ghosting::new(classes, Grid::new(1.0, 0), None);
        ghosting.add_connection();
        ghosting.open(0, ClientId(0).into(), 8);
        let number = ghosting.replicas.add(ObjectId::NULL);
        ghosting.replicas.all[number as usize].is_alive = true;
        ghosting.reconsider(number, 0);
        ghosting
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
        breaks(|it| it.tables[0].pending_end = 2, "overlap");
        breaks(|it| it.tables[0].ghosts[0].place = 1, "its place");
        breaks(|it| it.replicas.all[0].watchers.clear(), "watchers");
        breaks(|it| it.tables[0].holds[0].unsent = 1, "miscounted");
        breaks(
            |it| it.tables[0].ghosts[0].is_scope_changing = true,
            "acted on",
        );
        breaks(
            |it| it.tables[0].ghosts[0].is_in_scope = false,
            "keeps its id",
        );
        breaks(|it| it.replicas.all[0].is_alive = false, "dead");
        breaks(|it| it.replicas.all[0].place.is_private = true, "stranger");
        breaks(|it| it.tables[0].pending_end = 0, "never be sent");
        breaks(|it| it.tables[0].is_settled[0] = true, "fast path");
    }

    #[test]
    #[cfg(debug_assertions)]
    #[should_panic = "a change would never be sent"]
    fn the_end_of_a_frame_checks_them() {
        let mut ghosting = ghosting();
        ghosting.tables[0].pending_end = 0;
        ghosting.end_frame();
    }
}
