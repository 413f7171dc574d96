//! What the API server, the scheduler and the controllers would do. Nothing here does I/O or words a message.
//!
//! A [`Model`] indexes one cluster and is shared. A [`World`] is one what-if on top of it, and can be rolled back.
//! A script of [`Action`]s changes a world: [`run`] plays it in one order, and [`explore`] in many.
//!
//! Each folder uses only those before it: `api`, `state`, `scheduler`, `controllers`, `scenario`.

pub mod api;
mod cause;
pub mod controllers;
mod draw;
mod resources;
pub mod scenario;
mod scheduler;
mod state;

pub use api::tolerations::{seconds_tolerated, withstands};
pub use cause::Cause;
pub use resources::Resources;
pub use scenario::{Action, Effects, Interleaving, Pods, Stuck, Trace, WorkloadEffect, explore, explore_briefly, run};
pub use scheduler::filters;
pub use state::{
    BoundPod, DeclaredOperator, Failure, Model, PodRef, PodToSchedule, Revision, Slot, State, TemplateFix, World,
};
