//! Kubespray: variables of its inventory.

use cluster::{Taint, Version};
use serde_json::{Value, json};

use crate::distribution::kubeadm::kubespray_variable;
use crate::export::Wanted;
use crate::instructions::{File, Instruction};

/// The newest Kubernetes that Kubespray 2.25 installs, and that 2.26 does.
const NEWEST_OF_2_25: Version = Version(29);
const NEWEST_OF_2_26: Version = Version(30);

/// It leaves out the switches `kube_reserved` and `system_reserved`, which also move services to other cgroups.
pub fn variables(wanted: &Wanted) -> File {
    let may_be_up_to = |newest: Version| wanted.version().is_none_or(|version| version <= newest);
    let mut variables = json!({"node_taints": wanted.all_taints().iter().map(Taint::to_string).collect::<Vec<_>>()});
    let mut shares = vec![("kube", wanted.reservation.kube), ("system", wanted.reservation.system)];
    if may_be_up_to(NEWEST_OF_2_26) {
        shares.extend([("kube_master", wanted.reservation.kube), ("system_master", wanted.reservation.system)]);
    }
    for (name, share) in shares {
        variables[format!("{name}_cpu_reserved")] = json!(share.cpu());
        variables[format!("{name}_memory_reserved")] = json!(share.memory());
    }
    // Some releases read the second on a control-plane host, and others the first.
    for name in ["eviction_hard", "eviction_hard_control_plane"] {
        variables[name] = wanted.reservation.eviction_field();
    }
    let warnings = [
        wanted.taint.as_ref().map(|_| {
            "Take the control-plane hosts out of the group kube_node, or each run of Kubespray removes the \
             control-plane taint."
        }),
        may_be_up_to(NEWEST_OF_2_26).then_some(
            "Kubespray up to 2.26 reads the names with master, and the system's amounts only with \
             system_reserved: true. Later versions read the other names, and need no switch.",
        ),
        may_be_up_to(NEWEST_OF_2_25).then_some(
            "Kubespray up to 2.25 reserves for Kubernetes only with kube_reserved: true, which also moves the kubelet \
             and the container runtime to another cgroup slice.",
        ),
    ];
    let purpose = "With Kubespray, add these to the inventory instead of using the kubeadm files, and run cluster.yml.";
    let file = File::yaml("group_vars/kube_control_plane.yml", purpose, &[variables]);
    wanted.with_warnings(file.warn(warnings.into_iter().flatten()))
}

pub fn configure() -> Instruction {
    Instruction::new("With Kubespray, change the inventory and run it. The kubelets of the control plane restart.")
        .run("ansible-playbook -i INVENTORY --become cluster.yml")
}

pub fn overrides(wanted: &mut Wanted) -> Option<File> {
    let tolerations = json!([wanted.taint.as_ref()?.toleration()]);
    let variables: Vec<_> =
        wanted.take_overrides(kubespray_variable).iter().map(|(name, _)| (*name, tolerations.clone())).collect();
    let purpose = "Kubespray adds these to the add-ons' own tolerations on each run.";
    (!variables.is_empty())
        .then(|| File::yaml("group_vars/k8s_cluster/tolerations.yml", purpose, &[Value::from_iter(variables)]))
}
