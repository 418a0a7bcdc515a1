//! Copying queued events as they lie in memory, for checkpoints.

use super::Event;
use super::catalogue::{AnyEvent, Declaration, Decoded};
use super::envelope::{Envelope, Opened};
use crate::base::codec::bytes::StateError;
use crate::erased::{Queue, hold};

/// Adds a copy of the event to a queue. It allocates nothing for plain data, once the queue has room.
pub(crate) fn copy_event(
    envelope: Envelope<'_>,
    event: AnyEvent<'_>,
    to: &mut Queue,
) -> Result<(), StateError> {
    let role = envelope.role.without_epoch();
    let copy = || match event.copy_to(&Envelope { role, ..envelope }, to) {
        true => Ok(()),
        false => Err("it is not `Clone`".into()),
    };
    StateError::catch(copy).map_err(|error| error.of("event", event.declaration().name()))
}

/// Copies the wanted events of a queue that are part of the state, and returns how many those are.
pub(crate) fn copy_events(
    from: &mut Queue,
    raw_types: &[Declaration],
    to: &mut Queue,
    is_wanted: impl Fn(Envelope<'_>, AnyEvent<'_>) -> bool,
) -> Result<u64, StateError> {
    let (mut count, mut outcome) = (0, Ok(()));
    from.reader().look_ahead(|envelope, content| {
        if let Some(outer) = AnyEvent::of_content(content, raw_types)
            && let Opened { envelope, event } = outer.opened(envelope)
            && envelope.crossing.is_none()
            && is_wanted(envelope, event)
        {
            count += 1;
            outcome = match outer.declaration().name() == Decoded::NAME {
                true => copy_as_decoded(envelope, event, to),
                false => copy_event(envelope, event, to),
            };
        }
        outcome.is_ok()
    });
    outcome.map(|()| count)
}

/// A worker gets its mail in the wrapper that it was told in, and no envelope shows this one.
fn copy_as_decoded(
    envelope: Envelope<'_>,
    event: AnyEvent<'_>,
    to: &mut Queue,
) -> Result<(), StateError> {
    let copy = StateError::catch(|| Ok(event.copy().ok_or("it is not `Clone`")?))
        .map_err(|error| error.of("event", event.declaration().name()))?;
    hold(copy, |copy| to.push_held(&envelope, copy));
    Ok(())
}
