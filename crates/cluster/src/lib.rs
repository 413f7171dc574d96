//! A compact, read-only model of a Kubernetes cluster, and the readers that build it.
