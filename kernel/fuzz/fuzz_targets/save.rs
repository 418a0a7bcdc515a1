//! See [`tickwright_fuzz::save`].
#![cfg_attr(fuzzing, no_main)]

tickwright_fuzz::target!(save);
