//! The Prometheus operator. Follows its `pkg/apis/monitoring/v1`.

use super::profile::*;

pub(super) static PROFILE: Profile =
    Profile { name: "the Prometheus operator", groups: &["monitoring.coreos.com"], tolerations, ..Profile::PLAIN };

fn tolerations(subject: &Subject) -> Option<TolerationsField> {
    matches!(subject.kind, "Prometheus" | "PrometheusAgent" | "Alertmanager" | "ThanosRuler")
        .then(|| subject.field("spec.tolerations").spread_beside())
}
