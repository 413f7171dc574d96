//! What the API server would hold: the shared [`Model`] of one cluster, and a [`World`] for each what-if on it.

mod budgets;
mod declared;
mod export;
pub(crate) mod index;
mod model;
mod pod_to_schedule;
mod pods;
pub(crate) mod terms;
mod waiting;
mod world;

pub use declared::DeclaredOperator;
pub use model::Model;
pub(crate) use model::PodsWithTerm;
pub use pod_to_schedule::{PodToSchedule, Revision, Slot, TemplateFix};
pub use pods::{BoundPod, PodRef, State};
pub(crate) use waiting::{Waiting, WaitingPods};
pub(crate) use world::Binding;
pub use world::{Failure, World};
