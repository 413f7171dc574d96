//! kOps: fields of the InstanceGroups and of the Cluster.

use cluster::Taint;
use itertools::Itertools;
use serde_json::json;

use super::with_equals_sign;
use crate::distribution::kops::{GROUP_LABEL, is_dns, object};
use crate::export::{Native, Wanted};
use crate::instructions::{File, Instruction, shell};

pub fn export(wanted: &mut Wanted) -> Native {
    let mut spec = json!({"role": "Master", "kubelet": wanted.reservation.fields()});
    if wanted.taint.is_some() {
        // kOps merges taints as text, and writes its own with the equals sign.
        let usual = wanted.distribution.usual_taint();
        let can_register = |taint: &&Taint| **taint == usual || !taint.takes_the_place_of(&usual);
        spec["taints"] = wanted.all_taints().iter().filter(can_register).map(with_equals_sign).collect();
    }
    let names =
        wanted.control_plane.iter().filter_map(|node| node.metadata.labels.get(GROUP_LABEL)).map(|name| name.as_str());
    let mut names: Vec<_> = names.sorted().dedup().collect();
    if names.is_empty() {
        names.push("control-plane-ZONE");
    }
    let groups: Vec<_> = names.iter().map(|name| object("InstanceGroup", name, None, spec.clone())).collect();
    let edits = names.iter().map(|name| Some(format!("kops edit instancegroup -- {}", shell::word(name))));

    let dns = wanted.take_overrides(|workload| is_dns(workload).then_some(()));
    let dns = dns.first().map(|(_, dns)| {
        let cluster = object("Cluster", "CLUSTER", None, json!({"kubeDNS": {"tolerations": dns.tolerations}}));
        File::yaml("cluster.yaml", "Add these fields with `kops edit cluster`.", &[cluster])
    });
    Native {
        files: vec![File::yaml(
            "instance-groups.yaml",
            "Add these fields to each control-plane InstanceGroup.",
            &groups,
        )],
        overrides: dns.into_iter().collect(),
        configure: Instruction::new("Edit the groups, and let kOps replace the nodes one at a time.")
            .run_each(edits)
            .run("kops update cluster --yes")
            .run("kops rolling-update cluster --yes"),
        joins: "Give the InstanceGroup of each new control-plane node the same fields.",
        new_cluster: "edit the groups before the first `kops update cluster`. kOps taints each node as it joins.",
        adds_usual_taint: true,
        ..Native::default()
    }
}
