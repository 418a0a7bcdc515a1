//! See [`tickwright_fuzz::journal`].
#![cfg_attr(fuzzing, no_main)]

tickwright_fuzz::target!(journal);
