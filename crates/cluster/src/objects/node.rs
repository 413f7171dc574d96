use super::meta::holds;
use crate::{Condition, Meta, ResourceList, Taint, Text, keys};

api_structs! {
    pub struct Node {
        pub metadata: Meta,
        pub spec: NodeSpec,
        pub status: NodeStatus,
    }

    pub struct NodeSpec {
        pub taints: Box<[Taint]>,
        pub unschedulable: bool,
        #[serde(rename = "providerID")]
        pub provider_id: Text,
    }

    pub struct NodeStatus {
        pub capacity: ResourceList,
        pub allocatable: ResourceList,
        pub conditions: Box<[Condition]>,
        pub addresses: Box<[NodeAddress]>,
        pub node_info: NodeInfo,
        pub declared_features: Box<[Text]>,
    }

    pub struct NodeAddress {
        pub r#type: Text,
        pub address: Text,
    }

    pub struct NodeInfo {
        pub kubelet_version: Text,
        pub os_image: Text,
    }
}

impl Node {
    pub fn name(&self) -> &Text {
        &self.metadata.name
    }

    pub fn is_ready(&self) -> bool {
        holds(&self.status.conditions, "Ready")
    }

    /// Whether it takes a new pod that tolerates nothing.
    pub fn is_open(&self) -> bool {
        self.is_ready() && !self.spec.unschedulable && !self.spec.taints.iter().any(Taint::is_hard)
    }

    /// The API server defaults it to the capacity.
    pub fn allocatable(&self) -> &ResourceList {
        if self.status.allocatable.is_empty() { &self.status.capacity } else { &self.status.allocatable }
    }

    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.r#type == name)
    }

    pub fn zone(&self) -> Option<&Text> {
        let labels = &self.metadata.labels;
        labels.get(keys::ZONE).or_else(|| labels.get(keys::BETA_ZONE)).filter(|zone| !zone.is_empty())
    }

    /// `kind` is `InternalIP` or `ExternalIP`. What a support bundle has masked is no address.
    pub fn addresses(&self, kind: &str) -> impl Iterator<Item = &Text> {
        let of_kind = self.status.addresses.iter().filter(move |each| each.r#type == kind);
        of_kind.map(|each| &each.address).filter(|address| address.parse::<std::net::IpAddr>().is_ok())
    }

    /// The kept flags that k3s or RKE2 runs with here, its configuration file included; `None` on other nodes.
    pub fn server_flags(&self) -> Option<Vec<Text>> {
        let annotations = &self.metadata.annotations;
        serde_json::from_str(annotations.get("k3s.io/node-args").or_else(|| annotations.get("rke2.io/node-args"))?).ok()
    }
}
