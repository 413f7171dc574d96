//! API objects, in their own shape, with only the fields that we use.

mod add_ons;
mod admission;
mod budget;
mod controller;
mod kops;
mod meta;
mod node;
mod placement;
mod pod;
mod pod_spec;
mod probes;
mod scaling;
mod security;
mod service;
mod storage;

pub use add_ons::*;
pub use admission::*;
pub use budget::*;
pub use controller::*;
pub use kops::*;
pub use meta::*;
pub use node::*;
pub use placement::*;
pub use pod::*;
pub use pod_spec::*;
pub use probes::*;
pub use scaling::*;
pub use security::*;
pub use service::*;
pub use storage::*;
