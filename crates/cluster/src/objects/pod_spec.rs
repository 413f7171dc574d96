use crate::{
    Affinity, ClaimSpec, Handler, Labels, Lifecycle, NodeSelector, PodAffinityTerm, Present, ResourceList,
    SecurityContext, SpreadConstraint, Taint, Text, Toleration, kept,
};

api_structs! {
    /// Equal specs are shared, so nothing here may differ between the replicas of a workload without need.
    pub struct PodSpec {
        /// Set only in templates. A pod's node is [`crate::Pod::node_name`].
        pub node_name: Text,
        pub node_selector: Labels,
        pub affinity: Option<Box<Affinity>>,
        pub tolerations: Box<[Toleration]>,
        pub topology_spread_constraints: Box<[SpreadConstraint]>,
        pub containers: Box<[Container]>,
        pub init_containers: Box<[Container]>,
        pub resources: Resources,
        pub overhead: ResourceList,
        /// Only those that hold data, or bear on scheduling or on Pod Security.
        pub volumes: Box<[Volume]>,
        pub host_network: bool,
        pub priority: Option<i32>,
        pub priority_class_name: Text,
        pub preemption_policy: Text,
        pub runtime_class_name: Text,
        pub scheduler_name: Text,
        pub scheduling_gates: Box<[Named]>,
        pub resource_claims: Box<[Named]>,
        /// Gang scheduling, which 1.35 spelled `workloadRef`.
        #[serde(alias = "workloadRef")]
        pub scheduling_group: Option<Present>,
        pub service_account_name: Text,
        /// The older spelling. Reading moves it to `service_account_name`.
        pub service_account: Text,
        pub active_deadline_seconds: Option<i64>,
        /// Only 0, with which the kubelet runs no preStop hook.
        pub termination_grace_period_seconds: Option<i64>,
        #[serde(rename = "hostPID")]
        pub host_pid: bool,
        #[serde(rename = "hostIPC")]
        pub host_ipc: bool,
        pub host_users: Option<bool>,
        pub os: Option<Box<Named>>,
        pub security_context: Option<Box<SecurityContext>>,
    }

    pub struct Named {
        pub name: Text,
    }

    pub struct Container {
        pub name: Text,
        /// Only that of a load balancer, as `NAME:VERSION`.
        #[serde(deserialize_with = "kept::image")]
        pub image: Text,
        /// Only a few of kube-vip's settings.
        #[serde(deserialize_with = "kept::variables")]
        pub env: Box<[Variable]>,
        pub resources: Resources,
        /// Those that take a port of the node. Of several containers all, since they tell which one a Service reaches.
        pub ports: Box<[ContainerPort]>,
        pub restart_policy: Text,
        #[serde(deserialize_with = "kept::flags")]
        pub command: Box<[Text]>,
        #[serde(deserialize_with = "kept::flags")]
        pub args: Box<[Text]>,
        pub security_context: Option<Box<SecurityContext>>,
        /// Only where it names a host.
        pub liveness_probe: Option<Box<Handler>>,
        pub readiness_probe: Option<Box<Handler>>,
        pub startup_probe: Option<Box<Handler>>,
        pub lifecycle: Option<Box<Lifecycle>>,
    }

    pub struct Variable {
        pub name: Text,
        pub value: Text,
    }

    pub struct Resources {
        pub requests: ResourceList,
        pub limits: ResourceList,
    }

    pub struct ContainerPort {
        pub name: Text,
        pub container_port: i32,
        pub host_port: i32,
        #[serde(rename = "hostIP")]
        pub host_ip: Text,
        pub protocol: Text,
    }

    pub struct Volume {
        pub name: Text,
        pub persistent_volume_claim: Option<ClaimSource>,
        pub ephemeral: Option<Box<EphemeralSource>>,
        pub empty_dir: Option<EmptyDir>,
        pub host_path: Option<HostPath>,
        pub csi: Option<Box<crate::CsiSource>>,
        pub gce_persistent_disk: Option<Box<Disk>>,
        pub aws_elastic_block_store: Option<Box<Disk>>,
        pub iscsi: Option<Box<Disk>>,
        pub rbd: Option<Box<Disk>>,
        pub azure_disk: Option<Present>,
        pub azure_file: Option<Present>,
        pub cephfs: Option<Present>,
        pub cinder: Option<Present>,
        pub fc: Option<Present>,
        pub flex_volume: Option<Present>,
        pub flocker: Option<Present>,
        pub git_repo: Option<Present>,
        pub glusterfs: Option<Present>,
        pub nfs: Option<Present>,
        pub photon_persistent_disk: Option<Present>,
        pub portworx_volume: Option<Present>,
        pub quobyte: Option<Present>,
        #[serde(rename = "scaleIO")]
        pub scale_io: Option<Present>,
        pub storageos: Option<Present>,
        pub vsphere_volume: Option<Present>,
    }

    pub struct ClaimSource {
        pub claim_name: Text,
    }

    pub struct EphemeralSource {
        pub volume_claim_template: EphemeralClaim,
    }

    pub struct EphemeralClaim {
        pub spec: ClaimSpec,
    }

    pub struct EmptyDir {
        pub medium: Text,
    }

    pub struct HostPath {
        pub path: Text,
    }

    /// What identifies a disk of one of the built-in kinds that a node attaches.
    pub struct Disk {
        pub pd_name: Text,
        #[serde(rename = "volumeID")]
        pub volume_id: Text,
        pub iqn: Text,
        pub monitors: Box<[Text]>,
        pub pool: Text,
        pub image: Text,
        pub read_only: bool,
    }
}

