//! Any other etcd.

use super::{ResizeError, Resizing};
use crate::instructions::Instruction;

/// etcd's own procedure.
pub fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    resizing.step(
        Instruction::new(
            "Back up etcd, and copy the file off the machine. The settings point etcdctl at a member that stays.",
        )
        .run("export ETCDCTL_ENDPOINTS=https://ADDRESS:2379 ETCDCTL_CACERT=CA ETCDCTL_CERT=CERT ETCDCTL_KEY=KEY")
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
