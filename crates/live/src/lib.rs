//! Everything that speaks to an API server. It decides nothing: it asks `advise`.

pub mod apply;
mod connect;
pub mod controller;
pub mod drain;
mod list;
mod request;
pub mod session;
pub mod undo;
pub mod write;

pub use connect::{ConnectError, ConnectOptions, Connection};
pub use list::{Listed, PAGE_SIZE, collection_path};
pub use request::{Payload, RequestError};
