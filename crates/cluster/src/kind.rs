use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Cluster,
    Namespaced,
}

/// Whether a kind is listed from an API server, and what it means when the input lacks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// Taken as empty where the input lacks it. If the server refuses it, that may block a plan.
    Expected,
    /// An older role, dump or snapshot lacks it. Nothing is concluded from that, and it blocks nothing.
    Optional,
    /// Optional, and served only where an add-on is installed. A server that answers 404 has none.
    AddOn,
    /// Of ConfigMaps only the journal is read, of Leases only a few, and kOps specs are only files.
    Unlisted,
}

struct Row {
    scope: Scope,
    listing: Listing,
    name: &'static str,
    api_version: &'static str,
    plural: &'static str,
}

macro_rules! kinds {
    ($($variant:ident: $scope:ident, $listing:ident, $name:literal, $api_version:literal, $plural:literal;)*) => {
        /// The kinds of object that we read. Secrets are not among them.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            #[default]
            $($variant,)*
        }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$variant,)*];

            fn row(self) -> &'static Row {
                match self {
                    $(Kind::$variant => &Row {
                        scope: Scope::$scope,
                        listing: Listing::$listing,
                        name: $name,
                        api_version: $api_version,
                        plural: $plural,
                    },)*
                }
            }
        }
    };
}

kinds! {
    Node: Cluster, Expected, "Node", "v1", "nodes";
    Namespace: Cluster, Expected, "Namespace", "v1", "namespaces";
    Pod: Namespaced, Expected, "Pod", "v1", "pods";
    Deployment: Namespaced, Expected, "Deployment", "apps/v1", "deployments";
    ReplicaSet: Namespaced, Expected, "ReplicaSet", "apps/v1", "replicasets";
    ReplicationController: Namespaced, Expected, "ReplicationController", "v1", "replicationcontrollers";
    StatefulSet: Namespaced, Expected, "StatefulSet", "apps/v1", "statefulsets";
    DaemonSet: Namespaced, Expected, "DaemonSet", "apps/v1", "daemonsets";
    Job: Namespaced, Expected, "Job", "batch/v1", "jobs";
    CronJob: Namespaced, Expected, "CronJob", "batch/v1", "cronjobs";
    Service: Namespaced, Expected, "Service", "v1", "services";
    PodDisruptionBudget: Namespaced, Expected, "PodDisruptionBudget", "policy/v1", "poddisruptionbudgets";
    PersistentVolume: Cluster, Expected, "PersistentVolume", "v1", "persistentvolumes";
    PersistentVolumeClaim: Namespaced, Expected, "PersistentVolumeClaim", "v1", "persistentvolumeclaims";
    StorageClass: Cluster, Expected, "StorageClass", "storage.k8s.io/v1", "storageclasses";
    CsiNode: Cluster, Expected, "CSINode", "storage.k8s.io/v1", "csinodes";
    CsiDriver: Cluster, Expected, "CSIDriver", "storage.k8s.io/v1", "csidrivers";
    LimitRange: Namespaced, Expected, "LimitRange", "v1", "limitranges";
    PriorityClass: Cluster, Expected, "PriorityClass", "scheduling.k8s.io/v1", "priorityclasses";
    RuntimeClass: Cluster, Expected, "RuntimeClass", "node.k8s.io/v1", "runtimeclasses";
    MutatingWebhooks: Cluster, Expected,
        "MutatingWebhookConfiguration", "admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations";
    ValidatingWebhooks: Cluster, Expected,
        "ValidatingWebhookConfiguration", "admissionregistration.k8s.io/v1", "validatingwebhookconfigurations";
    Autoscaler: Namespaced, Optional, "HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers";
    ResourceQuota: Namespaced, Optional, "ResourceQuota", "v1", "resourcequotas";
    ServiceAccount: Namespaced, Optional, "ServiceAccount", "v1", "serviceaccounts";
    MetalLbPool: Namespaced, AddOn, "IPAddressPool", "metallb.io/v1beta1", "ipaddresspools";
    MetalLbL2: Namespaced, AddOn, "L2Advertisement", "metallb.io/v1beta1", "l2advertisements";
    MetalLbBgp: Namespaced, AddOn, "BGPAdvertisement", "metallb.io/v1beta1", "bgpadvertisements";
    CiliumL2: Cluster, AddOn, "CiliumL2AnnouncementPolicy", "cilium.io/v2alpha1", "ciliuml2announcementpolicies";
    CiliumBgpPolicy: Cluster, AddOn, "CiliumBGPPeeringPolicy", "cilium.io/v2alpha1", "ciliumbgppeeringpolicies";
    CiliumBgpConfig: Cluster, AddOn, "CiliumBGPClusterConfig", "cilium.io/v2", "ciliumbgpclusterconfigs";
    CiliumBgpAdvertisement: Cluster, AddOn, "CiliumBGPAdvertisement", "cilium.io/v2", "ciliumbgpadvertisements";
    LonghornReplica: Namespaced, AddOn, "Replica", "longhorn.io/v1beta2", "replicas";
    LonghornSetting: Namespaced, AddOn, "Setting", "longhorn.io/v1beta2", "settings";
    VirtualMachine: Namespaced, AddOn, "VirtualMachine", "kubevirt.io/v1", "virtualmachines";
    VirtualMachineInstance: Namespaced, AddOn, "VirtualMachineInstance", "kubevirt.io/v1", "virtualmachineinstances";
    UpgradePlan: Namespaced, AddOn, "Plan", "upgrade.cattle.io/v1", "plans";
    Lease: Namespaced, Unlisted, "Lease", "coordination.k8s.io/v1", "leases";
    ConfigMap: Namespaced, Unlisted, "ConfigMap", "v1", "configmaps";
    KopsCluster: Cluster, Unlisted, "Cluster", "kops.k8s.io/v1alpha2", "clusters";
    KopsInstanceGroup: Cluster, Unlisted, "InstanceGroup", "kops.k8s.io/v1alpha2", "instancegroups";
    NodeMetrics: Cluster, Unlisted, "NodeMetrics", "metrics.k8s.io/v1beta1", "nodes";
    PodMetrics: Namespaced, Unlisted, "PodMetrics", "metrics.k8s.io/v1beta1", "pods";
}

