//! Talos: `talosctl`.

use super::{ResizeError, Resizing};
use crate::instructions::Instruction;

pub fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    resizing.step(Instruction::new("Back up etcd.").run("talosctl --nodes ADDRESS etcd snapshot etcd-backup.db"));
    let grows = resizing.grows();
    resizing.each_member(|change| match grows {
        true => Instruction::new("Apply the control plane's configuration to it. Do not bootstrap again.")
            .run("talosctl apply-config --insecure --nodes ADDRESS --file controlplane.yaml"),
        false if change.is_down => Instruction::new("It is down, so remove its etcd member from another node.")
            .run("talosctl --nodes ADDRESS etcd remove-member MEMBER_ID")
            .run_each([change.delete_node()]),
        false => Instruction::new("Drain it, and reset it, which leaves etcd and wipes its disk.")
            .run_each([change.drain()])
            .run("talosctl --nodes ADDRESS reset")
            .run_each([change.delete_node()]),
    });
    resizing.step(Instruction::new("Check the members.").run("talosctl --nodes ADDRESS etcd members"));
    Ok(())
}
