//! The block grid.

use glam::{IVec2, Vec2};
use xxhash_rust::xxh3::Xxh3;

use super::map::Map;

/// The side of the squares in which damage is replicated.
pub const PATCH_SIDE: usize = 8;

/// Which blocks are solid, a bit each. Everything outside the map is air.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Solids {
    size: IVec2,
    bits: Vec<u64>,
}

impl Solids {
    /// With no damage.
    pub fn of(map: &Map) -> Self {
        let mut bits = vec![0; map.terrain.len().div_ceil(64)];
        for span in map.terrain.solid_spans() {
            let first = span.start / 64;
            for (word, start) in bits[first..]
                .iter_mut()
                .zip((64 * first..span.end).step_by(64))
            {
                let (low, high) = (span.start.saturating_sub(start), (span.end - start).min(64));
                *word |= u64::MAX >> (64 - (high - low)) << low;
            }
        }
        Self {
            size: map.size,
            bits,
        }
    }

    fn from_health(size: IVec2, health: &[u8]) -> Self {
        let bits_of = |health: &[u8]| {
            health
                .iter()
                .rfold(0, |bits, &points| bits << 1 | u64::from(points > 0))
        };
        Self {
            size,
            bits: health.chunks(64).map(bits_of).collect(),
        }
    }

    pub fn set(&mut self, block: IVec2, is_solid: bool) {
        if let Some(index) = self.index(block) {
            self.clear(index);
            self.bits[index / 64] |= u64::from(is_solid) << (index % 64);
        }
    }

    /// The blocks that are not the same in another grid of this size.
    pub fn differences(&self, other: &Self) -> impl Iterator<Item = IVec2> {
        let words = self
            .bits
            .iter()
            .zip(&other.bits)
            .map(|(ours, theirs)| ours ^ theirs);
        let indices = (0..).step_by(64).zip(words).filter(|&(_, word)| word != 0);
        indices
            .flat_map(|(first, word)| {
                (0..64)
                    .filter(move |bit| word >> bit & 1 == 1)
                    .map(move |bit| first + bit)
            })
            .map(|index| self.block_at(index))
    }

    pub fn checksum(&self) -> u64 {
        let mut hasher = Xxh3::new();
        self.size
            .to_array()
            .iter()
            .for_each(|side| hasher.update(&side.to_le_bytes()));
        self.bits
            .iter()
            .for_each(|word| hasher.update(&word.to_le_bytes()));
        hasher.digest()
    }

    pub fn size(&self) -> IVec2 {
        self.size
    }

    #[inline]
    pub fn contains(&self, point: Vec2) -> bool {
        point.cmpge(Vec2::ZERO).all() && point.cmplt(self.size.as_vec2()).all()
    }

    #[inline]
    pub fn is_solid(&self, block: IVec2) -> bool {
        self.index(block)
            .is_some_and(|index| self.is_solid_at(index))
    }

    /// By its [`index`](Self::index).
    #[inline]
    pub fn is_solid_at(&self, index: usize) -> bool {
        self.bits[index / 64] >> (index % 64) & 1 == 1
    }

    /// The first solid block on the line from `start` to `start + travel`, and the share of the line
    /// before it. Every block that the line touches is tested.
    pub fn first_hit(&self, start: Vec2, travel: Vec2) -> Option<(IVec2, f32)> {
        let mut block = block_of(start);
        let step = travel.signum().as_ivec2();
        let share_per_block = travel.abs().recip().min(Vec2::splat(f32::MAX));
        let next_edge = (block + step.max(IVec2::ZERO)).as_vec2();
        let mut next_share = Vec2::select(
            travel.cmpeq(Vec2::ZERO),
            Vec2::INFINITY,
            (next_edge - start).abs() * share_per_block,
        );
        let mut share = 0.0;
        while share <= 1.0 {
            self.index(block)?;
            if self.is_solid(block) {
                return Some((block, share));
            }
            let axis = usize::from(next_share.y < next_share.x);
            share = next_share[axis];
            block[axis] += step[axis];
            next_share[axis] += share_per_block[axis];
        }
        None
    }

    #[inline]
    pub fn index(&self, block: IVec2) -> Option<usize> {
        let is_inside = block.as_uvec2().cmplt(self.size.as_uvec2()).all();
        is_inside.then(|| (block.y * self.size.x + block.x) as usize)
    }

    fn block_at(&self, index: usize) -> IVec2 {
        IVec2::new(index as i32 % self.size.x, index as i32 / self.size.x)
    }

    fn clear(&mut self, index: usize) {
        self.bits[index / 64] &= !(1 << (index % 64));
    }
}

/// Rounds down, to at most ±2²¹, which is far outside any map. NaN gives the lowest.
///
/// On a baseline x86-64 `f32::floor` is a call, and a cast does not vectorise.
#[inline(always)]
pub fn floor(value: f32) -> i32 {
    const LIMIT: f32 = (1 << 21) as f32;
    /// Floats around this one are whole numbers, so a sum with it has the rounded addend in its low bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    let value = if value > -LIMIT { value } else { -LIMIT };
    let value = if value < LIMIT { value } else { LIMIT };
    let sum = value + ROUNDER;
    sum.to_bits() as i32 - ROUNDER.to_bits() as i32 - i32::from(sum - ROUNDER > value)
}

#[inline]
pub fn block_of(point: Vec2) -> IVec2 {
    IVec2::new(floor(point.x), floor(point.y))
}

pub fn centre_of(block: IVec2) -> Vec2 {
    block.as_vec2() + 0.5
}