impl Kind {
    /// The kinds listed from an API server.
    pub fn listed() -> impl Iterator<Item = Kind> {
        Self::ALL.iter().copied().filter(|kind| kind.listing() != Listing::Unlisted)
    }

    /// Those of them that every API server has.
    pub fn built_in() -> impl Iterator<Item = Kind> {
        Self::listed().filter(|kind| kind.listing() != Listing::AddOn)
    }

    /// The group matters: Longhorn has a `Node` and Knative a `Service`. An empty `api_version` matches any group.
    pub fn of(api_version: &str, name: &str) -> Option<Kind> {
        let is_in_group = |kind: &Kind| {
            let (given, own) = (group(api_version), kind.group());
            let renamed = matches!((given, own), ("extensions", "apps") | ("kops", "kops.k8s.io"));
            api_version.is_empty() || given == own || renamed
        };
        Self::ALL.iter().copied().find(|kind| kind.name() == name && is_in_group(kind))
    }

    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn api_version(self) -> &'static str {
        self.row().api_version
    }

    /// What to ask for where a server does not know [`Kind::api_version`].
    pub fn older_api_version(self) -> Option<&'static str> {
        matches!(self, Self::CiliumBgpConfig | Self::CiliumBgpAdvertisement).then_some("cilium.io/v2alpha1")
    }

    pub fn group(self) -> &'static str {
        group(self.api_version())
    }

    pub fn plural(self) -> &'static str {
        self.row().plural
    }

    pub fn listing(self) -> Listing {
        self.row().listing
    }

    /// Whether everything goes on working without it.
    pub fn is_optional(self) -> bool {
        matches!(self.listing(), Listing::Optional | Listing::AddOn)
    }

    /// Whether objects of this kind create pods from a template.
    pub fn is_controller(self) -> bool {
        use Kind::*;
        matches!(self, Deployment | ReplicaSet | ReplicationController | StatefulSet | DaemonSet | Job | CronJob)
    }

    pub fn is_namespaced(self) -> bool {
        self.row().scope == Scope::Namespaced
    }
}

fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `notChecked` and a snapshot's stamp give a kind by its name alone.
    #[test]
    fn a_name_alone_gives_the_kind() {
        for &kind in Kind::ALL {
            assert_eq!(Kind::of("", kind.name()), Some(kind));
        }
    }
}
