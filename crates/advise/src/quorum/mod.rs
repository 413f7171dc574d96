//! Who votes in the datastore, what their quorum survives, and how to change their number.

mod compare;
mod datastore;
mod detect;
mod etcd;
mod explain;
mod given;
mod health;
mod kops_spec;
mod loss;
pub mod majority;
mod report;
mod resize;
#[cfg(test)]
mod tests;
mod voters;
mod without_a_node;

pub use compare::{Comparison, Rate, Rates, Row};
pub use datastore::{Datastore, DatastoreKind, Group, Member};
pub use given::{GivenLayout, LayoutError, member_count};
pub use kops_spec::KopsError;
pub use loss::{AfterLoss, Quorum};
pub use report::{GroupVerdict, QuorumError, Report, Request, Size, ZoneVerdict, calculate, report};
pub use resize::replace::{Order, Replacement};
pub use resize::{Resize, ResizeError, ResizeStep};
pub use voters::{NamedVoter, Voters, VotersError};
