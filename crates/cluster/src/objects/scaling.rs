//! Autoscalers, and the metrics that they go by.

use crate::{Meta, ResourceList, Text};

api_structs! {
    pub struct Autoscaler {
        pub metadata: Meta,
        pub spec: AutoscalerSpec,
    }

    pub struct AutoscalerSpec {
        pub scale_target_ref: ScaleTarget,
        pub min_replicas: Option<u32>,
        pub max_replicas: u32,
    }

    pub struct ScaleTarget {
        pub kind: Text,
        pub name: Text,
    }

    pub struct NodeMetrics {
        pub metadata: Meta,
        pub usage: ResourceList,
    }

    pub struct PodMetrics {
        pub metadata: Meta,
        pub containers: Box<[ContainerMetrics]>,
    }

    pub struct ContainerMetrics {
        pub usage: ResourceList,
    }
}
