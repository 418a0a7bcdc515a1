//! What the kernel does when it is given more than it, or a reader, can keep up with.

mod backpressure;
mod loops;
mod warnings;

pub(crate) use backpressure::{Backpressure, Exit};
pub(crate) use loops::{Actor, Loops};
pub(crate) use warnings::{Loss, Warnings};
