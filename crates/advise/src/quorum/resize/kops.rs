//! kOps: one InstanceGroup for each member.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Change, ResizeError, Resizing};
use crate::distribution::kops::object;
use crate::instructions::{File, Instruction, shell};
use crate::quorum::kops_spec::{Addition, Spec};

pub fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    resizing.need_odd_total("kOps")?;
    if !resizing.grows() {
        resizing.undocumented(
            "kOps documents no way to remove control-plane nodes, so there are no steps to give. Do not just \
             delete their InstanceGroups: the etcd members stay, and still count towards the quorum.",
        );
        return Ok(());
    }
    resizing.step(backup());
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

/// The member's volumes outlive its instance, and the InstanceGroup starts another.
pub fn replace(resizing: &mut Resizing, old: &Change) {
    resizing.step(backup());
    resizing.step(
        Instruction::new("For a larger machine, set machineType in its InstanceGroup.")
            .run("kops edit instancegroup GROUP")
            .run("kops update cluster --yes"),
    );
    let delete = match old.is_down {
        true => Instruction::new("It is down, so the cluster does not validate: delete its instance by its ID.")
            .run("kops delete instance --cloudonly --yes INSTANCE_ID"),
        false => Instruction::new("Drain it, and delete its instance.")
            .run_each([old.drain(), Some(format!("kops delete instance --yes -- {}", old.node))]),
    };
    resizing.step_to(delete, resizing.from());
    resizing.step(Instruction::new("Wait until the new instance has joined.").run("kops validate cluster --wait 10m"));
    if resizing.from() < 3 {
        resizing.note("The API stops until the new instance is up. Pods keep running.");
    }
    resizing.note("If the member's etcd volumes are lost too, follow kOps's manual on etcd instead.");
}

fn backup() -> Instruction {
    Instruction::new("Back up the spec, and check that etcd-manager has a recent backup of each etcd cluster.")
        .run("etcd-manager-ctl --backup-store=STATE_STORE/CLUSTER/backups/etcd/main list-backups")
        .run("kops get all -o yaml > before.yaml")
}

/// The whole new spec where the input has the old one, and else the parts to add.
fn edit(resizing: &Resizing, spec: Option<&Spec>) -> (File, Instruction) {
    let mut in_use = spec.map_or_else(|| likely_names(resizing), Spec::names_in_use);
    let additions: Vec<_> =
        resizing.changes.iter().map(|change| Addition::new(change.zone.as_deref(), &mut in_use)).collect();
    let edit = Instruction::new("Add every InstanceGroup and etcd member in one edit: kOps refuses an even total.");
    if let Some(spec) = spec.filter(|spec| spec.is_whole()) {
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
    let create = |each: &Addition| {
        let subnet = shell::word(&format!("--subnet={}", each.zone.unwrap_or("SUBNET")));
        Some(format!("kops create instancegroup --role=Master {subnet} -- {}", shell::word(&each.group)))
    };
    let subnets = "Each subnet is taken to be named after its zone. On Google Cloud, a group also needs --zone.";
    let purpose = "Append these members to each etcd cluster, and create these groups with the image and machine \
                   type of the others. For the whole spec, give quorum -f the output of `kops get all -o yaml`.";
    (
        File::yaml("additions.yaml", purpose, &documents).warn([subnets]),
        edit.run_each(additions.iter().map(create)).run("kops edit cluster"),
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
