//! Who has what in scope. A pair of peer and object is looked at only when something about it changes.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};
use tickwright::{Event, ObjectId, Side};

use super::Ghosting;
use super::place::DefaultAudience;
use super::replicas::Watcher;
use super::sequence::ScopeChange;
use crate::protocol::chains::Chains;
use crate::protocol::error::NetError;

/// Keeps sums of two or three within an `i32`.
const MAX_CELLS: i32 = 1 << 29;
/// The cell of positions that are not finite, beyond the reach and the margin of any focus.
const NOWHERE: Cell = [2 * MAX_CELLS + 1024; 2];
/// How much faster a ghost at the centre grows urgent than one at the edge.
const NEAREST_WEIGHT: f32 = 4.0;

pub(super) type Cell = [i32; 2];
pub(crate) type Rule = Box<dyn FnMut(&Sighting) -> bool + Send>;

/// Sets what its receivers have in scope of the objects [on the grid](crate::Placement::at). Send it
/// like an RPC; it stops at this side's endpoint. Until the first, a client has none of those.
///
/// All within `reach` each way is in scope. An object leaves some cells further out; see
/// [`EndpointBuilder::grid`](crate::EndpointBuilder::grid).
///
/// ```
/// # use tickwright::Kernel;
/// # use tickwright_net::{Established, Focus};
/// let mut server = Kernel::<()>::builder().build()?;
/// server.on(|cx, joined: &Established| {
///     // The endpoint follows the avatar by its `Placement`.
///     let avatar = cx.create_object().unwrap();
///     cx.send(joined.client, Focus::on(avatar, [40.0, 25.0])).unwrap();
/// });
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Event, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[event(name = "net.focus", codec)]
#[must_use]
pub struct Focus {
    follows: ObjectId,
    centre: Option<[f32; 2]>,
    reach: [f32; 2],
    label: u64,
}

impl Focus {
    /// Around an object, wherever that goes. While it is off the grid, the centre stays where it was.
    pub fn on(object: ObjectId, reach: impl Into<[f32; 2]>) -> Self {
        Self {
            follows: object,
            centre: None,
            reach: reach.into(),
            label: 0,
        }
    }

    /// Around a point. Nothing is near one that is not finite.
    pub fn at(centre: impl Into<[f32; 2]>, reach: impl Into<[f32; 2]>) -> Self {
        Self {
            centre: Some(centre.into()),
            ..Self::on(ObjectId::NULL, reach)
        }
    }

    /// The whole grid, as for a spectator. A server starts with this for its clients' objects.
    pub fn everywhere() -> Self {
        Self::at([0.0; 2], [f32::MAX; 2])
    }

    /// Any number, such as a team, for the host's [rule](crate::EndpointBuilder::scope_rule).
    pub fn label(self, label: u64) -> Self {
        Self { label, ..self }
    }
}

/// Has the host's [rule](crate::EndpointBuilder::scope_rule) asked again for its receivers, about one
/// object or all. Send it like an RPC, when something else that the rule reads has changed.
#[derive(Event, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[event(name = "net.rescope", codec)]
pub struct Rescope(pub Option<ObjectId>);

/// One peer and one object, for the host's [rule](crate::EndpointBuilder::scope_rule) to decide on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Sighting {
    /// The peer.
    pub viewer: Side,
    /// From its [`Focus::label`].
    pub viewer_label: u64,
    /// The object.
    pub object: ObjectId,
    /// From its [`Placement::label`](crate::Placement::label).
    pub label: u64,
    /// Whether the peer owns it.
    pub is_owned: bool,
    /// What would hold without the rule.
    pub is_in_scope: bool,
}

/// Square cells, each with the replicas in it. Only those that have any take memory.
pub(crate) struct Grid {
    cells_per_unit: f32,
    /// How many cells beyond its reach a viewer keeps what it has.
    hysteresis: i32,
    pub(super) members: Chains<Cell>,
}

