//! k3s and RKE2: config.yaml.

use cluster::Taint;
use serde_json::json;

use super::k3s_charts;
use crate::distribution::k3s::Program;
use crate::export::{Native, Wanted};
use crate::instructions::{File, Instruction};

pub fn export(program: &Program, wanted: &mut Wanted) -> Native {
    let mut configuration = json!({"kubelet-arg": wanted.reservation.arguments()});
    if wanted.taint.is_some() {
        configuration["node-taint"] = wanted.all_taints().iter().map(Taint::to_string).collect();
    }
    let purpose = "Add these keys on each server, keeping the items that you have. A flag on the command line replaces \
                   the list of the same name.";
    let never_delete = "node-taint acts only when a server first registers. Never delete a server's Node to make it \
                        register again: that removes its etcd member.";
    let file = File::yaml(format!("/etc/rancher/{}/config.yaml", program.name), purpose, &[configuration])
        .warn(wanted.taint.as_ref().map(|_| never_delete));
    Native {
        overrides: k3s_charts::overrides(program, wanted),
        files: vec![wanted.with_warnings(file)],
        configure: vec![
            Instruction::new("Change config.yaml and restart, one server at a time.")
                .run(format!("sudo systemctl restart {}", program.service)),
        ],
        joins: "Give each new server the same config.yaml before it first starts. Agents get no node-taint.",
        new_cluster: "set node-taint before each server first starts, then join agents. Charts such as the ingress \
                      controller install only once an untainted agent is there.",
        notes: k3s_charts::note(wanted).into_iter().collect(),
        ..Native::default()
    }
}
