//! See [`tickwright_fuzz::packet`].
#![cfg_attr(fuzzing, no_main)]

tickwright_fuzz::target!(packet);
