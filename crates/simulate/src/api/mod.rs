//! What the API server does with a request.

pub mod admission;
