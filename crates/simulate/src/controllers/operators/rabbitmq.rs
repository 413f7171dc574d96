//! RabbitMQ's cluster operator. Follows its `internal/resource/statefulset.go`.

use super::profile::*;

pub(super) static PROFILE: Profile = Profile {
    name: "the RabbitMQ operator",
    groups: &["rabbitmq.com"],
    tolerations: |subject| (subject.kind == "RabbitmqCluster").then(|| subject.field("spec.tolerations")),
    ..Profile::PLAIN
};
