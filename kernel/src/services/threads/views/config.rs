//! The settings of a series of views.

use crate::tick::objects::DirtyMask;

/// Who reads a series of views, and what it follows. A plain number converts to one for that many readers.
///
/// Each buffer has to catch up on each change, so where a step changes much, a series that follows less is much cheaper.
///
/// ```
/// # use tickwright::{DirtyMask, Kernel, ViewConfig};
/// const NAME: DirtyMask = DirtyMask(2);
///
/// let mut kernel = Kernel::<Vec<String>>::builder().build()?;
/// let scoreboard = ViewConfig::new(1).marks(NAME);
/// kernel.add_views(scoreboard, |names, view: &mut Vec<String>, missing| {
///     view.resize(names.len(), String::new());
///     missing.for_each(|slot| view[slot.index].clone_from(&names[slot.index]));
/// })?;
/// # Ok::<(), tickwright::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ViewConfig {
    pub(super) readers: usize,
    pub(super) marks: DirtyMask,
    pub(super) is_on_demand: bool,
}

impl ViewConfig {
    /// For 1 to 254 `readers`, workers included. It follows all marks, and each step publishes a view.
    pub fn new(readers: usize) -> Self {
        Self {
            readers,
            marks: DirtyMask::ALL,
            is_on_demand: false,
        }
    }

    /// Only a mark with one of these bits makes an object [`Missing`](crate::Missing). Its creation and its destruction
    /// always do.
    pub fn marks(mut self, marks: DirtyMask) -> Self {
        self.marks = marks;
        self
    }

    /// On demand, a step publishes a view only if it starts a worker of this series. No buffer is then filled while they
    /// are all busy. Only workers make demand: any other reader gets the view that one of them last started on, or none.
    pub fn on_demand(mut self, on_demand: bool) -> Self {
        self.is_on_demand = on_demand;
        self
    }
}

impl From<usize> for ViewConfig {
    fn from(readers: usize) -> Self {
        Self::new(readers)
    }
}
