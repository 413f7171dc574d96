//! What the Kubernetes scheduler and controllers would do.
