//! OpenShift, whose etcd operator manages the members.

use super::{ResizeError, Resizing};

pub fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    resizing.undocumented(
        "OpenShift's etcd operator manages the members, and which sizes it supports depends on the release and the \
         platform. There are no steps that hold for all: back up with cluster-backup.sh, and follow the manual of \
         your release.",
    );
    Ok(())
}
