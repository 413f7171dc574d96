//! kube-hetzner: the counts of its node pools.

use super::{Change, ResizeError, Resizing, k3s};
use crate::distribution::k3s::{K3S, Program};
use crate::distribution::rke2;
use crate::instructions::Instruction;

/// Otherwise the module restarts every server whose configuration changes at once.
const APPLY: &str = "terraform apply -parallelism=1";

pub fn program(resizing: &Resizing) -> Program {
    let is_rke2 = resizing.cluster.is_some_and(|cluster| !rke2::signs(cluster).is_empty());
    if is_rke2 { rke2::RKE2 } else { K3S }
}

pub fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    resizing.need_odd_total("kube-hetzner, from v3 on,")?;
    let program = program(resizing);
    resizing.step(k3s::backup(program.name, resizing.datastore.kind));
    // The module forces klipper and open scheduling on a cluster of one node, and on no other.
    let may_lack_agents = resizing.cluster.is_none_or(|cluster| cluster.nodes.len() <= resizing.from());
    let edit =
        format!("In one edit of kube.tf, make the counts of control_plane_nodepools add up to {}.", resizing.to());
    if resizing.grows() {
        if resizing.from() == 1 && may_lack_agents {
            resizing.step(Instruction::new(
                "If kube.tf has no agent and no autoscaler pool, set enable_klipper_metal_lb = true and \
                 allow_scheduling_on_control_plane = true, which the module assumes for a single node alone. Otherwise \
                 ingress moves to a new Hetzner load balancer with another address, and the new servers are tainted.",
            ));
        }
        let text = format!("{edit} Add new pools only at the end of the list.");
        resizing.step(Instruction::new(text).run("terraform plan").run(APPLY));
        resizing.each_member(|_| Instruction::new("It becomes a voter once it has caught up."));
        return Ok(());
    }
    let keep = "Keep every pool in the list, and at least 1 node in the first. The plan names the nodes that go.";
    resizing.step(Instruction::new(format!("{edit} {keep}")).run("terraform plan"));
    resizing.leave_names_open(|_| true);
    resizing.each_member(|change| k3s::leave(&program, change));
    resizing.step(Instruction::new("Let Terraform delete the machines.").run(APPLY));
    if resizing.to() == 1 && may_lack_agents {
        resizing.note(
            "With no agent, a single node is left. The module then turns klipper on and destroys the Hetzner load \
             balancer, whose public address is lost.",
        );
    }
    Ok(())
}

pub fn replace(resizing: &mut Resizing, removal: &Change, addition: &Change) {
    let program = program(resizing);
    resizing.step(k3s::backup(program.name, resizing.datastore.kind));
    resizing.step(
        Instruction::new(
            "Point your kubeconfig at a server that stays, and find the address of this one's hcloud_server. For a \
             larger machine, set server_type in kube.tf. Go on only if the plan changes no other server.",
        )
        .run("terraform state list")
        .run("terraform plan -replace=ADDRESS"),
    );
    resizing.step_for(removal, k3s::leave(&program, removal));
    resizing.step_for(addition, Instruction::new("Let Terraform make it.").run(format!("{APPLY} -replace=ADDRESS")));
    resizing.note("Before v2.5.0, the module cannot make the first server of the first pool again.");
}
