//! kOps: instance groups, and several etcd clusters.

use cluster::{Cluster, Taint, Workload};
use itertools::Itertools;
use serde_json::{Value, json};

use super::reverter::{is_system, label};
use super::{Profile, signs, unknown};
use crate::export::{File, Instruction, Native, Wanted, shell};
use crate::quorum::kops_spec::{Addition, GROUP_LABEL, Spec, object};
use crate::quorum::{ResizeError, Resizing};

pub const PROFILE: Profile = Profile {
    name: "kops",
    title: "kOps",
    signs,
    native_setting: "spec.taints of each control-plane InstanceGroup",
    undone_by: "A rolling update replaces each node. The new one has the control-plane taint, which kOps always \
                sets, and the taints of its InstanceGroup, and no other.",
    reservations: "kubeReserved and systemReserved under spec.kubelet of each control-plane InstanceGroup",
    reverter,
    export,
    resize,
    ..unknown::PROFILE
};

fn signs(cluster: &Cluster) -> Vec<String> {
    signs::any_of([
        signs::label(cluster, GROUP_LABEL),
        signs::label(cluster, "kops.k8s.io/kops-controller-pki"),
        signs::workload(cluster, "kube-system", "kops-controller"),
        cluster.kops_clusters.iter().next().map(|spec| format!("kOps Cluster {}", spec.metadata.name)),
    ])
}

fn reverter(cluster: &Cluster, workload: &Workload) -> Option<String> {
    let is_managed = label(cluster, workload, "app.kubernetes.io/managed-by").is_some_and(|tool| tool == "kops");
    let place = match is_dns(workload) {
        true => "put tolerations in spec.kubeDNS.tolerations of the Cluster",
        false if is_managed => "choose a taint that it tolerates, or repeat the patch after each `kops update cluster`",
        false => return None,
    };
    Some(format!("kOps reverts a patch when it next updates this add-on: {place}."))
}

fn is_dns(workload: &Workload) -> bool {
    is_system(workload, &["coredns", "coredns-autoscaler"])
}

fn export(wanted: &mut Wanted) -> Native {
    let mut spec = json!({"role": "Master", "kubelet": wanted.reservation.fields()});
    if wanted.taint.is_some() {
        // kOps merges taints as text, and writes its own with the equals sign.
        let usual = wanted.distribution.usual_taint();
        let can_register = |taint: &&Taint| **taint == usual || !taint.takes_the_place_of(&usual);
        spec["taints"] = wanted.all_taints().iter().filter(can_register).map(super::with_equals_sign).collect();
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

fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    resizing.need_odd_total(PROFILE.title)?;
    if !resizing.grows() {
        resizing.undocumented(
            "kOps documents no way to remove control-plane nodes, so there are no steps to give. Do not just \
             delete their InstanceGroups: the etcd members stay, and still count towards the quorum.",
        );
        return Ok(());
    }
    resizing.step(
        Instruction::new("Back up the spec, and check that etcd-manager has a recent backup of each etcd cluster.")
            .run("etcd-manager-ctl --backup-store=STATE_STORE/CLUSTER/backups/etcd/main list-backups")
            .run("kops get all -o yaml > before.yaml"),
    );
    let spec = resizing.cluster.map(Spec::find).transpose()?.flatten();
    let (file, edit) = edit(resizing, spec.as_ref());
    resizing.file(file);
    resizing.step(edit.run("kops update cluster --yes"));
    resizing.each_member(|_| Instruction::new("etcd-manager adds it to every etcd cluster by itself."));
    resizing.step(
        Instruction::new("Wait until all are up, then replace the old control-plane nodes.")
            .run("kops validate cluster --wait 10m")
            .run("kops rolling-update cluster --yes"),
    );
    resizing.note(
        "Several control-plane nodes may share a zone. To use another zone, first add its subnets to the Cluster.",
    );
    Ok(())
}

/// The whole new spec where the input has the old one, and else the parts to add.
fn edit(resizing: &Resizing, spec: Option<&Spec>) -> (File, Instruction) {
    let mut in_use = spec.map_or_else(|| likely_names(resizing), Spec::names_in_use);
    let additions: Vec<_> =
        resizing.changes.iter().map(|change| Addition::new(change.zone.as_deref(), &mut in_use)).collect();
    let edit = Instruction::new("Add every InstanceGroup and etcd member in one edit: kOps refuses an even total.");
    if let Some(spec) = spec {
        let purpose =
            "The whole Cluster, and the new InstanceGroups. Copy over any metadata.annotations that the Cluster has.";
        return (
            File::yaml("resized.yaml", purpose, &spec.with(&additions)),
            edit.run("kops replace --force -f resized.yaml"),
        );
    }
    let members: Vec<_> =
        additions.iter().map(|each| json!({"name": each.member, "instanceGroup": each.group})).collect();
    let seen = resizing.datastore.groups.iter().map(|group| group.name.as_str()).filter(|&name| name != "etcd");
    let etcd_clusters: Value = ["main", "events"]
        .into_iter()
        .chain(seen)
        .unique()
        .map(|name| json!({"name": name, "etcdMembers": members}))
        .collect();
    let group = |each: &Addition| {
        let spec = json!({"role": "Master", "minSize": 1, "maxSize": 1, "subnets": [each.zone.unwrap_or("SUBNET")]});
        object("InstanceGroup", &each.group, Some("CLUSTER"), spec)
    };
    let cluster = object("Cluster", "CLUSTER", None, json!({"etcdClusters": etcd_clusters}));
    let documents: Vec<_> = [cluster].into_iter().chain(additions.iter().map(group)).collect();
    let purpose = "Append these members to each etcd cluster, and create these groups with the image and machine \
                   type of the others. For the whole spec, give quorum -f the output of `kops get all -o yaml`.";
    (
        File::yaml("additions.yaml", purpose, &documents),
        edit.run("kops create instancegroup GROUP --role Master").run("kops edit cluster"),
    )
}

/// The names that kOps would have given the existing members, which Nodes do not show.
fn likely_names(resizing: &Resizing) -> Vec<String> {
    let mut names = Vec::new();
    for member in resizing.datastore.groups.iter().take(1).flat_map(|group| &group.members) {
        Addition::new(member.zone.as_deref(), &mut names);
    }
    names
}
