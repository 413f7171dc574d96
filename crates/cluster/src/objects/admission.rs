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
        pub min: ResourceList,
        pub max: ResourceList,
        pub max_limit_request_ratio: ResourceList,
    }

    pub struct ResourceQuota {
        pub metadata: Meta,
        pub spec: QuotaSpec,
        pub status: QuotaStatus,
    }

    pub struct QuotaSpec {
        pub hard: ResourceList,
        pub scopes: Box<[Text]>,
        pub scope_selector: ScopeSelector,
    }

    pub struct ScopeSelector {
        pub match_expressions: Box<[ScopeRequirement]>,
    }

    pub struct ScopeRequirement {
        pub scope_name: Text,
        pub operator: Text,
        pub values: Box<[Text]>,
    }

    pub struct QuotaStatus {
        pub used: ResourceList,
    }

    pub struct ServiceAccount {
        pub metadata: Meta,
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
        pub scope: Text,
    }
}

impl Limit {
    /// A container's default limits. The API server fills them in from `max`, so a manifest may lack them.
    pub fn default_limits(&self) -> ResourceList {
        self.default.or(&self.max)
    }

    /// A container's default requests, which the API server fills in from the default limits and then from `min`.
    pub fn default_requests(&self) -> ResourceList {
        self.default_request.or(&self.default_limits()).or(&self.min)
    }
}
