//! See [`tickwright_fuzz::shape`].
#![cfg_attr(fuzzing, no_main)]

tickwright_fuzz::target!(shape);
