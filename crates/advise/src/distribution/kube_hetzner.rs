//! kube-hetzner: a Terraform module that builds k3s or RKE2 on Hetzner Cloud.

use std::collections::BTreeMap;

use cluster::{Cluster, Workload};
use serde_json::{Value, json};

use super::reverter::is_system;
use super::{Profile, k3s, k3s_charts, rke2, signs};
use crate::export::{File, Instruction, Native, Syntax, Wanted, hcl};
use crate::quorum::{ResizeError, Resizing};

pub const PROFILE: Profile = Profile {
    name: "kube-hetzner",
    aliases: &["hetzner"],
    title: "kube-hetzner",
    signs,
    native_setting: "allow_scheduling_on_control_plane = false in kube.tf",
    undone_by: "Terraform creates each new or replaced control-plane node with the taints that kube.tf gives it. \
                It changes no taint of an existing node.",
    reservations: "kubelet_args of the control-plane node pools in kube.tf",
    add_on_namespaces: &["nginx", "haproxy"],
    reverter,
    export,
    resize,
    ..k3s::PROFILE
};

/// The module leaves no mark of its own, so Hetzner alone is not enough: one of its defaults must show too.
fn signs(cluster: &Cluster) -> Vec<String> {
    let defaults = signs::any_of([
        signs::label(cluster, "k3s_upgrade"),
        signs::label(cluster, "rke2_upgrade"),
        signs::os_image(cluster, "MicroOS"),
        signs::os_image(cluster, "Leap Micro"),
    ]);
    let base = [k3s::signs(cluster), rke2::signs(cluster)].concat();
    signs::all_of([base, signs::any_of([signs::provider(cluster, "hcloud://")]), defaults])
}

const AUTOSCALER_TOLERATIONS: &str = "cluster_autoscaler_tolerations";

/// The module's variable for more Helm values of a workload, and the section of them that holds its tolerations.
fn values_variable(workload: &Workload) -> Option<(&'static str, &'static str)> {
    Some(match (workload.namespace.as_str(), workload.name.as_str()) {
        ("traefik", "traefik") => ("traefik_merge_values", ""),
        ("nginx", name) if name.ends_with("-controller") => ("nginx_merge_values", "controller"),
        ("haproxy", name) if name.ends_with("-ingress") => ("haproxy_merge_values", "controller"),
        ("kube-system", "hcloud-csi-controller") => ("hetzner_csi_merge_values", "controller"),
        ("kube-system", "hcloud-csi-node") => ("hetzner_csi_merge_values", "node"),
        _ => return None,
    })
}

fn is_autoscaler(workload: &Workload) -> bool {
    is_system(workload, &["cluster-autoscaler"])
}

fn reverter(cluster: &Cluster, workload: &Workload) -> Option<String> {
    let variable = match workload.namespace.as_str() {
        _ if is_autoscaler(workload) => Some(AUTOSCALER_TOLERATIONS),
        "cert-manager" => Some("cert_manager_merge_values"),
        "longhorn-system" => Some("longhorn_merge_values"),
        _ => values_variable(workload).map(|(variable, _)| variable),
    };
    match variable {
        Some(variable) => Some(format!("Terraform may revert a patch: put the change in {variable} in kube.tf.")),
        None => k3s_charts::reverter(cluster, workload),
    }
}

