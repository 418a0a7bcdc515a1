//! The way of stored bytes to the type that is to read them.

use std::borrow::Cow;
use std::sync::Arc;
use std::thread;

use super::migration::Migration;
use super::outline::Outline;
use super::plan::{Action, Step, StepId, keeps_bytes};
use super::planner::{NO_SHAPE, Planned, plan};
use super::reader::Reading;
use super::words::parse;
use crate::base::codec::bytes::{Cursor, MAX_STACK_BYTES, StateError, TOO_DEEP};
use crate::base::codec::layout::Transcribe;
use crate::base::codec::repeated_keys::KeyCheck;
use crate::base::codec::shape::is_raw;
use crate::base::codec::{Layout, READ_BACK_STACK_BYTES};
use crate::base::names::quotable;

/// What a value may take on a thread of its own. The reader's frames are many times those of postcard.
const MAX_DEEP_STACK_BYTES: usize = READ_BACK_STACK_BYTES / 4;

#[derive(Clone, Default)]
pub(crate) struct Upgrade {
    /// `None` if the bytes are right as they are.
    conversion: Option<Arc<Conversion>>,
    key_check: Option<Arc<KeyCheck>>,
}

impl Upgrade {
    pub(super) fn new(conversion: Option<Arc<Conversion>>) -> Self {
        Self {
            conversion,
            key_check: None,
        }
    }

    /// For bytes that serde does not describe, and which so cannot evolve.
    pub(crate) fn of_raw(stored: &str, wanted: &str) -> Result<Self, StateError> {
        match stored == wanted {
            true => Ok(Self::default()),
            false => Err(StateError(raw_refusal(stored, wanted))),
        }
    }

    /// Has it refuse bytes of which that type would lose entries.
    pub(crate) fn check_keys_for(&mut self, layout: &Layout) {
        self.key_check = layout.key_check();
    }

    #[inline]
    pub(crate) fn apply<'a>(&self, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>, StateError> {
        let bytes = match &self.conversion {
            Some(conversion) => Cow::from(conversion.apply(bytes)?),
            None => Cow::from(bytes),
        };
        (self.key_check.iter()).try_for_each(|keys| keys.check(&bytes))?;
        Ok(bytes)
    }
}

fn raw_refusal(stored: &str, wanted: &str) -> String {
    let [stored, wanted] = [stored, wanted].map(quotable);
    format!("its layout was {stored} and is now {wanted}")
}

/// Makes the bytes of a stored shape those of a type.
pub(super) struct Conversion {
    steps: Vec<Step>,
    /// The steps that migrate the whole value, in turn.
    whole_migrations: Vec<StepId>,
    /// The step that reads what those leave, unless that is right as it is.
    last_step: Option<StepId>,
    wanted: Arc<Outline>,
    transcribe: Transcribe,
}

impl Conversion {
    /// `None` if none is needed.
    pub(super) fn plan(
        migrations: &[Arc<Migration>],
        name: &str,
        stored: &str,
        wanted: &Layout,
    ) -> Planned<Option<Self>> {
        let outline = parse(stored).ok_or_else(|| match is_raw(stored) {
            true => raw_refusal(stored, &wanted.words),
            false => NO_SHAPE.to_owned(),
        })?;
        let steps = plan(migrations, name, &outline, wanted.outline())?;
        let (mut whole_migrations, mut step) = (Vec::new(), 0);
        loop {
            match steps[step].action {
                Action::Forward(next) => step = next,
                Action::Migrate { after, .. } if !whole_migrations.contains(&step) => {
                    whole_migrations.push(step);
                    step = after;
                }
                _ => break,
            }
        }
        let last_step = (!keeps_bytes(&steps, step)).then_some(step);
        let is_needed = last_step.is_some() || !whole_migrations.is_empty();
        Ok(is_needed.then(|| Self {
            steps,
            whole_migrations,
            last_step,
            wanted: wanted.outline().clone(),
            transcribe: wanted.transcribe,
        }))
    }

    fn apply(&self, bytes: &[u8]) -> Result<Vec<u8>, StateError> {
        let within = |stack_bytes| StateError::catch(|| self.convert(bytes, stack_bytes));
        match within(MAX_STACK_BYTES) {
            Err(StateError(cause)) if cause == TOO_DEEP => thread::scope(|scope| {
                let deep = thread::Builder::new().stack_size(READ_BACK_STACK_BYTES);
                let thread = deep.spawn_scoped(scope, || within(MAX_DEEP_STACK_BYTES));
                (thread.ok().and_then(|thread| thread.join().ok())).ok_or(TOO_DEEP)?
            }),
            converted => converted,
        }
    }

    fn convert(&self, bytes: &[u8], max_stack_bytes: usize) -> Result<Vec<u8>, StateError> {
        let reading = Reading::new(&self.steps, bytes.len(), max_stack_bytes);
        let mut bytes = Cow::from(bytes);
        for &step in &self.whole_migrations {
            bytes = reading.migrate_whole(step, &bytes, &self.wanted)?.into();
        }
        let Some(step) = self.last_step else {
            return Ok(bytes.into_owned());
        };
        let (written, mut entries) =
            reading.transcribe(step, &bytes, &self.wanted, self.transcribe)?;
        if !entries.is_empty() {
            // Takes the entries that the type has written from those that it was given, list by list.
            self.wanted.walk(&written, &mut |node, rest| {
                if let Some(given) = entries.get_mut(&node) {
                    *given = given.saturating_sub(Cursor::new(rest).take().ok()?);
                }
                Some(())
            })?;
        }
        match entries.into_iter().find(|&(_, lost)| lost > 0) {
            Some((node, _)) => Err(StateError(format!(
                "{} would lose entries, as a map or a set does that is given one key twice: keep it a list, or merge \
                 them in a migration",
                self.wanted.name_of(node, None)
            ))),
            None => Ok(written),
        }
    }
}
