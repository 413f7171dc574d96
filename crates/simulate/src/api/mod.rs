//! What the API server does with a request, and what its objects mean. Nothing here knows of a what-if.

pub mod admission;
pub mod eviction;
pub(crate) mod tolerations;
