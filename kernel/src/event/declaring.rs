//! How the kernel declares its own events.

/// Declares events that all audiences may hear and that journals can hold.
macro_rules! kernel_events {
    ($($(#[$attribute:meta])* pub struct $name:ident $({ $($fields:tt)* })? $(;)?)*) => {
        $(kernel_events!(@one $(#[$attribute])* $name $({ $($fields)* })?);)*
    };
    (@one $(#[$attribute:meta])* $name:ident) => {
        #[derive(tickwright_derive::Event, Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        #[event(audiences(all), codec)]
        pub struct $name;
    };
    (@one $(#[$attribute:meta])* $name:ident $fields:tt) => {
        #[derive(tickwright_derive::Event, Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        #[event(audiences(all), codec)]
        #[non_exhaustive]
        pub struct $name $fields
    };
}
pub(crate) use kernel_events;
