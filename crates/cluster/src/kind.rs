use std::fmt;

macro_rules! kinds {
    ($($variant:ident: $name:literal, $api_version:literal, $plural:literal;)*) => {
        /// The kinds of object that we read. Secrets are not among them.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            #[default]
            $($variant,)*
        }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$variant,)*];

            fn spellings(self) -> [&'static str; 3] {
                match self {
                    $(Kind::$variant => [$name, $api_version, $plural],)*
                }
            }
        }
    };
}

kinds! {
    Node: "Node", "v1", "nodes";
    Namespace: "Namespace", "v1", "namespaces";
    Pod: "Pod", "v1", "pods";
    Deployment: "Deployment", "apps/v1", "deployments";
    ReplicaSet: "ReplicaSet", "apps/v1", "replicasets";
    ReplicationController: "ReplicationController", "v1", "replicationcontrollers";
    StatefulSet: "StatefulSet", "apps/v1", "statefulsets";
    DaemonSet: "DaemonSet", "apps/v1", "daemonsets";
    Job: "Job", "batch/v1", "jobs";
    CronJob: "CronJob", "batch/v1", "cronjobs";
    Service: "Service", "v1", "services";
    PodDisruptionBudget: "PodDisruptionBudget", "policy/v1", "poddisruptionbudgets";
    PersistentVolume: "PersistentVolume", "v1", "persistentvolumes";
    PersistentVolumeClaim: "PersistentVolumeClaim", "v1", "persistentvolumeclaims";
    StorageClass: "StorageClass", "storage.k8s.io/v1", "storageclasses";
    CsiNode: "CSINode", "storage.k8s.io/v1", "csinodes";
    CsiDriver: "CSIDriver", "storage.k8s.io/v1", "csidrivers";
    LimitRange: "LimitRange", "v1", "limitranges";
    PriorityClass: "PriorityClass", "scheduling.k8s.io/v1", "priorityclasses";
    RuntimeClass: "RuntimeClass", "node.k8s.io/v1", "runtimeclasses";
    MutatingWebhooks: "MutatingWebhookConfiguration", "admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations";
    ValidatingWebhooks: "ValidatingWebhookConfiguration", "admissionregistration.k8s.io/v1", "validatingwebhookconfigurations";
    ConfigMap: "ConfigMap", "v1", "configmaps";
    KopsCluster: "Cluster", "kops.k8s.io/v1alpha2", "clusters";
    KopsInstanceGroup: "InstanceGroup", "kops.k8s.io/v1alpha2", "instancegroups";
}

impl Kind {
    /// The kinds listed from an API server. Of ConfigMaps only the journal is read, and kOps specs are only files.
    pub fn listed() -> impl Iterator<Item = Kind> {
        Self::ALL.iter().copied().filter(|kind| *kind < Kind::ConfigMap)
    }

    /// The group matters: Longhorn has a `Node` and Knative a `Service`. An empty `api_version` matches any group.
    pub fn of(api_version: &str, name: &str) -> Option<Kind> {
        let kind = Self::ALL.iter().copied().find(|kind| kind.name() == name)?;
        let (given, own) = (group(api_version), kind.group());
        let renamed = matches!((given, own), ("extensions", "apps") | ("kops", "kops.k8s.io"));
        (api_version.is_empty() || given == own || renamed).then_some(kind)
    }

    pub fn name(self) -> &'static str {
        self.spellings()[0]
    }

    pub fn api_version(self) -> &'static str {
        self.spellings()[1]
    }

    pub fn group(self) -> &'static str {
        group(self.api_version())
    }

    pub fn plural(self) -> &'static str {
        self.spellings()[2]
    }

    /// Whether objects of this kind create pods from a template.
    pub fn is_controller(self) -> bool {
        (Kind::Deployment..=Kind::CronJob).contains(&self)
    }

    pub fn is_namespaced(self) -> bool {
        (Kind::Pod..=Kind::PodDisruptionBudget).contains(&self)
            || matches!(self, Kind::PersistentVolumeClaim | Kind::LimitRange | Kind::ConfigMap)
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
