//! The custom resources of add-ons that decide an answer.

use crate::{Condition, LabelSelector, Meta, Table, Text, Toleration};

/// The objects of each such kind.
#[derive(Default)]
pub struct AddOns {
    pub metal_lb_pools: Table<AddressPool>,
    pub metal_lb_l2: Table<Advertisement>,
    pub metal_lb_bgp: Table<Advertisement>,
    pub cilium_l2: Table<CiliumPolicy>,
    pub cilium_bgp_policies: Table<CiliumPolicy>,
    pub cilium_bgp_configs: Table<CiliumPolicy>,
    pub cilium_bgp_advertisements: Table<CiliumPolicy>,
    pub leases: Table<Lease>,
    pub longhorn_replicas: Table<LonghornReplica>,
    pub longhorn_settings: Table<LonghornSetting>,
    pub virtual_machines: Table<VirtualMachine>,
    pub virtual_machine_instances: Table<VirtualMachine>,
    pub upgrade_plans: Table<UpgradePlan>,
}

api_structs! {
    /// MetalLB's IPAddressPool.
    pub struct AddressPool {
        pub metadata: Meta,
        pub spec: AddressPoolSpec,
    }

    pub struct AddressPoolSpec {
        /// Each is a CIDR, or `FIRST-LAST`.
        pub addresses: Box<[Text]>,
    }

    /// MetalLB's L2Advertisement or BGPAdvertisement.
    pub struct Advertisement {
        pub metadata: Meta,
        pub spec: AdvertisementSpec,
    }

    pub struct AdvertisementSpec {
        pub ip_address_pools: Box<[Text]>,
        pub ip_address_pool_selectors: Box<[LabelSelector]>,
        pub node_selectors: Box<[LabelSelector]>,
        pub service_selectors: Box<[LabelSelector]>,
    }

    /// Any of Cilium's policies for announcing addresses. Each kind has some of the fields.
    pub struct CiliumPolicy {
        pub metadata: Meta,
        pub spec: CiliumPolicySpec,
    }

    pub struct CiliumPolicySpec {
        pub node_selector: Option<LabelSelector>,
        pub service_selector: Option<LabelSelector>,
        #[serde(rename = "loadBalancerIPs")]
        pub load_balancer_ips: bool,
        pub virtual_routers: Box<[CiliumRouter]>,
        pub advertisements: Box<[CiliumAdvertisement]>,
    }

    pub struct CiliumRouter {
        pub service_selector: Option<LabelSelector>,
    }

    pub struct CiliumAdvertisement {
        pub advertisement_type: Text,
        pub service: CiliumAdvertisedAddresses,
        pub selector: Option<LabelSelector>,
    }

    pub struct CiliumAdvertisedAddresses {
        pub addresses: Box<[Text]>,
    }

    /// Only those by which Cilium elects the node that announces a Service, and [`Lease::OF_LEADERS`].
    pub struct Lease {
        pub metadata: Meta,
        pub spec: LeaseSpec,
    }

    pub struct LeaseSpec {
        pub holder_identity: Text,
        pub lease_duration_seconds: u32,
    }

    pub struct LonghornReplica {
        pub metadata: Meta,
        pub spec: LonghornReplicaSpec,
    }

    pub struct LonghornReplicaSpec {
        #[serde(rename = "nodeID")]
        pub node_id: Text,
        pub volume_name: Text,
        pub healthy_at: Text,
        pub failed_at: Text,
        pub desire_state: Text,
    }

    /// Only the two that are named here: others hold the addresses of backups.
    pub struct LonghornSetting {
        pub metadata: Meta,
        pub value: Text,
    }

    /// KubeVirt's VirtualMachine or VirtualMachineInstance.
    pub struct VirtualMachine {
        pub metadata: Meta,
        pub spec: VirtualMachineSpec,
        pub status: VirtualMachineStatus,
    }

    pub struct VirtualMachineSpec {
        pub running: Option<bool>,
        pub run_strategy: Text,
        pub eviction_strategy: Text,
    }

    pub struct VirtualMachineStatus {
        pub conditions: Box<[Condition]>,
    }

    /// A Plan of the system-upgrade-controller.
    pub struct UpgradePlan {
        pub metadata: Meta,
        pub spec: UpgradePlanSpec,
    }

    pub struct UpgradePlanSpec {
        pub node_selector: Option<LabelSelector>,
        pub tolerations: Box<[Toleration]>,
    }
}

impl Lease {
    /// The control plane's components that elect a leader. Each has a Lease of its name in kube-system.
    pub const OF_LEADERS: [&str; 2] = ["kube-controller-manager", "kube-scheduler"];
    /// What the name of each of Cilium's starts with. The Service's namespace and name follow.
    pub const CILIUM_L2: &str = "cilium-l2announce-";
}

impl LonghornReplica {
    pub fn is_healthy(&self) -> bool {
        !self.spec.healthy_at.is_empty() && self.spec.failed_at.is_empty()
    }
}

impl LonghornSetting {
    pub const DRAIN_POLICY: &str = "node-drain-policy";
    pub const TOLERATIONS: &str = "taint-toleration";
}

impl VirtualMachine {
    pub fn is_migratable(&self) -> bool {
        super::meta::holds(&self.status.conditions, "LiveMigratable")
    }
}
