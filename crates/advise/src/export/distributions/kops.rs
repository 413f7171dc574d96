//! kOps: fields of the InstanceGroups and of the Cluster.

use cluster::{Taint, keys};
use itertools::Itertools;
use serde_json::json;

use super::with_equals_sign;
use crate::distribution::kops::{GROUP_LABEL, is_dns, object};
use crate::export::{Native, Wanted};
use crate::instructions::{File, Instruction, shell};

pub fn export(wanted: &mut Wanted) -> Native {
    let mut spec = json!({"role": "Master", "kubelet": wanted.reservation.fields()});
    spec["kubelet"]["evictionHard"] = json!(wanted.reservation.eviction_flag());
    if wanted.taint.is_some() {
        // kOps merges taints as text, and writes its own with the equals sign.
        let usual = wanted.usual_taint();
        let can_register = |taint: &&Taint| **taint == usual || !taint.takes_the_place_of(&usual);
        spec["taints"] = wanted.all_taints().iter().filter(can_register).map(with_equals_sign).collect();
        wanted.warn_of_usual_taint();
    }
    let is_tolerated = |taint: &&Taint| !taint.is_hard() || [keys::CONTROL_PLANE, keys::MASTER].contains(&&*taint.key);
    if let Some(taint) = wanted.taint.as_ref().filter(|taint| !is_tolerated(taint)) {
        wanted.taint_warnings.push(format!(
            "kops-controller and dns-controller must run on the control plane, and as kOps ships them they do not \
             tolerate {taint}. Without them no worker can join, and the API's DNS record is not updated. kOps reverts \
             a patch of either: prefer --taint {}.",
            wanted.usual_taint()
        ));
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
    let replaces = "kOps applies these fields by replacing each control-plane machine. With only one, the API is down \
                    meanwhile.";
    let file = File::yaml("instance-groups.yaml", "Add these fields to each control-plane InstanceGroup.", &groups);
    Native {
        files: vec![wanted.with_warnings(file.warn([replaces]))],
        overrides: dns.into_iter().collect(),
        configure: vec![
            Instruction::new("Edit the groups, and see what would change: kOps applies every pending edit with them.")
                .run_each(edits)
                .run("kops update cluster"),
            Instruction::new("Let kOps replace the nodes, one at a time.")
                .run("kops update cluster --yes")
                .run("kops rolling-update cluster --yes"),
        ],
        joins: "Give the InstanceGroup of each new control-plane node the same fields.",
        new_cluster: "edit the groups before the first `kops update cluster`. kOps taints each node as it joins.",
        ..Native::default()
    }
}
