//! Reading values that were stored when their type had another shape.
//!
//! The stored words and the present type each become an [`Outline`]. The planner walks the two side by side. It either
//! refuses, naming the part that differs, or makes a plan with a step for each part. The reader follows the plan
//! through a value's bytes and feeds the type's own `Deserialize`, which supplies the defaults of new fields. The value
//! is then written again, so whoever asked gets bytes of the present shape.
//!
//! All of this is compiled once: a type meets it only as a `dyn AnyDeserializer`.

mod choosing;
mod defaults;
mod handles;
mod migration;
#[cfg(test)]
mod model_tests;
mod outline;
mod peers;
mod plan;
mod planner;
mod reader;
#[cfg(test)]
mod tests;
mod upgrade;
mod walking;
mod words;

pub(crate) use handles::map_handles;
pub(crate) use migration::{Migration, Migrations};
pub(super) use outline::Outline;
pub use peers::Adapter;
pub(crate) use upgrade::Upgrade;
