//! From a name or an opcode and a payload to an event.

use std::fmt;

use super::codec::{Codec, Flaw, check_size};
use super::{AnyEvent, Catalogue, Declaration, Details, Form};
use crate::base::codec::bytes::StateError;
use crate::base::error::Error;
use crate::base::ids::Opcode;
use crate::erased::{Boxed, Held, hold};
use crate::event::envelope::{Envelope, Opened, Opener, take_bare};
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
/// listeners of its real type get it. Up to 64 bytes of event lie inline, with no allocation.
pub struct Decoded(Inner);

enum Inner {
    Typed(Boxed),
    /// In whole words, as a record has its bytes.
    Raw(Box<(Declaration, Vec<u64>)>),
    /// It has been pushed.
    Gone,
}

impl Decoded {
    #[inline]
    pub(crate) fn new<E: Event>(event: E) -> Self {
        hold(event, Self::of_held).expect("it has a Rust type")
    }

    /// `None` for a raw event, or one that has gone.
    #[inline(always)]
    pub(super) fn of_held(event: &mut Held<'_>) -> Option<Self> {
        Boxed::new(event).map(Inner::Typed).map(Self)
    }

    fn read(declaration: &Declaration, payload: &[u8]) -> Result<Result<Self, Flaw>, Error> {
        Ok(match declaration.form {
            Form::Raw(_) if declaration.takes(payload) => {
                let mut words = vec![0_u64; payload.len().div_ceil(size_of::<u64>())];
                bytemuck::cast_slice_mut(&mut words)[..payload.len()].copy_from_slice(payload);
                Ok(Self(Inner::Raw(Box::new((declaration.clone(), words)))))
            }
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
        self.hand_to(|event| event.take())?
    }

    /// Hands `work` the event inside.
    pub(crate) fn hand_to<R>(self, work: impl FnOnce(&mut Held<'_>) -> R) -> Option<R> {
        match self.0 {
            Inner::Typed(mut event) => event.open(work),
            Inner::Raw(mut raw) => {
                (raw.0.raw_type()).map(|it| work(&mut Held::raw(it.shape(), &mut raw.1)))
            }
            Inner::Gone => None,
        }
    }

    /// The event inside.
    #[inline(always)]
    pub fn event(&self) -> AnyEvent<'_> {
        let event = match &self.0 {
            Inner::Typed(event) => event.get().and_then(|it| AnyEvent::of_content(it, &[])),
            Inner::Raw(raw) => raw.0.raw_type().and_then(|it| {
                AnyEvent::of_raw(&raw.0, &bytemuck::cast_slice(&raw.1)[..it.size_bytes()])
            }),
            Inner::Gone => None,
        };
        event.expect("only pushing it empties it")
    }

    #[inline(always)]
    fn open(&self) -> Opened<'_> {
        let (envelope, event) = (Envelope::NONE, self.event());
        Opened { envelope, event }
    }

    #[inline]
    fn release(&mut self) {
        if let Inner::Typed(event) = &mut self.0 {
            event.forget();
        }
        self.0 = Inner::Gone;
    }
}

impl Event for Decoded {
    const NAME: &'static str = "a decoded event";
    const FINGERPRINT: u64 = 0;
    #[allow(unsafe_code)]
    const DETAILS: Details<Self> = Details {
        // SAFETY: it owns the event, which `release` forgets.
        opener: Some(unsafe { Opener::new(Self::open, Self::release, take_bare) }),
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
