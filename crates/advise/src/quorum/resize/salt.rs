//! The Salt formula.

use super::{ResizeError, Resizing, etcd};

/// The formula only connects to etcd, so growing is etcd's own procedure.
pub fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    if !resizing.grows() {
        resizing.undocumented(
            "The Salt formula documents no way to remove masters, and does not manage etcd, so there are no steps to \
             give.",
        );
        return Ok(());
    }
    etcd::resize(resizing)?;
    resizing.note(
        "The formula does not manage etcd. It builds --etcd-servers from kubernetes:master:etcd:members in the pillar.",
    );
    Ok(())
}
