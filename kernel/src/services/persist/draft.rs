//! Sections of which the tick has encoded only the small ones.

use super::Section;
use super::mirror::Mirror;
use crate::base::codec::Values;
use crate::base::codec::bytes::StateError;

/// Encodes a section on any thread, from a mirror or from a copy that it owns.
pub(crate) type EncodeLater =
    Box<dyn FnOnce(&Mirror, &mut Values, &mut Vec<u8>) -> Result<(), StateError> + Send>;

pub(crate) struct Draft {
    /// Those that `later` names have no bytes yet.
    pub(super) sections: Vec<Section>,
    pub(super) later: Vec<(String, EncodeLater)>,
    /// What the copies take that `later` owns.
    pub(super) copied_bytes: usize,
}

impl Draft {
    /// One that leaves nothing for later.
    pub(super) fn of(sections: Vec<Section>) -> Self {
        Self {
            sections,
            later: Vec::new(),
            copied_bytes: 0,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        let encoded = self.sections.iter().map(|section| section.bytes.0.len());
        encoded.sum::<usize>() + self.copied_bytes
    }

    /// Leaves out those that were left for later.
    pub(super) fn into_encoded(mut self) -> Vec<Section> {
        (self.sections).retain(|section| self.later.iter().all(|(name, _)| *name != section.name));
        self.sections
    }

    /// The mirror has had the changes up to the moment of the draft, and no others.
    pub(super) fn finish(mut self, mirror: &Mirror) -> Result<Vec<Section>, StateError> {
        for (name, encode) in self.later {
            if let Some(section) = self.sections.iter_mut().find(|it| it.name == name) {
                StateError::catch(|| encode(mirror, &mut section.values, &mut section.bytes.0))?;
            }
        }
        Ok(self.sections)
    }
}
