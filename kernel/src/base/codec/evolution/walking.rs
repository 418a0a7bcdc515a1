//! Going through the parts of a value's bytes, by its type's outline.

use super::outline::{Form, NodeId, Outline, ROOT};
use crate::base::codec::Shape;
use crate::base::codec::bytes::{Cursor, StateError};
use crate::base::codec::repeated_keys::take_value;

/// Gets each part, with the bytes from its start to the end of the whole value. `None` ends the walk.
type Visit<'a, 'v> = &'v mut dyn FnMut(NodeId, &'a [u8]) -> Option<()>;

impl Outline {
    /// For bytes that the type has written or read.
    pub(super) fn walk<'a>(&self, bytes: &'a [u8], visit: Visit<'a, '_>) -> Result<(), StateError> {
        let walked = self.walk_part(ROOT, &mut Cursor::new(bytes), visit);
        Ok(walked.ok_or("its type writes other fields than it reads")?)
    }

    fn walk_part<'a>(
        &self,
        node: NodeId,
        bytes: &mut Cursor<'a>,
        visit: Visit<'a, '_>,
    ) -> Option<()> {
        let node = self.resolved(node);
        visit(node, bytes.rest())?;
        match &self.nodes[node].form {
            Form::Word(word) => take_value(bytes, &Shape::Word(word), None).map(drop),
            Form::Again(_) => None,
            Form::Option(part) | Form::List(part) => (0..bytes.take::<usize>().ok()?)
                .try_for_each(|_| self.walk_part(*part, bytes, visit)),
            Form::Tuple { parts, .. } => {
                (parts.iter()).try_for_each(|&part| self.walk_part(part, bytes, visit))
            }
            Form::Struct(fields) => {
                (fields.iter()).try_for_each(|field| self.walk_part(field.node, bytes, visit))
            }
            Form::Enum(variants) => {
                let variant = variants.get(bytes.take::<usize>().ok()?)?;
                self.walk_part(variant.node, bytes, visit)
            }
        }
    }
}
