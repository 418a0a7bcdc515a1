//! Changing and marking a random 1% of 1,000,000 objects, then finding and reading them.

use tickwright::{DirtyMask, Kernel, Marker, ObjectId, Rng};

use crate::contest::{Contender, Round, Scale, timed};
use crate::peers;

pub const VALUE: DirtyMask = DirtyMask(1);

pub trait Tracker: 'static {
    type Handle: Copy;

    /// Makes the objects, each with a value of zero.
    fn create(&mut self, objects: usize) -> Vec<Self::Handle>;

    /// Adds each amount to its object, then finds the changed objects and sums their values.
    fn pass(&mut self, changes: &[(Self::Handle, u64)]) -> u64;
}

pub enum Marking {
    TickThread,
    /// Through the atomic list, though from this same thread.
    AnyThread,
}

pub fn objects(scale: Scale) -> usize {
    scale.pick(1_000_000, 20_000)
}

pub fn contenders(marking: Marking, scale: Scale) -> Vec<Contender> {
    let kernel = super::kernel();
    let marker = matches!(marking, Marking::AnyThread).then(|| kernel.marker());
    vec![
        contender(
            "tickwright",
            Ours {
                kernel,
                marker,
                values: Vec::new(),
            },
            scale,
        ),
        #[cfg(feature = "peers")]
        contender(
            "bevy-changed",
            crate::frameworks::dirty::BevyChanged::new(),
            scale,
        ),
        contender("bitset-vec", peers::dirty::BitsetVec::default(), scale),
    ]
}

fn contender(name: &'static str, mut tracker: impl Tracker, scale: Scale) -> Contender {
    let (handles, mut rng) = (tracker.create(objects(scale)), Rng::new(4));
    Contender::new(name, move |_| {
        let mut change = || {
            (
                handles[rng.below(handles.len() as u32) as usize],
                rng.next_u64(),
            )
        };
        let pass = |_| {
            (0..handles.len() / 100)
                .map(|_| change())
                .collect::<Vec<_>>()
        };
        let passes: Vec<_> = (0..scale.pick(100, 3)).map(pass).collect();
        let mut checksum = 0_u64;
        let time = timed(|| {
            (passes.iter())
                .for_each(|changes| checksum = checksum.wrapping_add(tracker.pass(changes)));
        });
        Round::micros_each(time, passes.len(), checksum)
    })
}

pub fn create_objects<W: 'static>(kernel: &mut Kernel<W>, objects: usize) -> Vec<ObjectId> {
    let create = |_| kernel.create_object().expect("within the limit");
    (0..objects).map(create).collect()
}

pub fn sum_of_changed<W: 'static>(kernel: &Kernel<W>, values: &[u64]) -> u64 {
    let changed = kernel
        .changes()
        .iter()
        .map(|change| values[change.object.index()]);
    changed.fold(0, u64::wrapping_add)
}

struct Ours {
    kernel: Kernel<()>,
    marker: Option<Marker>,
    values: Vec<u64>,
}

impl Tracker for Ours {
    type Handle = ObjectId;

    fn create(&mut self, objects: usize) -> Vec<ObjectId> {
        self.values = vec![0; objects];
        create_objects(&mut self.kernel, objects)
    }

    fn pass(&mut self, changes: &[(ObjectId, u64)]) -> u64 {
        let mut change = |&(object, amount): &(ObjectId, u64)| {
            let value = &mut self.values[object.index()];
            *value = value.wrapping_add(amount);
            object
        };
        match &self.marker {
            Some(marker) => {
                (changes.iter()).for_each(|it| _ = marker.mark_dirty(change(it), VALUE))
            }
            None => (changes.iter()).for_each(|it| self.kernel.mark_dirty(change(it), VALUE)),
        }
        self.kernel.step(&mut (), self.kernel.period());
        sum_of_changed(&self.kernel, &self.values)
    }
}
