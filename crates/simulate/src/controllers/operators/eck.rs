//! Elastic Cloud on Kubernetes. Follows its `pkg/apis`.

use super::profile::*;

pub(super) static PROFILE: Profile = Profile {
    name: "ECK",
    groups: &["elasticsearch.k8s.elastic.co", "kibana.k8s.elastic.co", "apm.k8s.elastic.co"],
    tolerations,
    ..Profile::PLAIN
};

fn tolerations(subject: &Subject) -> Option<TolerationsField> {
    if subject.kind != "Elasticsearch" {
        return Some(subject.field("spec.podTemplate.spec.tolerations").spread_beside());
    }
    let node_set = subject.controller_name().strip_prefix(subject.name)?.strip_prefix("-es-")?;
    Some(subject.field("spec.nodeSets[].podTemplate.spec.tolerations").spread_beside().in_entry(node_set))
}
