//! What happens to a world: scripts of [`Action`]s, run under one [`Interleaving`] or explored under many.

mod action;
pub mod change;
pub mod drain;
mod effects;
mod explore;
mod interleaving;
pub mod isolation;
pub mod next_rollout;
mod node_pool;
pub mod outage;
mod pending_pods;
mod probes;
pub mod room;
mod run;
#[cfg(test)]
mod tests;
mod trace;

pub use action::{Action, Pods};
pub use effects::{Effects, WorkloadEffect};
pub use explore::{explore, explore_briefly};
pub use interleaving::Interleaving;
pub use probes::{restart_alone, starts_alone};
pub use run::run;
pub use trace::{Stuck, Trace, WorkloadTrace};