fn export(wanted: &mut Wanted) -> Native {
    let uses_klipper =
        wanted.taint.is_some() && (wanted.is_stock || wanted.cluster.is_some_and(k3s_charts::uses_service_lb));
    let mut module = vec![("allow_scheduling_on_control_plane", wanted.taint.is_none().to_string())];
    module.extend(uses_klipper.then(|| ("enable_klipper_metal_lb", true.to_string())));
    module.extend(add_on_variables(wanted));

    // The module adds the usual taint itself, and a node with the same taint twice cannot register.
    let usual = wanted.distribution.usual_taint();
    let taints = wanted.all_taints().into_iter().filter(|taint| !taint.takes_the_place_of(&usual));
    let mut locals = vec![
        ("control_plane_taints", hcl::literal(&taints.map(|taint| taint.to_string()).collect())),
        ("control_plane_kubelet_args", hcl::literal(&json!(wanted.reservation.arguments()))),
    ];
    locals.extend(
        uses_klipper.then(|| ("agent_labels", hcl::literal(&json!(["svccontroller.k3s.cattle.io/enablelb=true"])))),
    );

    let content = [hcl::block(r#"module "kube-hetzner""#, &module), hcl::block("locals", &locals)].join("\n");
    let purpose = "Add the variables to your module block. In each of control_plane_nodepools, set \
                   taints = local.control_plane_taints and kubelet_args = local.control_plane_kubelet_args.";
    Native {
        files: vec![File::new("kube.tf", Syntax::Hcl, purpose, content)],
        overrides: k3s_charts::service_lb_script(wanted).into_iter().collect(),
        configure: Instruction::new("Change kube.tf, and apply it.").run("terraform plan").run("terraform apply"),
        joins: "Add nodes by raising a pool's count: Terraform gives each new control-plane node the taints before \
                it joins.",
        new_cluster: "set the variables and at least one agent before the first apply. The module does the rest in \
                      order.",
        adds_usual_taint: true,
        notes: KLIPPER_NOTES.iter().filter(|_| uses_klipper).map(|&note| note.to_owned()).collect(),
        ..Native::default()
    }
}

const KLIPPER_NOTES: [&str; 2] = [
    "Klipper works with a closed control plane from module v2.2.0 on, given at least one agent. It keeps running \
     on the control-plane nodes, and their addresses keep answering. Leave out enable_klipper_metal_lb if you use \
     a Hetzner load balancer.",
    "To keep traffic off the control plane too, first point DNS at the agents: the output ingress_public_ipv4 is a \
     control-plane address. Then set labels = local.agent_labels in each agent pool, and give the existing agents that \
     label with kubectl.",
];

fn add_on_variables(wanted: &mut Wanted) -> Vec<(&'static str, String)> {
    let mut charts = BTreeMap::<&str, Value>::new();
    for ((variable, section), each) in wanted.take_overrides(values_variable) {
        each.put_in(charts.entry(variable).or_default(), section);
    }
    let has_autoscaler = !wanted.take_overrides(|workload| is_autoscaler(workload).then_some(())).is_empty();
    let autoscaler = wanted.taint.iter().filter(|_| has_autoscaler);
    let autoscaler = autoscaler.map(|taint| (AUTOSCALER_TOLERATIONS, hcl::literal(&json!([taint.toleration()]))));
    charts
        .iter()
        .map(|(variable, values)| (*variable, format!("yamlencode({})", hcl::literal(values))))
        .chain(autoscaler)
        .collect()
}

fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    resizing.need_odd_total(PROFILE.title)?;
    let is_rke2 = resizing.cluster.is_some_and(|cluster| !rke2::signs(cluster).is_empty());
    let program = if is_rke2 { rke2::RKE2 } else { k3s::K3S };
    resizing.step(k3s::backup(program.name, resizing.datastore.kind));
    let edit = format!(
        "In one edit of kube.tf, make the counts of control_plane_nodepools add up to {}: the module refuses an \
         even total.",
        resizing.to()
    );
    if resizing.grows() {
        resizing.step(
            Instruction::new(format!("{edit} Add new pools only at the end of the list.")).run("terraform apply"),
        );
        resizing.each_member(|_| Instruction::new("It becomes a voter once it has caught up."));
        return Ok(());
    }
    let keep = "Keep every pool in the list, and at least 1 node in the first. The plan names the nodes that go.";
    resizing.step(Instruction::new(format!("{edit} {keep}")).run("terraform plan"));
    resizing.leave_names_open();
    resizing.each_member(|change| k3s::leave(program.service, change));
    resizing.step(Instruction::new("Let Terraform delete the machines.").run("terraform apply"));
    Ok(())
}
