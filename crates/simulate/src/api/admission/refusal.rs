use cluster::{Quantity, Text, Version};

use super::{Breach, Level, Shortfall, Violation};

/// Why the API server would not create a pod. The order is the server's: the plugins that change a pod come first,
/// then its validation, then the plugins that only judge it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Refusal {
    NamespaceTerminating,
    NoServiceAccount(Text),
    NoPriorityClass(Text),
    /// The template sets `priority` or `preemptionPolicy` itself, to other than what its class gives.
    PriorityConflict {
        field: &'static str,
    },
    NoRuntimeClass(Text),
    /// The pod's `nodeSelector` and its class's want different values of one label.
    RuntimeSelectorConflict {
        class: Text,
        key: Text,
    },
    /// The template sets `overhead` itself, to other than what its class gives.
    OverheadConflict,
    /// A LimitRange's default leaves a request above its limit, or the containers above the pod's own resources.
    InvalidDefault {
        container: Option<Text>,
        resource: Text,
        amount: Quantity,
        ceiling: Quantity,
        is_certain: bool,
    },
    OutOfRange {
        range: Text,
        breach: Box<Breach>,
        is_certain: bool,
    },
    /// `version` is the one that the namespace pins, if any.
    PodSecurity {
        level: Level,
        version: Option<Version>,
        violations: Vec<Violation>,
        is_certain: bool,
    },
    /// The template sets `overhead`, and its class gives none.
    OverheadWithoutAClass,
    /// A fail-closed webhook that has no ready backend.
    WebhookDown {
        name: Text,
        is_mutating: bool,
        is_certain: bool,
    },
    /// A quota on CPU or memory demands that every container state what it counts.
    QuotaUnspecified {
        quota: Text,
        resources: Vec<Text>,
        containers: Vec<Text>,
        is_certain: bool,
    },
    QuotaExceeded {
        quota: Text,
        shortfalls: Vec<Shortfall>,
    },
}

impl Refusal {
    /// The name of the admission plugin.
    pub fn plugin(&self) -> &'static str {
        match self {
            Self::NamespaceTerminating => "NamespaceLifecycle",
            Self::NoServiceAccount(_) => "ServiceAccount",
            Self::NoPriorityClass(_) | Self::PriorityConflict { .. } => "Priority",
            Self::NoRuntimeClass(_)
            | Self::RuntimeSelectorConflict { .. }
            | Self::OverheadConflict
            | Self::OverheadWithoutAClass => "RuntimeClass",
            Self::InvalidDefault { .. } | Self::OutOfRange { .. } => "LimitRanger",
            Self::PodSecurity { .. } => "PodSecurity",
            Self::WebhookDown { is_mutating: true, .. } => "MutatingAdmissionWebhook",
            Self::WebhookDown { is_mutating: false, .. } => "ValidatingAdmissionWebhook",
            Self::QuotaUnspecified { .. } | Self::QuotaExceeded { .. } => "ResourceQuota",
        }
    }

    /// False where something that we cannot see may let the pod through: a webhook's change to it or its
    /// `matchConditions`, or an exemption in the server's configuration.
    pub fn is_certain(&self) -> bool {
        match self {
            Self::InvalidDefault { is_certain, .. }
            | Self::OutOfRange { is_certain, .. }
            | Self::PodSecurity { is_certain, .. }
            | Self::WebhookDown { is_certain, .. }
            | Self::QuotaUnspecified { is_certain, .. } => *is_certain,
            _ => true,
        }
    }

    /// Marks a refusal of a pod's requests and limits as not certain.
    pub(super) fn doubt(&mut self) {
        if let Self::InvalidDefault { is_certain, .. }
        | Self::OutOfRange { is_certain, .. }
        | Self::QuotaUnspecified { is_certain, .. } = self
        {
            *is_certain = false;
        }
    }
}
