//! How the bytes of one shape are read as another.

use std::sync::Arc;

use super::migration::Migration;
use super::outline::NodeId;

/// A step's place in its plan. The steps of a recursive type lead back to earlier ones.
pub(super) type StepId = usize;

/// How one part is read.
pub(super) struct Step {
    /// The part of the wanted type that it makes.
    pub(super) node: NodeId,
    pub(super) action: Action,
}

pub(super) enum Action {
    /// A number, a text or a unit, whose type has not changed.
    AsStored,
    Widen {
        stored: Integer,
        wanted: Integer,
    },
    Option(StepId),
    List(StepId),
    /// The type may want more parts than these, and has defaults for those.
    Tuple {
        parts: Vec<StepId>,
        is_whole: bool,
    },
    /// The stored fields in their order, each with a name that the type answers to.
    Struct {
        fields: Vec<(&'static str, StepId)>,
        /// They are all that the type has, in its order.
        is_whole: bool,
    },
    /// By the stored index.
    Enum(Vec<Variant>),
    Migrate {
        migration: Arc<Migration>,
        /// Reads the stored bytes as what the migration takes.
        before: StepId,
        /// Reads what the migration gives as the wanted type.
        after: StepId,
    },
    /// No migration is due here.
    Forward(StepId),
}

pub(super) enum Variant {
    Kept {
        index: u32,
        step: StepId,
    },
    /// With its label. Only a value that has it is refused.
    Gone(Box<str>),
}

#[derive(Clone, Copy)]
pub(super) struct Integer {
    pub(super) is_signed: bool,
    pub(super) bits: u8,
}

impl Integer {
    pub(super) fn named(word: &str) -> Option<Self> {
        Some(Self {
            bits: word.strip_prefix(['i', 'u'])?.parse().ok()?,
            is_signed: word.starts_with('i'),
        })
    }

    /// Whether `other` is another type that holds every value of this one.
    pub(super) fn widens_to(self, other: Self) -> bool {
        self.bits < other.bits && (other.is_signed || !self.is_signed)
    }
}

/// Whether every value that a step reads already has the bytes that the wanted type would give it.
pub(super) fn keeps_bytes(steps: &[Step], start: StepId) -> bool {
    let (mut is_seen, mut waiting) = (vec![false; steps.len()], vec![start]);
    while let Some(step) = waiting.pop() {
        if std::mem::replace(&mut is_seen[step], true) {
            continue;
        }
        match &steps[step].action {
            Action::AsStored => {}
            // But for single bytes, postcard writes a number alike in every width.
            Action::Widen { stored, wanted }
                if stored.bits > 8 && stored.is_signed == wanted.is_signed => {}
            Action::Option(part) | Action::List(part) | Action::Forward(part) => {
                waiting.push(*part);
            }
            Action::Tuple {
                parts,
                is_whole: true,
            } => waiting.extend(parts),
            Action::Struct {
                fields,
                is_whole: true,
            } => waiting.extend(fields.iter().map(|&(_, field)| field)),
            Action::Enum(variants) => {
                for (variant, stored_index) in variants.iter().zip(0..) {
                    match *variant {
                        Variant::Kept { index, step } if index == stored_index => {
                            waiting.push(step);
                        }
                        _ => return false,
                    }
                }
            }
            _ => return false,
        }
    }
    true
}
