//! The parts of the state.
//!
//! A feature that has state implements [`StatePart`] and takes a place in the list at the end of this
//! file. That puts it in saves, snapshots, journals and hashes, and has `reset` clear it.

mod content;
mod in_flight;
mod moves;
mod tick;
mod world;

use std::collections::BTreeSet;

pub(crate) use tick::Streams;

use super::KernelState;
use super::capture::Capture;
use super::reading::SectionReader;
use crate::base::codec::bytes::StateError;
use crate::base::codec::purpose::Purpose;
use crate::base::ids::ScopeId;

/// How much of the state to capture. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Extent {
    Events,
    /// And the rest of what is always small.
    Small,
    Cvars,
    /// The handlers, their tables and the data registry.
    Content,
    Timers,
    All,
}

/// One feature's state. A value is that state as it was read, checked and ready to be installed.
pub(super) trait StatePart<W>: Sized {
    /// The least extent that has any of it.
    const EXTENT: Extent;
    /// It is installed after those that do not say so, since it needs their timers and objects.
    const IS_INSTALLED_LAST: bool = false;

    /// Adds its sections.
    fn write(
        state: &mut KernelState<'_, W>,
        world: &W,
        capture: &mut Capture<'_>,
    ) -> Result<(), StateError>;

    /// Takes its sections, and leaves the state as it is. `None` if a journal's patch lacks them.
    fn read(reading: &mut SectionReader<'_, W>) -> Result<Option<Self>, StateError>;

    /// Adds the places in the table of scopes of those that own any of it.
    fn add_owners(&self, _owners: &mut BTreeSet<u32>) {}

    /// Runs before any part is installed.
    fn prepare(&mut self, _state: &mut KernelState<'_, W>) {}

    /// Replaces the present state. It cannot fail.
    fn install(self, state: &mut KernelState<'_, W>, target: &mut InstallTarget<'_, W>);

    /// Starts afresh, as for a new game.
    fn reset(_state: &mut KernelState<'_, W>) {}

    /// If the host has changed it since the last call, how much a journal must record.
    fn take_mark(_state: &mut KernelState<'_, W>) -> Option<Extent> {
        None
    }
}

/// Where a part is installed, beside the kernel.
pub(super) struct InstallTarget<'a, W> {
    pub(super) world: &'a mut W,
    /// This kernel's scope for each place in the stored table, with the root first.
    pub(super) scopes: &'a [ScopeId],
    pub(super) purpose: Purpose,
}

macro_rules! parts {
    ($($name:ident: $part:ty,)*) => {
        /// State that has been read. A journal's patch has only some parts.
        pub(super) struct Loaded<W> {
            $(pub(super) $name: Option<$part>,)*
        }

        impl<W: 'static> Loaded<W> {
            pub(super) fn read(reading: &mut SectionReader<'_, W>) -> Result<Self, StateError> {
                Ok(Self { $($name: StatePart::read(reading)?,)* })
            }

            /// The places of the scopes that own anything in it.
            pub(super) fn owners(&self) -> BTreeSet<u32> {
                let mut owners = BTreeSet::new();
                $(if let Some(part) = &self.$name {
                    StatePart::<W>::add_owners(part, &mut owners);
                })*
                owners
            }

            pub(super) fn install(mut self, state: &mut KernelState<'_, W>, target: &mut InstallTarget<'_, W>) {
                $(if let Some(part) = &mut self.$name {
                    part.prepare(state);
                })*
                for is_last in [false, true] {
                    $(if <$part as StatePart<W>>::IS_INSTALLED_LAST == is_last
                        && let Some(part) = self.$name.take()
                    {
                        part.install(state, target);
                    })*
                }
            }
        }

        impl<W: 'static> KernelState<'_, W> {
            pub(super) fn write_parts(&mut self, world: &W, capture: &mut Capture<'_>) -> Result<(), StateError> {
                $(if capture.extent >= <$part as StatePart<W>>::EXTENT {
                    <$part>::write(self, world, capture)?;
                })*
                Ok(())
            }

            pub(super) fn reset_parts(&mut self) {
                let resets = [$(<$part as StatePart<W>>::reset),*];
                resets.into_iter().rev().for_each(|reset: fn(&mut KernelState<'_, W>)| reset(self));
            }

            /// How much a journal must record of what the host has changed since the last call.
            pub(crate) fn take_marks(&mut self) -> Option<Extent> {
                None$(.max(<$part>::take_mark(self)))*
            }
        }
    };
}

// In the order of writing, reading and installing. `reset` goes backwards.
parts! {
    scopes: tick::ScopesPart,
    listeners: tick::ListenersPart,
    step: tick::StepPart,
    world: world::WorldPart<W>,
    data: content::DataPart,
    handlers: content::HandlersPart,
    events: in_flight::EventsPart,
    requests: in_flight::RequestsPart,
    roster: in_flight::RosterPart,
    random: tick::RandomPart,
    time: tick::TimePart,
    cvars: content::CvarsPart,
    objects: tick::ObjectsPart,
    moves: moves::MovesPart,
}
