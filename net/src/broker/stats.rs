//! What a link has carried and lost.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// A [`BrokerLink`](crate::BrokerLink)'s counters. Events, requests and answers are all messages.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
        #[non_exhaustive]
        pub struct BrokerStats {
            /// Whether the broker is there, as far as is known. One that falls silent is given up within 8 s.
            pub is_connected: bool,
            $($(#[$doc])* pub $name: u64,)*
        }

        /// Relaxed: each stands alone.
        #[derive(Debug, Default)]
        pub(super) struct Counters {
            pub(super) is_connected: AtomicBool,
            $(pub(super) $name: AtomicU64,)*
        }

        impl Counters {
            pub(super) fn read(&self) -> BrokerStats {
                BrokerStats { is_connected: self.is_connected.load(Relaxed), $($name: self.$name.load(Relaxed),)* }
            }
        }
    };
}

counters! {
    /// Connections made, the first included.
    connections,
    /// Messages that wait to be sent.
    waiting,
    /// Messages given to a connection.
    published,
    /// Of those, the ones that the broker had yet to confirm when a connection ended. They may be lost.
    in_doubt,
    /// Messages given to the kernel.
    received,
    /// Messages lost here, either way: the oldest in a full buffer, and what still waited at the end.
    dropped,
    /// Messages that were not valid, or that the broker would not take.
    rejected,
}

/// Returns the new count.
pub(super) fn add(counter: &AtomicU64, count: u64) -> u64 {
    counter.fetch_add(count, Relaxed) + count
}
