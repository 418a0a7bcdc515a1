//! Parties, guilds and instances: which objects are tied to each, and which peers have joined it.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tickwright::Event;

use crate::protocol::chains::Chains;

/// A sort of [`Group`], such as all parties. The host numbers them, and a ghost's field can be for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GroupKind(pub u8);

impl GroupKind {
    /// The group of this kind that has that number.
    pub const fn group(self, number: u64) -> Group {
        Group { kind: self, number }
    }
}

/// A party, a guild or an instance. It needs no making. Clients [join](JoinGroup) any number of groups, and an object's
/// [`Placement`](crate::Placement) names any number.
///
/// ```
/// # use tickwright::Kernel;
/// # use tickwright_net::*;
/// const PARTY: GroupKind = GroupKind(0);
/// const DUNGEON: GroupKind = GroupKind(1);
///
/// #[derive(Ghost, Clone, Default)]
/// #[ghost(name = "hero")]
/// struct Hero {
///     position: [f32; 3],
///     #[ghost(group = PARTY)]
///     health: u8,
/// }
///
/// let mut kernel = Kernel::<Vec<Hero>>::builder().build()?;
/// let schema = Schema::new().ghost::<Hero>(Direction::ToClients);
/// let endpoint = Endpoint::builder(schema).server(&mut kernel, |heroes, object, description| {
///     let hero = &heroes[object.index()];
///     description.ghost(hero).at(hero.position).shown_to(PARTY.group(7)).confined_to(DUNGEON.group(2));
/// })?;
/// kernel.on(|cx, joined: &Established| {
///     cx.send(joined.client, JoinGroup(PARTY.group(7))).unwrap();
///     cx.send(joined.client, JoinGroup(DUNGEON.group(2))).unwrap();
/// });
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Group {
    /// Its sort.
    pub kind: GroupKind,
    /// Tells it from the others of that sort.
    pub number: u64,
}

/// Makes its receivers members of a group, until they [leave](LeaveGroup) or their connections end. Send it like an
/// RPC; it stops at this side's endpoint. It costs what the group holds.
#[derive(Event, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[event(name = "net.join_group", codec)]
pub struct JoinGroup(pub Group);

/// Undoes a [`JoinGroup`].
#[derive(Event, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[event(name = "net.leave_group", codec)]
pub struct LeaveGroup(pub Group);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Bond {
    Shared,
    Shown,
    Confined,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Tie {
    pub(crate) group: Group,
    pub(crate) bond: Bond,
}

impl Tie {
    pub(super) fn to_words(self) -> [u64; 2] {
        let kind = u64::from(self.group.kind.0);
        [(self.bond as u64) << 8 | kind, self.group.number]
    }

    pub(crate) fn all_in(words: &[u64], count: u16) -> impl Iterator<Item = Self> + Clone {
        let pairs = words.as_chunks().0.iter().take(count.into());
        pairs.map(|&[sort, number]| Self {
            group: GroupKind(sort as u8).group(number),
            bond: [Bond::Shared, Bond::Shown, Bond::Confined][sort as usize >> 8],
        })
    }
}

/// The ties of numbered holders, which are all replicas or all connections, by holder and by group.
#[derive(Default)]
pub(crate) struct Roster {
    /// Each tie with its node.
    by_holder: Vec<SmallVec<[(Tie, u32); 1]>>,
    by_group: Chains<Group>,
    /// By node.
    holders: Vec<u32>,
    free_nodes: Vec<u32>,
}

impl Roster {
    pub(crate) fn ties_of(&self, holder: u32) -> impl Iterator<Item = Tie> + Clone {
        let ties = self.by_holder.get(holder as usize).into_iter().flatten();
        ties.map(|&(tie, _)| tie)
    }

    pub(super) fn has(&self, holder: u32, group: Group) -> bool {
        self.ties_of(holder).any(|tie| tie.group == group)
    }

    pub(super) fn holders_in(&self, group: Group) -> impl Iterator<Item = u32> {
        (self.by_group.nodes(&group)).map(|node| self.holders[node as usize])
    }

    pub(crate) fn add(&mut self, holder: u32, tie: Tie) {
        let node = self.free_nodes.pop().unwrap_or(self.holders.len() as u32);
        (self.holders).resize(self.holders.len().max(node as usize + 1), holder);
        self.holders[node as usize] = holder;
        self.by_group.insert(tie.group, node);
        let len = self.by_holder.len().max(holder as usize + 1);
        self.by_holder.resize_with(len, SmallVec::new);
        self.by_holder[holder as usize].push((tie, node));
    }

    pub(crate) fn remove(&mut self, holder: u32, is_removed: impl Fn(Group) -> bool) {
        if let Some(ties) = self.by_holder.get_mut(holder as usize) {
            for &(tie, node) in ties.iter().filter(|(tie, _)| is_removed(tie.group)) {
                self.by_group.remove(tie.group, node);
                self.free_nodes.push(node);
            }
            ties.retain(|(tie, _)| !is_removed(tie.group));
        }
    }
}
