//! See [`tickwright_fuzz::console`].
#![cfg_attr(fuzzing, no_main)]

tickwright_fuzz::target!(console);
