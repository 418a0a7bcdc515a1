//! From a name or an opcode and a payload to an event.

use std::fmt;

use smallbox::space::S8;
use smallbox::{SmallBox, smallbox};

use super::codec::{Codec, Flaw, check_size};
use super::{AnyEvent, Catalogue, Declaration, Details, Form};
use crate::base::codec::bytes::StateError;
use crate::base::error::Error;
use crate::base::ids::Opcode;
use crate::erased::{Queue, Raw};
use crate::event::envelope::{Contents, Held, Opener};
use crate::event::{Batched, Event};

/// Picks an event type out of a [`Catalogue`]. A `&str` or an [`Opcode`] converts to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKey<'a> {
    /// Its dotted name, or that of one of its members.
    Name(&'a str),
    /// Its opcode.
    Opcode(Opcode),
}

impl<'a> From<&'a str> for EventKey<'a> {
    fn from(name: &'a str) -> Self {
        Self::Name(name)
    }
}

impl<'a> From<&'a String> for EventKey<'a> {
    fn from(name: &'a String) -> Self {
        Self::Name(name)
    }
}

impl From<Opcode> for EventKey<'_> {
    fn from(opcode: Opcode) -> Self {
        Self::Opcode(opcode)
    }
}

/// An event that was made from a name and a payload. Publish, send or push it like any other, and the
/// listeners of its real type get it. Up to 56 bytes of event lie inline, with no allocation.
pub struct Decoded(Inner);

enum Inner {
    Typed(SmallBox<dyn Held, S8>),
    Raw(Box<(Declaration, Vec<u8>)>),
}

impl Decoded {
    pub(crate) fn new<E: Event>(event: E) -> Self {
        Self(Inner::Typed(smallbox!(Some(event))))
    }

    fn read(declaration: &Declaration, payload: &[u8]) -> Result<Result<Self, Flaw>, Error> {
        Ok(match declaration.form {
            Form::Raw(_) if declaration.takes(payload) => Ok(Self(Inner::Raw(Box::new((
                declaration.clone(),
                payload.to_vec(),
            ))))),
            Form::Raw(raw) => {
                let (given, due) = (payload.len(), raw.size_bytes);
                Err(Flaw::whole(format_args!("it has {given} bytes, not {due}")))
            }
            Form::Typed(_) => (Codec::find(declaration)?.decode)(payload),
        })
    }

    /// From a payload of any size.
    pub(crate) fn load(declaration: &Declaration, payload: &[u8]) -> Result<Self, StateError> {
        Self::read(declaration, payload)?.map_err(|flaw| StateError(flaw.cause))
    }

    pub(crate) fn take<E: Event>(self) -> Option<E> {
        match self.0 {
            Inner::Typed(mut held) => held.take(),
            Inner::Raw(_) => None,
        }
    }

    /// Queues the event as its own type.
    pub(crate) fn move_to(self, queue: &mut Queue) {
        crate::event::envelope::pass(
            self,
            Default::default(),
            &mut |_, contents| match contents {
                Contents::Typed(held) => held.move_to(queue),
                Contents::Raw(id, bytes) => {
                    (Raw::new(id, bytes).iter_mut()).for_each(|raw| queue.push_unlimited(raw))
                }
            },
        );
    }

    /// The event inside.
    pub fn event(&self) -> AnyEvent<'_> {
        match &self.0 {
            Inner::Typed(held) => held.view().expect("only its delivery empties it"),
            Inner::Raw(raw) => AnyEvent::raw(&raw.0, &raw.1),
        }
    }
}

impl Event for Decoded {
    const NAME: &'static str = "a decoded event";
    const FINGERPRINT: u64 = 0;
    const DETAILS: Details<Self> = Details {
        opener: Some(Opener {
            look: |decoded, envelope, look| look(envelope, decoded.event()),
            open: |decoded, envelope, sink| match decoded.0 {
                Inner::Typed(mut held) => sink(envelope, Contents::Typed(&mut *held)),
                Inner::Raw(raw) => {
                    if let Form::Raw(event_type) = raw.0.form {
                        sink(envelope, Contents::Raw(event_type.index, &raw.1));
                    }
                }
            },
        }),
        ..Details::NONE
    };
    /// It may hold a batched event, which no later one must overtake.
    type Delivery = Batched;
}

impl super::Derived for Decoded {}

impl crate::event::catalogue::Wire for Decoded {}

impl fmt::Debug for Decoded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Decoded({})", self.event())
    }
}

impl Catalogue {
    /// Makes an event from a payload of up to 1 MiB in [postcard](https://docs.rs/postcard)'s
    /// format, as [`AnyEvent::encode`] writes it. A run-time type's payload is its own bytes.
    ///
    /// # Errors
    /// [`Error::UnknownName`], with the nearest; [`Error::UnknownOpcode`]; [`Error::NoCodec`]; or
    /// [`Error::BadPayload`], naming the field.
    pub fn decode_bytes<'k>(
        &self,
        key: impl Into<EventKey<'k>>,
        payload: &[u8],
    ) -> Result<Decoded, Error> {
        let (declaration, member) = self.resolve(key.into())?;
        let decoded = match check_size(payload.len()) {
            Ok(()) => Decoded::read(declaration, payload)?,
            Err(flaw) => Err(flaw),
        };
        checked(decoded, declaration, member)
    }

    /// Makes an event from up to 1 MiB of JSON. A field that the event lacks is an error. An empty
    /// text stands for `{}`, and a member that the name gives may be left out.
    ///
    /// ```
    /// # use tickwright::{Event, Kernel};
    /// #[derive(Event, Clone, serde::Serialize, serde::Deserialize)]
    /// #[event(name = "player.healed", codec)]
    /// struct Healed { points: u32 }
    ///
    /// let mut kernel = Kernel::<u32>::builder().build()?;
    /// kernel.on(|cx, healed: &Healed| *cx.world += healed.points);
    /// kernel.publish(kernel.catalogue().decode_json("player.healed", r#"{"points": 25}"#)?)?;
    ///
    /// let mut health = 50;
    /// kernel.step(&mut health, kernel.period());
    /// assert_eq!(health, 75);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`decode_bytes`](Self::decode_bytes).
    #[cfg(feature = "json")]
    pub fn decode_json<'k>(
        &self,
        key: impl Into<EventKey<'k>>,
        payload: &str,
    ) -> Result<Decoded, Error> {
        let (declaration, member) = self.resolve(key.into())?;
        let decoded = super::json::decode(declaration, Codec::find(declaration)?, member, payload);
        checked(decoded, declaration, member)
    }
}

#[cfg(feature = "json")]
impl Declaration {
    /// The answer to a request of this type, from `{"reply": …}`.
    pub(crate) fn decode_answer(&self, payload: &str) -> Result<Decoded, Error> {
        let answer = self.request_parts().map_or(self, |parts| parts.answer);
        super::json::decode(answer, Codec::find(answer)?, None, payload)
            .map_err(|flaw| flaw.of(answer))
    }
}

fn checked(
    decoded: Result<Decoded, Flaw>,
    declaration: &Declaration,
    named: Option<&str>,
) -> Result<Decoded, Error> {
    let agreeing = decoded.and_then(|decoded| match decoded.event().member().zip(named) {
        Some((given, named)) if given.as_str() != named => Err(Flaw {
            field: declaration.member_field.map(str::to_owned),
            cause: format!("it is {given:?}, but the event's name says {named:?}"),
        }),
        _ => Ok(decoded),
    });
    agreeing.map_err(|flaw| flaw.of(declaration))
}
