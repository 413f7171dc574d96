//! kube-hetzner: variables of the module.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::k3s_charts::service_lb_script;
use crate::distribution::k3s_charts;
use crate::distribution::kube_hetzner::{AUTOSCALER_TOLERATIONS, is_autoscaler, values_variable};
use crate::export::{Native, Wanted, hcl};
use crate::instructions::{File, Instruction, Syntax};

pub fn export(wanted: &mut Wanted) -> Native {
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
        overrides: service_lb_script(wanted).into_iter().collect(),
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
