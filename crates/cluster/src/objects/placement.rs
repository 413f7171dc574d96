//! The parts of a pod spec that say where it may run.

use crate::{LabelSelector, Labels, Operator, Requirement, Text};

api_enums! {
    pub enum InclusionPolicy {
        Honor,
        #[default]
        #[serde(other)]
        Ignore,
    }
}

api_structs! {
    pub struct Affinity {
        pub node_affinity: NodeAffinity,
        pub pod_affinity: PodAffinity,
        pub pod_anti_affinity: PodAffinity,
    }

    pub struct NodeAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: Option<NodeSelector>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        pub preferred: Box<[PreferredNodes]>,
    }

    /// Matches a node that meets any one term.
    pub struct NodeSelector {
        pub node_selector_terms: Box<[NodeSelectorTerm]>,
    }

    pub struct NodeSelectorTerm {
        pub match_expressions: Box<[Requirement]>,
        pub match_fields: Box<[Requirement]>,
    }

    pub struct PreferredNodes {
        pub weight: i32,
        pub preference: NodeSelectorTerm,
    }

    pub struct PodAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: Box<[PodAffinityTerm]>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        pub preferred: Box<[PreferredPods]>,
    }

    pub struct PodAffinityTerm {
        pub label_selector: Option<LabelSelector>,
        pub namespaces: Box<[Text]>,
        pub namespace_selector: Option<LabelSelector>,
        pub topology_key: Text,
        pub match_label_keys: Box<[Text]>,
        pub mismatch_label_keys: Box<[Text]>,
    }

    pub struct PreferredPods {
        pub weight: i32,
        pub pod_affinity_term: PodAffinityTerm,
    }

    pub struct SpreadConstraint {
        pub max_skew: i32,
        pub topology_key: Text,
        pub when_unsatisfiable: Text,
        pub label_selector: Option<LabelSelector>,
        pub min_domains: Option<i32>,
        pub node_affinity_policy: Option<InclusionPolicy>,
        pub node_taints_policy: Option<InclusionPolicy>,
        pub match_label_keys: Box<[Text]>,
    }
}

impl NodeSelector {
    pub fn matches(&self, node_name: &Text, labels: &Labels) -> bool {
        self.node_selector_terms.iter().any(|term| term.matches(node_name, labels))
    }
}

impl NodeSelectorTerm {
    /// An empty term matches nothing.
    pub fn matches(&self, node_name: &Text, labels: &Labels) -> bool {
        let field_holds = |field: &Requirement| {
            let is_valid = matches!(field.operator, Operator::In | Operator::NotIn) && field.values.len() == 1;
            is_valid && field.accepts((field.key == "metadata.name").then_some(node_name))
        };
        !(self.match_expressions.is_empty() && self.match_fields.is_empty())
            && self.match_expressions.iter().all(|requirement| requirement.matches(labels))
            && self.match_fields.iter().all(field_holds)
    }
}

impl SpreadConstraint {
    pub fn is_hard(&self) -> bool {
        self.when_unsatisfiable != "ScheduleAnyway"
    }
}