impl PodSpec {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| toleration.tolerates(taint))
    }

    pub fn required_nodes(&self) -> Option<&NodeSelector> {
        self.affinity.as_ref()?.node_affinity.required.as_ref()
    }

    /// Whether its `nodeSelector` and required node affinity allow the node.
    pub fn selects(&self, node: &crate::Node) -> bool {
        let labels = &node.metadata.labels;
        self.node_selector.is_subset_of(labels)
            && self.required_nodes().is_none_or(|it| it.matches(node.name(), labels))
    }

    pub fn required_affinity(&self) -> &[PodAffinityTerm] {
        self.affinity.as_ref().map_or(&[], |affinity| &affinity.pod_affinity.required)
    }

    pub fn required_anti_affinity(&self) -> &[PodAffinityTerm] {
        self.affinity.as_ref().map_or(&[], |affinity| &affinity.pod_anti_affinity.required)
    }

    /// The containers that run for the pod's whole life: ordinary ones and sidecars.
    pub fn lasting_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().filter(|container| container.is_sidecar()).chain(&self.containers)
    }

    pub fn all_containers(&self) -> impl Iterator<Item = &Container> + Clone {
        self.init_containers.iter().chain(&self.containers)
    }

    pub fn host_ports(&self) -> impl Iterator<Item = &ContainerPort> {
        self.lasting_containers().flat_map(Container::host_ports)
    }

    pub fn claim_names(&self) -> impl Iterator<Item = &Text> {
        self.volumes.iter().filter_map(|volume| Some(&volume.persistent_volume_claim.as_ref()?.claim_name))
    }

    pub fn empty_dirs(&self) -> impl Iterator<Item = &Volume> {
        self.volumes.iter().filter(|volume| volume.empty_dir.is_some())
    }

    pub fn host_paths(&self) -> impl Iterator<Item = &Text> {
        self.volumes.iter().filter_map(|volume| Some(&volume.host_path.as_ref()?.path))
    }

    /// The last value given to a flag that [`kept`] lists; empty for a flag with no value.
    pub fn flag<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        kept::values_of(self.containers.iter().flat_map(|each| each.command.iter().chain(&each.args)), name).last()
    }

    /// Drops what bears on nothing that we predict, such as each pod's own token volume, so that replicas are equal.
    pub(crate) fn normalize(&mut self) {
        retain(&mut self.volumes, |volume| *volume != Volume { name: volume.name.clone(), ..Volume::default() });
        self.termination_grace_period_seconds.take_if(|seconds| *seconds != 0);
        let has_several = self.lasting_containers().nth(1).is_some();
        for container in self.containers.iter_mut().chain(&mut self.init_containers) {
            for port in &mut container.ports {
                if self.host_network && port.host_port == 0 {
                    port.host_port = port.container_port;
                }
                if port.protocol.is_empty() {
                    port.protocol = "TCP".into();
                }
            }
            retain(&mut container.ports, |port| has_several || port.host_port > 0);
            if !container.is_kube_vip() {
                container.env = Box::default();
            }
            container.drop_unused_handlers();
            container.security_context.take_if(|context| **context == SecurityContext::default());
        }
        self.security_context.take_if(|context| **context == SecurityContext::default());
        let older_spelling = std::mem::take(&mut self.service_account);
        if self.service_account_name.is_empty() {
            self.service_account_name = older_spelling;
        }
        self.affinity.take_if(|affinity| **affinity == Affinity::default());
    }
}

impl Container {
    pub fn host_ports(&self) -> impl Iterator<Item = &ContainerPort> {
        self.ports.iter().filter(|port| port.host_port > 0)
    }

    pub fn is_kube_vip(&self) -> bool {
        self.name == "kube-vip" || self.image.starts_with("kube-vip")
    }

    /// The last value given to a variable that [`kept`] lists.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.env.iter().rfind(|it| it.name == name).map(|it| it.value.as_str())
    }

    /// Meaningful for init containers only.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

pub(crate) fn retain<T>(items: &mut Box<[T]>, keep: impl Fn(&T) -> bool) {
    if !items.iter().all(&keep) {
        // A fresh allocation: shrinking in place would leave the heap full of holes.
        let mut kept = Vec::with_capacity(items.iter().filter(|item| keep(item)).count());
        kept.extend(std::mem::take(items).into_iter().filter(keep));
        *items = kept.into();
    }
}
