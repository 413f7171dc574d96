//! kube-hetzner: variables of the module.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::k3s_charts::service_lb_script;
use crate::distribution::kube_hetzner::{AUTOSCALER_TOLERATIONS, is_autoscaler, values_variable};
use crate::distribution::{is_system, k3s_charts};
use crate::export::{Native, Wanted, hcl};
use crate::instructions::{File, Instruction, Syntax};

const ALL_RESTART: &str = "Apply it with -parallelism=1. Otherwise the module restarts every server at once, and etcd \
                           and the API go down.";
const LEAVES_THE_BALANCER: &str = "allow_scheduling_on_control_plane = false also takes the servers out of the targets \
                                   of a Hetzner load balancer, so that only the agents get its traffic.";
const LOSES_THE_PLUGIN: &str = "allow_scheduling_on_control_plane = false also takes hcloud-csi-node off the control \
                                plane. First move every pod there that has a Hetzner volume: it could not be unmounted.";
const KEEP_THE_BALANCER: &str = "Keep enable_klipper_metal_lb as you have it. Turning it on destroys the Hetzner load \
                               balancer, and its public address is lost.";

pub fn export(wanted: &mut Wanted) -> Native {
    // Only its pods prove it: even a lone node has a Hetzner load balancer, if there is an autoscaler pool.
    let uses_klipper = !wanted.is_stock && wanted.cluster.is_some_and(k3s_charts::uses_service_lb);
    // Where closing would take the CSI plugin from under a volume, the pools' taints close the nodes instead.
    let closes = wanted.taint.is_some() && wanted.side_effect.is_none();
    let usual = wanted.usual_taint();
    let mut taints = wanted.all_taints();
    if closes {
        // The module adds the usual taint itself, and a node with the same taint twice cannot register.
        taints.retain(|taint| !taint.takes_the_place_of(&usual));
        wanted.warn_of_usual_taint();
        wanted.take_overrides(|workload| is_system(workload, &["hcloud-csi-node"]).then_some(()));
    }

    let mut module = vec![("allow_scheduling_on_control_plane", (!closes).to_string())];
    module.extend(uses_klipper.then(|| ("enable_klipper_metal_lb", true.to_string())));
    module.extend(add_on_variables(wanted));
    // A pool's list replaces the module's default, which reserves some disk too.
    let [kube, system, eviction] = wanted.reservation.arguments();
    let mut locals = vec![
        ("control_plane_taints", hcl::literal(&taints.iter().map(ToString::to_string).collect())),
        (
            "control_plane_kubelet_args",
            hcl::literal(&json!([format!("{kube},ephemeral-storage=1Gi"), system, eviction])),
        ),
    ];
    let may_move_traffic = uses_klipper && wanted.taint.is_some();
    locals.extend(
        may_move_traffic.then(|| ("agent_labels", hcl::literal(&json!(["svccontroller.k3s.cattle.io/enablelb=true"])))),
    );

    let left_open = wanted.side_effect.as_ref().filter(|_| wanted.taint.is_some()).map(|harm| {
        format!(
            "{harm} So it is true here, and the pools' taints close the nodes. Export again once those pods have left."
        )
    });
    let warnings = [
        left_open.as_deref(),
        (closes && wanted.is_stock).then_some(LOSES_THE_PLUGIN),
        (closes && !uses_klipper).then_some(LEAVES_THE_BALANCER),
        (!uses_klipper).then_some(KEEP_THE_BALANCER),
        Some(ALL_RESTART),
    ];
    let content = [hcl::block(r#"module "kube-hetzner""#, &module), hcl::block("locals", &locals)].join("\n");
    let purpose = "Add the variables to your module block. In each of control_plane_nodepools, set \
                   taints = local.control_plane_taints and kubelet_args = local.control_plane_kubelet_args.";
    let file = File::new("kube.tf", Syntax::Hcl, purpose, content)
        .warn(warnings.into_iter().flatten())
        .warn([module_versions(&module)]);
    Native {
        overrides: service_lb_script(wanted).into_iter().collect(),
        files: vec![wanted.with_warnings(file)],
        configure: vec![
            Instruction::new(
                "Change kube.tf, check that the plan destroys no server and no load balancer, and apply it one \
                 server at a time.",
            )
            .run("terraform plan")
            .run("terraform apply -parallelism=1"),
        ],
        joins: "Add nodes by raising a pool's count: Terraform gives each new control-plane node the taints before \
                it joins.",
        new_cluster: "set the variables and at least one agent before the first apply. The module does the rest in \
                      order.",
        notes: klipper_notes(wanted, may_move_traffic),
        ..Native::default()
    }
}

/// A cluster does not show the version of the module that built it.
fn module_versions(variables: &[(&str, String)]) -> String {
    let since = |name: &str| match name {
        "hetzner_csi_merge_values" | AUTOSCALER_TOLERATIONS => Some(format!("{name} from v3.0.0")),
        _ => name.ends_with("_merge_values").then(|| format!("{name} from v2.18.5")),
    };
    let newer: String = variables.iter().filter_map(|(name, _)| since(name)).map(|each| format!(", {each}")).collect();
    format!("The module has a pool's kubelet_args from v2.8.3{newer}. Upgrade an older one first.")
}

fn klipper_notes(wanted: &Wanted, may_move_traffic: bool) -> Vec<String> {
    let works = "Klipper (enable_klipper_metal_lb = true) works with a closed control plane, given at least one \
                 agent. It keeps running on the control-plane nodes, and their addresses keep answering.";
    let to_move = "To keep traffic off the control plane too, first point DNS at the agents: the output \
                   ingress_public_ipv4 is a control-plane address. Then set labels = local.agent_labels in each agent \
                   pool, and give the existing agents that label with kubectl.";
    let notes = [(may_move_traffic || wanted.is_stock).then_some(works), may_move_traffic.then_some(to_move)];
    notes.into_iter().flatten().map(str::to_owned).collect()
}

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
