//! What the filters answer.

use cluster::{Kind, Taint, Text};

/// Why one node refuses one pod. Pods are named `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    Cordoned,
    OtherNodeNamed(Text),
    Taint(Taint),
    NodeSelector {
        key: Text,
        wanted: Text,
    },
    NodeAffinity,
    HostPort {
        port: i32,
        protocol: Text,
        holder: Text,
    },
    Insufficient {
        resource: Text,
        requested: i64,
        free: i64,
    },
    ClaimInUse {
        claim: Text,
        holder: Text,
    },
    DiskInUse {
        volume: Text,
        holder: Text,
    },
    AttachLimit {
        driver: Text,
        limit: u32,
    },
    ClaimMissing(Text),
    ClaimLost(Text),
    ClaimDeleting(Text),
    /// Its class binds at once, and has not.
    ClaimUnbound(Text),
    VolumeElsewhere {
        claim: Text,
        volume: Text,
    },
    /// Its volume is being made for another node.
    ClaimPromised {
        claim: Text,
        node: Text,
    },
    NoVolumeToBind(Text),
    VolumeZone {
        claim: Text,
        key: Text,
        wanted: Text,
    },
    SpreadKeyMissing(Text),
    Skew {
        key: Text,
        domain: Text,
        count: usize,
        smallest: usize,
        max_skew: i32,
    },
    NoAffinePod {
        key: Text,
    },
    AntiAffinity {
        key: Text,
        other: Text,
    },
    Repelled {
        key: Text,
        by: Text,
    },
}

/// Upstream's plugins, in the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Filter {
    NodeUnschedulable,
    NodeName,
    TaintToleration,
    NodeAffinity,
    NodePorts,
    NodeResourcesFit,
    VolumeRestrictions,
    NodeVolumeLimits,
    VolumeBinding,
    VolumeZone,
    PodTopologySpread,
    InterPodAffinity,
}

impl Reason {
    /// The same for reasons that differ only by the node that gives them.
    pub(super) fn kind(&self) -> (std::mem::Discriminant<Self>, Text) {
        let subject = match self {
            Self::Insufficient { resource, .. } => resource.clone(),
            Self::Skew { key, .. } | Self::AntiAffinity { key, .. } | Self::Repelled { key, .. } => key.clone(),
            _ => Text::default(),
        };
        (std::mem::discriminant(self), subject)
    }

    pub fn filter(&self) -> Filter {
        match self {
            Self::Cordoned => Filter::NodeUnschedulable,
            Self::OtherNodeNamed(_) => Filter::NodeName,
            Self::Taint(_) => Filter::TaintToleration,
            Self::NodeSelector { .. } | Self::NodeAffinity => Filter::NodeAffinity,
            Self::HostPort { .. } => Filter::NodePorts,
            Self::Insufficient { .. } => Filter::NodeResourcesFit,
            Self::ClaimInUse { .. } | Self::DiskInUse { .. } => Filter::VolumeRestrictions,
            Self::AttachLimit { .. } => Filter::NodeVolumeLimits,
            Self::ClaimMissing(_)
            | Self::ClaimLost(_)
            | Self::ClaimDeleting(_)
            | Self::ClaimUnbound(_)
            | Self::VolumeElsewhere { .. }
            | Self::ClaimPromised { .. }
            | Self::NoVolumeToBind(_) => Filter::VolumeBinding,
            Self::VolumeZone { .. } => Filter::VolumeZone,
            Self::SpreadKeyMissing(_) | Self::Skew { .. } => Filter::PodTopologySpread,
            Self::NoAffinePod { .. } | Self::AntiAffinity { .. } | Self::Repelled { .. } => Filter::InterPodAffinity,
        }
    }
}

/// Why the model cannot tell whether a pod fits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Doubt {
    OtherScheduler(Text),
    Gated(Text),
    DeviceClaim(Text),
    /// It is scheduled with others of its group, or not at all.
    Gang,
    /// A node that is open to it does not declare a feature that it may need.
    NodeFeature {
        node: Text,
        feature: Text,
    },
    /// The pod needs this object, and the input has nothing of its kind.
    NotRead {
        kind: Kind,
        name: Text,
    },
    /// A term selects namespaces by label, and the input has no namespaces.
    NamespaceLabels,
    /// The driver reports free space by node, which we do not read.
    StorageCapacity(Text),
    /// This node has neither `allocatable` nor `capacity`.
    NodeSize(Text),
}

impl Doubt {
    /// Whether even the nodes that the filters refuse might take the pod.
    pub fn voids_refusals(&self) -> bool {
        matches!(self, Self::OtherScheduler(_) | Self::NamespaceLabels | Self::NodeSize(_))
    }
}
