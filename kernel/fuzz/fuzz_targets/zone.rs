//! See [`tickwright_fuzz::zone`].
#![cfg_attr(fuzzing, no_main)]

tickwright_fuzz::target!(zone);
