//! See [`tickwright_fuzz::recovery`].
#![cfg_attr(fuzzing, no_main)]

tickwright_fuzz::target!(recovery);
