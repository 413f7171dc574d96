//! Everything that speaks to an API server. It decides nothing: it asks `advise`.

mod connect;
mod list;
mod request;

pub use connect::{ConnectError, ConnectOptions, Connection};
pub use list::{Listed, collection_path};
pub use request::{Payload, RequestError};
