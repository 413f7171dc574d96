//! Strimzi. Follows its `StrimziPodSetController.java` and `KafkaPool.java`, and the Drain Cleaner's
//! `ValidatingWebhook.java`.

use cluster::{Cluster, LabelSelector, Labels};

use super::profile::*;
use crate::cause::Cause;
use crate::state::{PodRef, State, World};

pub(super) static PROFILE: Profile = Profile {
    name: "Strimzi",
    groups: &["core.strimzi.io", "kafka.strimzi.io"],
    recreation: |it| if it.kind == "StrimziPodSet" { Ok(Recreation::OnceGone) } else { Err(Cause::UnknownOperator) },
    eviction,
    tolerations,
    ..Profile::PLAIN
};

const NAME: &str = "strimzi.io/name";

/// Never the StrimziPodSet, which the operator rewrites.
fn tolerations(subject: &Subject) -> Option<TolerationsField> {
    let api_version = format!("kafka.strimzi.io/{}", subject.api_version.rsplit('/').next()?);
    let field = |kind, name, section: &str| {
        subject.field_of(&api_version, kind, name, &format!("spec.{section}template.pod.tolerations")).spread_beside()
    };
    if let Some(pool) = subject.label("strimzi.io/pool-name") {
        return Some(field("KafkaNodePool", pool, "").with_caveat(
            "A pool's template takes the place of the Kafka's. If the pool has none yet, copy spec.kafka.template \
             from the Kafka into it too, or the brokers lose what that sets, such as their anti-affinity.",
        ));
    }
    let kind = subject.label("strimzi.io/kind").unwrap_or(subject.kind);
    let name = subject.label("strimzi.io/cluster").unwrap_or(subject.name);
    let section = match (kind, subject.controller_name().strip_prefix(name)?) {
        ("Kafka", "-kafka") => "kafka.",
        ("Kafka", "-zookeeper") => "zookeeper.",
        ("Kafka", "-entity-operator") => "entityOperator.",
        ("Kafka", "-cruise-control") => "cruiseControl.",
        ("Kafka", "-kafka-exporter") => "kafkaExporter.",
        ("KafkaConnect" | "KafkaMirrorMaker2" | "KafkaBridge", _) => "",
        _ => return None,
    };
    Some(field(kind, name, section))
}

/// With the Drain Cleaner the operator restarts a broker itself, whatever the budget, once the others are ready.
fn eviction(world: &World, pod: PodRef) -> Answer {
    let (cluster, own) = (world.model.cluster, world.pod(pod));
    let component = own.labels.get(NAME).filter(|it| it.ends_with("-kafka") || it.ends_with("-zookeeper"))?;
    if !own.labels.is("strimzi.io/kind", "Kafka") || !has_drain_cleaner(cluster) {
        return None;
    }
    let peers = LabelSelector::from(Labels::default().with(NAME, component));
    let wanted = cluster.select_pods(Some(own.namespace), &peers).filter(|&it| cluster[it].is_active()).count();
    let others = world.select(Some(own.namespace), &peers).filter(|&it| it != pod && world.state(it) == State::Ready);
    if others.count() + 1 < wanted { None } else { granted(Reaction::RolledByOperator) }
}

fn has_drain_cleaner(cluster: &Cluster) -> bool {
    let mut webhooks = cluster.validating_webhooks.iter().flat_map(|configuration| &configuration.webhooks);
    webhooks.any(|webhook| webhook.name == "strimzi-drain-cleaner.strimzi.io")
}
