//! Objects that change or refuse a pod as it is created.

use crate::{LabelSelector, Labels, Meta, Named, ObjectName, ResourceList, Text, Toleration};

api_structs! {
    pub struct LimitRange {
        pub metadata: Meta,
        pub spec: LimitRangeSpec,
    }

    pub struct LimitRangeSpec {
        pub limits: Box<[Limit]>,
    }

    pub struct Limit {
        pub r#type: Text,
        pub default: ResourceList,
        pub default_request: ResourceList,
    }

    pub struct PriorityClass {
        pub metadata: Meta,
        pub value: i32,
        pub global_default: bool,
        pub preemption_policy: Text,
    }

    pub struct RuntimeClass {
        pub metadata: Meta,
        pub overhead: RuntimeOverhead,
        pub scheduling: RuntimeScheduling,
    }

    pub struct RuntimeOverhead {
        pub pod_fixed: ResourceList,
    }

    pub struct RuntimeScheduling {
        pub node_selector: Labels,
        pub tolerations: Box<[Toleration]>,
    }

    pub struct WebhookConfiguration {
        pub metadata: Meta,
        pub webhooks: Box<[Webhook]>,
    }

    pub struct Webhook {
        pub name: Text,
        pub failure_policy: Text,
        pub client_config: WebhookClient,
        pub rules: Box<[WebhookRule]>,
        pub namespace_selector: LabelSelector,
        pub object_selector: LabelSelector,
        pub match_conditions: Box<[Named]>,
    }

    pub struct WebhookClient {
        pub service: Option<ObjectName>,
    }

    pub struct WebhookRule {
        pub api_groups: Box<[Text]>,
        pub operations: Box<[Text]>,
        pub resources: Box<[Text]>,
    }
}
