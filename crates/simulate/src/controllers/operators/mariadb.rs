//! The MariaDB operator. Follows its `api/v1alpha1`.

use cluster::WorkloadType;

use super::profile::*;

pub(super) static PROFILE: Profile = Profile {
    name: "the MariaDB operator",
    groups: &["k8s.mariadb.com", "mariadb.mmontes.io"],
    tolerations,
    ..Profile::PLAIN
};

/// The same resources own an exporter's Deployment, which this field does not reach.
fn tolerations(subject: &Subject) -> Option<TolerationsField> {
    (matches!(subject.kind, "MariaDB" | "MaxScale") && subject.workload.r#type == WorkloadType::StatefulSet)
        .then(|| subject.field("spec.tolerations"))
}
