use cluster::keys;
use serde_json::{Value, json};

use crate::{Part, merged, object, push, taint};

#[derive(Clone)]
pub struct NodeSketch(Value);

/// A ready Linux node with 4 CPUs and 8Gi.
pub fn node(name: &str) -> NodeSketch {
    let status = json!({
        "conditions": [{"type": "Ready", "status": "True"}],
        "nodeInfo": {"kubeletVersion": "v1.34.3"},
    });
    let node = NodeSketch(object("v1", "Node", name)).patch(json!({"spec": {}, "status": status}));
    node.label(keys::HOSTNAME, name).label("kubernetes.io/os", "linux").size("4", "8Gi")
}

impl NodeSketch {
    pub fn patch(self, patch: Value) -> Self {
        Self(merged(self.0, patch))
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.patch(json!({"metadata": {"labels": {key: value}}}))
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.patch(json!({"metadata": {"annotations": {key: value}}}))
    }

    pub fn control_plane(self) -> Self {
        self.label(keys::CONTROL_PLANE, "")
    }

    pub fn zone(self, zone: &str) -> Self {
        self.label(keys::ZONE, zone)
    }

    pub fn size(self, cpu: &str, memory: &str) -> Self {
        let room = json!({"cpu": cpu, "memory": memory, "pods": "110", "ephemeral-storage": "100Gi"});
        self.patch(json!({"status": {"capacity": room, "allocatable": room}}))
    }

    pub fn kubelet(self, version: &str) -> Self {
        self.patch(json!({"status": {"nodeInfo": {"kubeletVersion": version}}}))
    }

    /// Gives it the internal address `192.0.2.N`.
    pub fn address(self, last: usize) -> Self {
        self.patch(json!({"status": {"addresses": [{"type": "InternalIP", "address": format!("192.0.2.{last}")}]}}))
    }

    pub fn taint(mut self, text: &str) -> Self {
        push(&mut self.0["spec"]["taints"], json!(taint(text)));
        self
    }

    pub fn cordoned(self) -> Self {
        self.patch(json!({"spec": {"unschedulable": true}})).taint("node.kubernetes.io/unschedulable:NoSchedule")
    }

    /// As a node that went silent some time ago.
    pub fn unreachable(self) -> Self {
        self.patch(json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}))
            .taint("node.kubernetes.io/unreachable:NoSchedule")
            .taint("node.kubernetes.io/unreachable:NoExecute")
    }
}

impl Part for NodeSketch {
    fn objects(self) -> Vec<Value> {
        vec![self.0]
    }
}
