//! kube-hetzner: the counts of its node pools.

use super::{ResizeError, Resizing, k3s};
use crate::distribution::k3s::K3S;
use crate::distribution::rke2;
use crate::instructions::Instruction;

pub fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    resizing.need_odd_total("kube-hetzner")?;
    let is_rke2 = resizing.cluster.is_some_and(|cluster| !rke2::signs(cluster).is_empty());
    let program = if is_rke2 { rke2::RKE2 } else { K3S };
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
