//! The kernel on real threads. `.ci/sanitize` runs these under the sanitizers too.
#![cfg(test)]

mod canary;
mod lanes;
mod support;
mod whole_system;
