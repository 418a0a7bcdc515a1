//! Event types of each shape, as many as are wanted.

use std::sync::Arc;

use seq_macro::seq;
use serde::{Deserialize, Serialize};
use tickwright::{Event, Member};

const NAMES: [&str; 300] = seq!(N in 0..300 { [#(concat!("shape.type_", N),)*] });

#[derive(Event, Clone, Copy)]
#[event(name = NAMES[TYPE], audiences(all))]
pub struct Small<const TYPE: usize>(pub u64);

#[derive(Event, Clone, Copy)]
#[event(name = NAMES[TYPE])]
pub struct Large<const TYPE: usize>(pub [u64; 25]);

#[derive(Event, Clone, Copy)]
#[event(name = NAMES[TYPE])]
#[repr(align(16))]
pub struct Aligned<const TYPE: usize>(pub [u64; 2]);

#[derive(Event)]
#[event(name = NAMES[TYPE])]
pub struct Owning<const TYPE: usize>(pub Arc<u64>);

#[derive(Event, Clone, Copy)]
#[event(name = NAMES[TYPE], batched)]
pub struct Sliced<const TYPE: usize>(pub u64);

#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = NAMES[TYPE], codec)]
pub struct Coded<const TYPE: usize>(pub u64);

#[derive(Event, Clone, Copy)]
#[event(name = NAMES[TYPE], bridged)]
pub struct Bridged<const TYPE: usize>(pub u64);

#[derive(Event)]
#[event(name = "shape.family")]
pub struct Family(#[event(member)] pub Member, pub u64);
