//! What Tickwright's other crates need and no user does, by who needs it.

/// For the code that the derive macros write.
pub mod derive {
    pub use crate::api::section_probe::{PlainSection, SectionProbe, WorldField};
    pub use crate::base::names::checked;
    pub use crate::event::anatomy::Anatomy;
    pub use crate::event::audience::GrantedTo;
    pub use crate::event::catalogue::{Codec, Derived, Details, IsCopy, Otherwise, Probe, field};
    pub use crate::event::fingerprint;
    pub use crate::event::request::{ReplyDetails, RequestParts};
}

/// For `tickwright-net`.
pub mod net {
    pub use crate::base::codec::Layout;
    pub use crate::base::codec::evolution::Adapter;
    pub use crate::base::files::create_private;
    pub use crate::base::platform::prefetch;
    pub use crate::event::catalogue::{decode, encode};
    pub use crate::lockfree::doorbell::{Doorbell, Ringer};
    pub use crate::lockfree::flag::Flag;
    pub use crate::lockfree::parker::Parker;
    pub use crate::services::threads::tap::{Departure, Tap};
}

/// For `tickwright-capi`.
pub mod capi {
    pub use crate::api::foreign::{
        Bits, Publisher, ask_for_attention, set_scope, without_audience,
    };
    pub use crate::tick::dispatch::Caller;
}

/// For the kernel's property tests and loom models.
pub mod tests {
    pub use crate::api::invariants::check_invariants;
    pub use crate::event::envelope::{Envelope, Role};
}
