//! The default scheduler: its queue, filters, scores and preemption.

pub(crate) mod bounds;
pub mod filters;
mod preemption;
pub(crate) mod queue;
mod schedule_one;
mod score;

pub(crate) use schedule_one::SAMPLE;
