//! See [`tickwright_fuzz::object`].
#![cfg_attr(fuzzing, no_main)]

tickwright_fuzz::target!(object);
