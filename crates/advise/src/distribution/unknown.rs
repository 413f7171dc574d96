//! Any other cluster: what holds for a plain kubelet.

use cluster::keys;
use serde_json::json;

use super::{ConfiguredTaints, Profile, RunsAs};
use crate::export::{File, Instruction, Native, Wanted};
use crate::quorum::{Datastore, DatastoreKind, ResizeError, Resizing};

pub const PROFILE: Profile = Profile {
    name: "unknown",
    aliases: &[],
    title: "Kubernetes",
    signs: |_| Vec::new(),
    runs_as: RunsAs::Pods,
    usual_key: keys::CONTROL_PLANE,
    native_setting: "registerWithTaints in the kubelet's configuration file",
    undone_by: "A node that is replaced, or that registers again, comes back without the taint.",
    reservations: "kubeReserved and systemReserved in the kubelet's configuration file",
    configured_taints: |_| ConfiguredTaints::NotVisible,
    add_on_namespaces: &[],
    reverter: |_, _| None,
    export,
    replicated_by: DatastoreKind::Etcd,
    datastore: Datastore::of_etcd,
    resize,
};

fn export(wanted: &mut Wanted) -> Native {
    let mut configuration = wanted.reservation.fields();
    configuration["apiVersion"] = json!("kubelet.config.k8s.io/v1beta1");
    configuration["kind"] = json!("KubeletConfiguration");
    if wanted.taint.is_some() {
        configuration["registerWithTaints"] = json!(wanted.all_taints());
    }
    let purpose = "Add these fields to the file that the kubelet's --config names, on each control-plane node.";
    Native {
        files: vec![File::yaml("/var/lib/kubelet/config.yaml", purpose, &[configuration])],
        configure: Instruction::new(
            "Change the kubelet's configuration and restart it, one control-plane node at a time.",
        )
        .run("sudo systemctl restart kubelet"),
        joins: "Give each new control-plane node the same configuration before its kubelet first starts. Workers \
                get none of it.",
        new_cluster: "configure the control plane before its first start, join workers, then install add-ons.",
        notes: vec!["No distribution was recognised, so this is for a plain kubelet. --for names one.".to_owned()],
        ..Native::default()
    }
}

/// etcd's own procedure.
fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    resizing.step(
        Instruction::new("Back up etcd, and copy the file off the machine.")
            .run("etcdctl snapshot save etcd-backup.db"),
    );
    if resizing.grows() {
        resizing.each_member(|_| {
            Instruction::new(
                "Add it as a learner, start it with the settings printed, and promote it once it has caught up.",
            )
            .run("etcdctl member add NAME --learner --peer-urls=https://ADDRESS:2380")
            .run("etcdctl member promote MEMBER_ID")
        });
    } else {
        resizing.each_member(|_| {
            Instruction::new("Remove it while it still runs, then stop it.")
                .run("etcdctl member list")
                .run("etcdctl member remove MEMBER_ID")
        });
    }
    resizing.step(Instruction::new("Give each API server the new list in --etcd-servers, one at a time."));
    resizing
        .note("These are etcd's own steps. If an installer manages etcd, follow its steps: --distribution names it.");
    Ok(())
}
