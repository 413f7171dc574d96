//! Zalando's Postgres operator. Follows its `pkg/controller/node.go` and `pkg/cluster/k8sres.go`.

use cluster::WorkloadType;

use super::profile::*;
use crate::api::eviction::Hold;
use crate::state::{PodRef, World};

pub(super) static PROFILE: Profile = Profile {
    name: "Zalando's Postgres operator",
    groups: &["acid.zalan.do"],
    recognises,
    eviction,
    tolerations,
    ..Profile::PLAIN
};

/// By default its StatefulSets have no owner.
fn recognises(subject: &Subject) -> bool {
    subject.workload.r#type == WorkloadType::StatefulSet
        && subject.labels.is("application", "spilo")
        && subject.labels.has("cluster-name")
}

fn tolerations(subject: &Subject) -> Option<TolerationsField> {
    let name = subject.label("cluster-name").filter(|_| recognises(subject))?;
    Some(subject.field_of("acid.zalan.do/v1", "postgresql", name, "spec.tolerations"))
}

/// A cordon moves the master only off a node that lacks the operator's `node_readiness_label`, and none is set by default.
fn eviction(world: &World, pod: PodRef) -> Answer {
    let is_master = ["master", "primary"].iter().any(|role| world.pod(pod).labels.is("spilo-role", role));
    let budget = refusing_budget(world, pod).filter(|_| is_master && is_on_a_cordoned_node(world, pod))?;
    held(Some(&budget), Hold::SwitchoverUnknown)
}