impl Grid {
    pub(crate) fn new(cell_size: f32, hysteresis_cells: u8) -> Self {
        Self {
            cells_per_unit: cell_size.recip(),
            hysteresis: hysteresis_cells.into(),
            members: Chains::default(),
        }
    }

    #[inline]
    pub(super) fn cell_of(&self, position: [f32; 2]) -> Cell {
        if !position.iter().all(|units| units.is_finite()) {
            return NOWHERE;
        }
        position.map(|units| {
            // Rounds down, without the call that `floor` is on a baseline x86-64.
            let cells = units * self.cells_per_unit;
            let truncated = (cells as i32).clamp(-MAX_CELLS, MAX_CELLS);
            truncated - i32::from(truncated as f32 > cells)
        })
    }

    /// Cheaper than `cell_of`, but it may be wrongly false from 2²⁴ cells out.
    #[inline(always)]
    pub(super) fn is_in(&self, cell: Cell, position: [f32; 2]) -> bool {
        let is_in = |axis: usize| {
            let (low, cells) = (cell[axis] as f32, position[axis] * self.cells_per_unit);
            (low <= cells) & (cells < low + 1.0)
        };
        is_in(0) & is_in(1)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Viewer {
    /// `None` while no connection is open here.
    pub(super) side: Option<Side>,
    pub(super) follows: ObjectId,
    centre: Option<Cell>,
    reach: Cell,
    label: u64,
    /// Something is in its scope that it had no id for.
    pub(super) is_overflowing: bool,
}

impl Viewer {
    pub(super) fn of(side: Side) -> Self {
        Self {
            side: Some(side),
            ..Self::default()
        }
    }

    /// The lowest and the highest cell that it sees.
    pub(super) fn bounds(&self, margin: i32) -> Option<[Cell; 2]> {
        let centre = self.centre?;
        Some(
            [-1, 1]
                .map(|sign| [0, 1].map(|axis| centre[axis] + sign * (self.reach[axis] + margin))),
        )
    }

    #[inline]
    fn sees(&self, cell: Cell, margin: i32) -> bool {
        self.centre.is_some_and(|centre| {
            (0..2).all(|axis| (cell[axis] - centre[axis]).abs() <= self.reach[axis] + margin)
        })
    }

    fn cells(&self, margin: i32) -> impl Iterator<Item = Cell> + use<> {
        self.bounds(margin).into_iter().flat_map(|[low, high]| {
            (low[1]..=high[1]).flat_map(move |y| (low[0]..=high[0]).map(move |x| [x, y]))
        })
    }

    fn area(&self, margin: i32) -> u64 {
        self.reach
            .iter()
            .map(|&reach| 2 * (reach + margin) as u64 + 1)
            .product()
    }

    pub(super) fn weight_of(&self, cell: Option<Cell>) -> f32 {
        cell.zip(self.centre)
            .map_or(NEAREST_WEIGHT, |(cell, centre)| {
                let share = |axis: usize| {
                    (cell[axis] - centre[axis]).abs() as f32 / (self.reach[axis] + 1) as f32
                };
                (NEAREST_WEIGHT * (1.0 - share(0).max(share(1)))).max(1.0)
            })
    }
}

/// A rule that panics shows nothing.
fn ask(rule: &mut Rule, sighting: &Sighting, errors: &mut Vec<NetError>) -> bool {
    catch_unwind(AssertUnwindSafe(|| rule(sighting))).unwrap_or_else(|_| {
        errors.push(NetError::RulePanicked);
        false
    })
}

impl Ghosting {
    /// Decides whether one connection has one replica in scope.
    pub(super) fn reconsider(&mut self, number: u32, connection: usize) {
        let replica = &mut self.replicas.all[number as usize];
        let viewer = &mut self.viewers[connection];
        let table = &mut self.tables[connection];
        let Some(side) = viewer.side else {
            return;
        };
        let found = replica
            .find(connection)
            .map(|place| replica.watchers[place].ghost());
        let was_in_scope = found.is_ok_and(|id| table.ghosts[id as usize].is_in_scope);
        let is_owned = replica.place.owner().map(Side::Client) == Some(side);
        let is_near = replica.cell.is_none_or(|cell| {
            viewer.sees(
                cell,
                if was_in_scope {
                    self.grid.hysteresis
                } else {
                    0
                },
            )
        });
        let object = replica.object;
        let label = replica.place.label;
        let is_in_scope = is_owned || is_near && !replica.place.is_private;
        let sighting = Sighting {
            viewer: side,
            viewer_label: viewer.label,
            object,
            label,
            is_owned,
            is_in_scope,
        };
        let is_in_scope = replica.is_alive
            && (is_owned || !replica.place.is_private)
            && (self.rule.as_mut())
                .map_or(is_in_scope, |rule| ask(rule, &sighting, &mut self.errors));
        match found {
            Ok(id) => {
                let ghost = &mut table.ghosts[id as usize];
                if (is_in_scope, is_owned) != (was_in_scope, ghost.is_owned) {
                    ScopeChange::add(&mut self.scope_changes, connection, id, ghost);
                }
                ghost.is_in_scope = is_in_scope;
                ghost.is_owned = is_owned;
            }
            Err(place) if is_in_scope => match table.add(number, is_owned) {
                Some(id) => replica.watchers.insert(place, Watcher::new(connection, id)),
                None if viewer.is_overflowing => {}
                None => {
                    viewer.is_overflowing = true;
                    self.errors.push(NetError::TooManyGhosts {
                        peer: side,
                        limit: table.max_ghosts,
                    });
                }
            },
            Err(_) => {}
        }
    }

    /// Gives a new connection what it has in scope with no focus.
    pub(super) fn welcome(&mut self, connection: usize, side: Side) {
        // A rule may show anything to anybody.
        if self.rule.is_some() {
            return self.rescope(connection, None);
        }
        let mut numbers = std::mem::take(&mut self.scratch);
        for default_audience in [DefaultAudience::Everybody, DefaultAudience::Only(side)] {
            numbers.extend(self.by_default_audience.nodes(&default_audience));
        }
        numbers.sort_unstable();
        (numbers.drain(..)).for_each(|number| self.reconsider(number, connection));
        self.scratch = numbers;
    }

    pub(crate) fn rescope(&mut self, connection: usize, object: Option<ObjectId>) {
        match object {
            Some(object) => (self.replicas.find(object).into_iter())
                .for_each(|number| self.reconsider_living(number, connection)),
            None => (0..self.replicas.all.len() as u32)
                .for_each(|number| self.reconsider_living(number, connection)),
        }
    }

    fn reconsider_living(&mut self, number: u32, connection: usize) {
        if self.replicas.all[number as usize].is_alive {
            self.reconsider(number, connection);
        }
    }

    /// Updates the scopes for a replica that was in the cell `from`. With `is_other`, it is new or has another audience.
    pub(super) fn follow(&mut self, number: u32, from: Option<Cell>, is_other: bool) {
        let replica = &self.replicas.all[number as usize];
        let (object, to, margin) = (replica.object, replica.cell, self.grid.hysteresis);
        let mut concerned = std::mem::take(&mut self.concerned);
        self.add_concerned(number, from, is_other, &mut concerned);
        // Only a rule could tell that it was asked twice.
        if self.rule.is_some() {
            concerned.sort_unstable();
            concerned.dedup();
        }
        for connection in concerned.drain(..).map(|connection| connection as usize) {
            let viewer = &self.viewers[connection];
            let zones = |cell: Option<Cell>| {
                cell.map(|cell| [0, margin].map(|margin| viewer.sees(cell, margin)))
            };
            let is_news = is_other || zones(from) != zones(to);
            if viewer.follows == object && to.is_some_and(|to| to != NOWHERE) {
                self.move_viewer(
                    connection,
                    Viewer {
                        centre: to,
                        ..*viewer
                    },
                );
            }
            if is_news {
                self.reconsider(number, connection);
            }
        }
        self.concerned = concerned;
    }

    /// The connections for which `follow` may have something to do.
    fn add_concerned(
        &self,
        number: u32,
        from: Option<Cell>,
        is_other: bool,
        connections: &mut Vec<u32>,
    ) {
        let replica = &self.replicas.all[number as usize];
        let is_more_than_a_move = is_other || from.is_none();
        // A rule may show anything to anybody.
        let Some(to) = replica
            .cell
            .filter(|_| !is_more_than_a_move || self.rule.is_none())
        else {
            return connections.extend(0..self.viewers.len() as u32);
        };
        self.viewer_index.add_near(from, to, connections);
        connections.extend(self.viewer_index.followers_of(replica.object));
        if is_more_than_a_move {
            connections.extend(
                replica
                    .watchers
                    .iter()
                    .map(|watcher| watcher.connection() as u32),
            );
            connections.extend(
                replica
                    .place
                    .owner()
                    .and_then(|owner| self.viewer_index.connection_to(Side::Client(owner))),
            );
        }
    }

    /// Returns the old viewer.
    pub(super) fn set_viewer(&mut self, connection: usize, new: Viewer) -> Viewer {
        (self.viewer_index).replace(
            connection,
            &self.viewers[connection],
            &new,
            self.grid.hysteresis,
        );
        std::mem::replace(&mut self.viewers[connection], new)
    }

    pub(crate) fn focus(&mut self, connection: usize, focus: &Focus) {
        let (old, followed) = (self.viewers[connection], self.replicas.find(focus.follows));
        let centre = focus.centre.map(|centre| self.grid.cell_of(centre));
        let is_somewhere = |cell: &Cell| *cell != NOWHERE;
        let centre = centre
            .or_else(|| {
                self.replicas.all[followed? as usize]
                    .cell
                    .filter(is_somewhere)
            })
            .or(old.centre)
            .filter(is_somewhere);
        let reach = focus.reach.map(|units| {
            ((units * self.grid.cells_per_unit).ceil() as i32).clamp(0, MAX_CELLS + 2)
        });
        self.move_viewer(
            connection,
            Viewer {
                follows: focus.follows,
                centre,
                reach,
                label: focus.label,
                ..old
            },
        );
    }

    fn move_viewer(&mut self, connection: usize, new: Viewer) {
        let (old, margin) = (self.set_viewer(connection, new), self.grid.hysteresis);
        if (old.centre, old.reach, old.label) == (new.centre, new.reach, new.label) {
            return;
        }
        if old.label != new.label
            || old.area(margin).max(new.area(0)) > 4 * self.replicas.all.len() as u64
        {
            return self.rescope(connection, None);
        }
        let left = old.cells(margin).filter(|&cell| !new.sees(cell, margin));
        let entered = new.cells(0).filter(|&cell| !old.sees(cell, 0));
        let mut numbers = std::mem::take(&mut self.scratch);
        left.chain(entered)
            .for_each(|cell| numbers.extend(self.grid.members.nodes(&cell)));
        numbers
            .drain(..)
            .for_each(|number| self.reconsider(number, connection));
        self.scratch = numbers;
    }
}

#[test]
fn a_position_is_in_no_cell_but_its_own() {
    let grid = Grid::new(8.0, 1);
    let edges = [-1e12, -16.0, -8.0, 0.0, 8.0, 1e6, 3e8, f32::MAX, f32::NAN];
    let units = edges.map(|edge| [edge.next_down(), edge, edge.next_up()]);
    for &x in units.as_flattened() {
        let own = grid.cell_of([x, 3.0]);
        assert!(
            grid.is_in(own, [x, 3.0]) || x.abs() > 1e8 || x.is_nan(),
            "{x}"
        );
        for &other in units.as_flattened() {
            let cell = grid.cell_of([other, 3.0]);
            assert!(cell == own || !grid.is_in(cell, [x, 3.0]), "{x} {other}");
        }
    }
}
