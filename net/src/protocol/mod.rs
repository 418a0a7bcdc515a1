//! The protocol: what is sent, and what each side keeps of it. It is given bytes and the time, and does no I/O.
//!
//! Each module imports only those above it in this table.
//!
//! | module | holds |
//! |---|---|
//! | `chains`, `names`, `direction`, `error`, `bits` | Small tools, errors, and values as bits |
//! | `transport` | The trait through which bytes come and go |
//! | `link` | Numbered packets, and a verdict on each |
//! | `packet` | A packet's body |
//! | `rpc` | Events with a guarantee, and calls |
//! | `ghosts` | Objects, and who has them in scope |
//! | `dialect` | How a peer of another build numbers and lays out those two |
//! | `schema` | The ghosts and RPCs that two sides agree on |
//! | `connection` | All of the above for one peer |

pub(crate) mod bits;
mod chains;
pub(crate) mod connection;
pub(crate) mod dialect;
pub(crate) mod direction;
pub(crate) mod error;
pub(crate) mod ghosts;
pub(crate) mod link;
pub(crate) mod names;
pub(crate) mod packet;
pub(crate) mod rpc;
pub(crate) mod schema;
pub(crate) mod transport;
