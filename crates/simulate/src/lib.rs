//! What the Kubernetes scheduler and controllers would do. Nothing here does I/O or words a message.
//!
//! A [`Model`] indexes one cluster and is shared. A [`World`] is one what-if on top of it, and can be rolled back.
//! A [`Template`] is a pod to be placed, and [`filters`] say where it may go.

mod amounts;
pub mod api;
pub mod budget;
mod crowds;
pub mod daemon;
mod domains;
pub mod drift;
pub mod eviction;
pub mod filters;
pub mod isolation;
pub mod job;
mod label_index;
mod model;
pub mod outage;
mod patches;
mod pending;
mod preemption;
mod queue;
pub mod rollout;
mod room;
mod scheduler;
mod score;
mod template;
mod trials;
mod world;

pub use amounts::Amounts;
pub use model::Model;
pub use queue::Stuck;
pub use template::{Template, TemplateFix};
pub use trials::Fate;
pub use world::{PodRef, Resident, State, World};