/// The blocks and their damage, as the tick keeps them.
#[derive(Debug, Default)]
pub struct Terrain {
    pub solids: Solids,
    /// Row by row; zero is air.
    pub health: Vec<u8>,
    /// The blocks destroyed since the last rebuild, in order, for views to catch up from.
    destroyed: Vec<usize>,
    rebuilds: u64,
}

/// A view's copy of the solid blocks.
#[derive(Debug, Default)]
pub struct TerrainCopy {
    pub solids: Solids,
    destroyed: usize,
    rebuilds: u64,
}

impl Terrain {
    pub fn rebuild(&mut self, map: &Map, block_health: u8) {
        self.health.clear();
        self.health.resize(map.terrain.len(), 0);
        (map.terrain.solid_spans()).for_each(|span| self.health[span].fill(block_health));
        self.follow_health(map);
    }

    /// Works out the solid blocks anew.
    pub fn follow_health(&mut self, map: &Map) {
        self.solids = Solids::from_health(map.size, &self.health);
        self.destroyed.clear();
        self.rebuilds += 1;
    }

    /// Returns whether the block was destroyed.
    pub fn damage(&mut self, block: IVec2, points: u8) -> bool {
        let Some(index) = self
            .solids
            .index(block)
            .filter(|&index| self.health[index] > 0)
        else {
            return false;
        };
        self.health[index] = self.health[index].saturating_sub(points);
        if self.health[index] == 0 {
            self.solids.clear(index);
            self.destroyed.push(index);
        }
        self.health[index] == 0
    }

    /// The health of the blocks from `corner` on, row by row.
    pub fn patch(&self, corner: IVec2) -> [[u8; PATCH_SIDE]; PATCH_SIDE] {
        let health_at = |x, y| {
            self.solids
                .index(corner + IVec2::new(x as i32, y as i32))
                .map_or(0, |index| self.health[index])
        };
        std::array::from_fn(|y| std::array::from_fn(|x| health_at(x, y)))
    }

    /// Brings `copy` up to date. Returns the blocks that it has lost, or `None` if it was replaced whole.
    pub fn update(&self, copy: &mut TerrainCopy) -> Option<impl Iterator<Item = IVec2> + use<'_>> {
        let lost = (copy.rebuilds == self.rebuilds).then(|| &self.destroyed[copy.destroyed..]);
        match lost {
            Some(lost) => lost.iter().for_each(|&index| copy.solids.clear(index)),
            None => copy.solids.clone_from(&self.solids),
        }
        copy.destroyed = self.destroyed.len();
        copy.rebuilds = self.rebuilds;
        Some(lost?.iter().map(|&index| self.solids.block_at(index)))
    }

    #[cfg(test)]
    pub fn drawn(rows: &[&str]) -> Self {
        let mut terrain = Self::default();
        terrain.rebuild(&Map::drawn(rows), 30);
        terrain
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_stops_at_the_first_block_it_touches_and_cannot_slip_between_diagonal_ones() {
        let solids = Terrain::drawn(&["S.#..", ".#...", "....#"]).solids;
        let hit = |start: [f32; 2], travel: [f32; 2]| solids.first_hit(start.into(), travel.into());
        assert_eq!(hit([0.5, 0.5], [3.0, 0.0]), Some((IVec2::new(2, 0), 0.5)));
        assert_eq!(hit([4.5, 0.0], [-3.0, 0.0]), Some((IVec2::new(2, 0), 0.5)));
        assert_eq!(hit([0.5, 0.5], [1.0, 0.0]), None);
        assert_eq!(hit([0.5, 0.5], [0.0, 0.0]), None);
        assert_eq!(hit([0.5, 0.5], [0.0, 1e30]), None);
        assert!(hit([1.5, 0.5], [1.0, 1.0]).is_some());
    }

    #[test]
    fn floor_rounds_down_and_stays_within_its_limit() {
        let whole = (-9000..9000).map(|whole| whole as f32);
        for value in whole.flat_map(|at| [at.next_down(), at, at.next_up(), at + 0.5]) {
            assert_eq!(floor(value), value.floor() as i32, "{value}");
        }
        let far = [f32::NAN, f32::MIN, -3e6, 3e6, f32::INFINITY].map(floor);
        assert_eq!(far, [-1, -1, -1, 1, 1].map(|sign| sign << 21));
    }

    #[test]
    fn the_solids_of_a_map_are_those_of_its_undamaged_terrain() {
        let (map, mut terrain) = (Map::built_in().unwrap(), Terrain::default());
        terrain.rebuild(&map, 1);
        assert_eq!(Solids::of(&map), terrain.solids);
        let rows = [&*format!("S{}.#", "#".repeat(200))];
        assert_eq!(Solids::of(&Map::drawn(&rows)), Terrain::drawn(&rows).solids);
    }

    #[test]
    fn a_copy_follows_destruction_and_rebuilding() {
        let (mut terrain, mut copy) = (Terrain::drawn(&["S##"]), TerrainCopy::default());
        let mut is_solid_after = |terrain: &mut Terrain, points| {
            terrain.damage(IVec2::X, points);
            terrain.update(&mut copy);
            assert_eq!(copy.solids, terrain.solids);
            copy.solids.is_solid(IVec2::X)
        };
        assert_eq!(
            [15, 14, 1, 50].map(|points| is_solid_after(&mut terrain, points)),
            [true, true, false, false]
        );
        terrain.rebuild(&Map::drawn(&["S##"]), 30);
        assert!(is_solid_after(&mut terrain, 29));
    }
}
