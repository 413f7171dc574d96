//! The commonest reason that a claim stays unbound, which the scheduler's own message does not give.

use cluster::{Cluster, Kind, Text};
use simulate::PodToSchedule;

use crate::words::some_of;

/// The StorageClass that one of a pod's claims names, if it does not exist.
pub(super) fn missing<'a>(cluster: &'a Cluster, template: &'a PodToSchedule, claim: &str) -> Option<&'a Text> {
    let class = match cluster.claims.get(&template.namespace, claim) {
        Some(claim) => claim.class_name()?,
        None => {
            let volume = template.spec.volumes.iter().find(|volume| volume.name == claim)?;
            volume.ephemeral.as_ref()?.volume_claim_template.spec.storage_class_name.as_ref()?
        }
    };
    let is_missing = cluster.has_read(Kind::StorageClass) && cluster.storage_classes.named(class).is_none();
    (is_missing && !class.is_empty()).then_some(class)
}

pub(super) fn those_that_exist(cluster: &Cluster) -> String {
    let names = some_of(cluster.storage_classes.iter().map(|class| &class.metadata.name));
    match cluster.storage_classes.len() {
        0 => "there is no StorageClass".to_owned(),
        1 => format!("there is {names}"),
        _ => format!("there are {names}"),
    }
}
