//! The inspector's HTTP server, for a host that serves a local page of its own.
//!
//! It is just enough HTTP/1.1: one request for each connection, each on a thread, with every size and wait bounded.
//!
//! ```
//! use std::net::TcpListener;
//! use std::time::Duration;
//! use tickwright_inspect::http::{Request, Response, Server, Site};
//!
//! struct Hello;
//!
//! impl Site for Hello {
//!     fn answer(&self, request: &Request) -> Response {
//!         match request.check_source(|name, _port| name == "localhost") {
//!             Ok(()) => Response::text(200, "Hello."),
//!             Err(_) => Response::text(403, "Only this page may ask."),
//!         }
//!     }
//! }
//!
//! let listener = TcpListener::bind("127.0.0.1:0")?;
//! let _server = Server::start(listener, "hello", Duration::from_secs(3), Hello)?;
//! # Ok::<(), std::io::Error>(())
//! ```

mod request;
mod response;
mod server;

pub(crate) use request::split_host;
pub use request::{ForeignSource, Request};
pub use response::Response;
pub use server::{Server, Site};
