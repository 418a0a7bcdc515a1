//! See [`tickwright_fuzz::table`].
#![cfg_attr(fuzzing, no_main)]

tickwright_fuzz::target!(table);
