//! What the C interface needs and no Rust host does.

use crate::base::brand::Brand;
use crate::base::ids::{ListenerId, ScopeId, Subscription, TagId};
use crate::erased::SMALL_BYTES;
use crate::event::raw::RawEventType;
use crate::kernel::Kernel;
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::scopes::Scope;
use crate::tick::timers::TimerId;
use crate::tick::timers::clocks::ClockId;

/// A handle as one number. Any number is safe to use.
pub trait Bits: Copy {
    /// The number.
    fn to_bits(self) -> u64;

    /// The handle.
    fn from_bits(bits: u64) -> Self;
}

macro_rules! bits {
    ($(impl$(<$generic:ident>)? for $handle:ty { |$own:pat_param| $to:expr, |$bits:ident| $from:expr })*) => {$(
        impl$(<$generic>)? Bits for $handle {
            #[inline(always)]
            fn to_bits(self) -> u64 {
                let $own = self;
                $to
            }

            #[inline(always)]
            fn from_bits($bits: u64) -> Self {
                $from
            }
        }
    )*};
}

bits! {
    impl for RawEventType {
        |raw| u64::from(raw.size_bytes) << 32 | u64::from(raw.index),
        |bits| Self { index: bits as u32, size_bytes: (bits >> 32) as u32, brand: Brand::ANY }
    }
    impl for Subscription {
        |Self(id, _)| u64::from(id.generation) << 32 | u64::from(id.index),
        |bits| Self(ListenerId { index: bits as u32, generation: (bits >> 32) as u32 }, Brand::ANY)
    }
    impl<A> for Scope<A> { |scope| scope.id().0, |bits| Self::new(ScopeId(bits)) }
    impl for ClockId { |clock| u64::from(clock.1) << 32 | u64::from(clock.0), |bits| Self((bits as u32).try_into().unwrap_or(u8::MAX), (bits >> 32) as u32) }
    impl for TagId { |tag| tag.0.into(), |bits| Self::at(bits.try_into().unwrap_or_default()) }
    impl for TimerId { |timer| bytemuck::cast(timer), |bits| bytemuck::cast(bits) }
}

/// The same context in the same scope, as a timer's callback would have it.
#[inline(always)]
pub fn without_audience<'a, W, A>(cx: &'a mut Context<'_, W, A>) -> Context<'a, W> {
    cx.enter(cx.scope)
}

/// Has a context act for another scope from now on.
#[inline(always)]
pub fn set_scope<W>(cx: &mut Context<'_, W>, scope: ScopeId) {
    cx.scope = scope;
}

/// Has the dispatcher look up from its loop when the running callback returns.
pub fn ask_for_attention<W>(cx: &mut Context<'_, W>) {
    cx.core.attention = true;
}

/// The commonest case of `publish_raw`, with no call that would make it save registers.
pub struct Publisher<'a, W>(&'a mut Core<W>);

impl<'a, W> Publisher<'a, W> {
    /// Between steps.
    #[inline(always)]
    pub fn of_kernel(kernel: &'a mut Kernel<W>) -> Self {
        Self(kernel.core.unwatched())
    }

    /// `None` within a scope.
    #[inline(always)]
    pub fn of_context(cx: Context<'a, W>) -> Option<Self> {
        (cx.scope == ScopeId::ROOT).then_some(Self(cx.core))
    }

    /// If this returns false, it has done nothing.
    #[inline(always)]
    pub fn publish(self, event_type: RawEventType, bytes: &[u8]) -> bool {
        let Self(core) = self;
        let is_pushed = bytes.len() <= SMALL_BYTES
            && (event_type.record(bytes)).is_ok_and(|mut record| {
                core.queue.push_in_place(&mut record, core.max_queue_words)
            });
        if is_pushed {
            core.queued += 1;
        }
        is_pushed
    }
}
