//! Who votes in the datastore, what their quorum survives, and how to change their number.

mod datastore;
mod etcd;
mod loss;
mod voters;

pub use datastore::{Datastore, DatastoreKind, Group, Member};
pub use loss::{AfterLoss, Quorum};
pub use voters::{NamedVoter, Voters, VotersError};
