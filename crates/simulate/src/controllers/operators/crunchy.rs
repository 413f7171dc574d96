//! Crunchy's Postgres operator. Follows its `pkg/apis` and `internal/naming/labels.go`.

use super::profile::*;

pub(super) static PROFILE: Profile = Profile {
    name: "Crunchy's Postgres operator",
    groups: &["postgres-operator.crunchydata.com"],
    tolerations,
    ..Profile::PLAIN
};

fn tolerations(subject: &Subject) -> Option<TolerationsField> {
    let label = |name| subject.label(&format!("postgres-operator.crunchydata.com/{name}"));
    if subject.kind != "PostgresCluster" {
        None
    } else if let Some(set) = label("instance-set") {
        Some(subject.field("spec.instances[].tolerations").in_entry(set))
    } else if label("role") == Some("pgbouncer") {
        Some(subject.field("spec.proxy.pgBouncer.tolerations"))
    } else if label("pgbackrest-dedicated").is_some() {
        Some(subject.field("spec.backups.pgbackrest.repoHost.tolerations"))
    } else {
        let job = label("pgbackrest-backup").or_else(|| label("pgbackrest-cronjob"));
        job.map(|_| subject.field("spec.backups.pgbackrest.jobs.tolerations"))
    }
}
