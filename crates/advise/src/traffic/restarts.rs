//! Where requests can fail while a workload's pods are replaced, although each has somewhere to go.

use cluster::{Cluster, Container, LabelSelector, PodSpec, Service, WorkloadId};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::{ObjectRef, Warning, WarningCode};

/// The workloads that a warning's message names. Its `objects` has all.
const MOST_NAMED: usize = 2;

/// Worst first, each with what happens and what prevents it.
const CAUSES: [(WarningCode, &str); 4] = [
    (WarningCode::NoSurge, "no pod is ready for a while. Run a second replica, or let a Deployment surge"),
    (WarningCode::HostPort, "a host port closes when its pod stops. Take each node out of DNS or the balancer first"),
    (
        WarningCode::NoReadinessProbe,
        "no readiness probe, so a new pod gets them before it listens. Add a readinessProbe",
    ),
    (
        WarningCode::NoPreStopPause,
        "no pause before a pod stops, while they still reach it. Add a preStop sleep of 5 s or more",
    ),
];

const NOT_KNOWN: &str = "This snapshot is from an older release, so readiness probes and preStop pauses are not known. \
                         Take a new one to learn where requests can fail.";

/// A workload some of whose pods are replaced.
pub(crate) struct Restart<'a> {
    pub workload: &'a ObjectRef,
    /// Whether it has no ready pod for a while.
    pub has_gap: bool,
}

/// The workloads that Services send requests to.
pub(crate) struct Backends<'a> {
    cluster: &'a Cluster,
    services: FxHashMap<WorkloadId, Vec<&'a Service>>,
}

impl<'a> Backends<'a> {
    pub fn of(cluster: &'a Cluster) -> Self {
        let mut services = FxHashMap::<_, Vec<_>>::default();
        let selects = |service: &&Service| !service.spec.selector.is_empty() && service.spec.r#type != "ExternalName";
        for service in cluster.services.iter().filter(selects) {
            let selector = LabelSelector::from(service.spec.selector.clone());
            let pods = cluster.select_pods(Some(&service.metadata.namespace), &selector);
            for id in pods.filter(|&pod| cluster[pod].is_ready()).map(|pod| cluster.workload_of(pod)).dedup() {
                services.entry(id).or_default().push(service);
            }
        }
        Self { cluster, services }
    }

    /// One for each cause that any of the workloads has.
    pub fn warnings<'r>(&self, restarts: impl IntoIterator<Item = Restart<'r>>) -> Vec<Warning> {
        let found =
            restarts.into_iter().flat_map(|it| self.causes(&it).into_iter().map(move |code| (code, it.workload)));
        let found = found.collect_vec();
        let warning = |(code, words): (WarningCode, &str)| {
            let objects = found.iter().filter(|it| it.0 == code).map(|it| it.1).unique().cloned().collect_vec();
            let named = objects.iter().take(MOST_NAMED).map(ObjectRef::path).join(", ");
            let more = objects.len().checked_sub(MOST_NAMED + 1).map(|it| format!(" and {} more", it + 1));
            let message = format!("requests to {named}{} can fail: {words}", more.unwrap_or_default());
            (!objects.is_empty()).then_some(Warning { code, objects, message })
        };
        CAUSES.into_iter().filter_map(warning).collect()
    }

    /// What an older snapshot cannot tell, if that matters to any of these workloads.
    pub fn doubt<'r>(&self, restarts: impl IntoIterator<Item = Restart<'r>>) -> Option<String> {
        let is_served = |it: Restart| self.id(it.workload).is_some_and(|id| self.services.contains_key(&id));
        (self.cluster.coverage.lacks_probes && restarts.into_iter().any(is_served)).then(|| NOT_KNOWN.to_owned())
    }

    fn id(&self, workload: &ObjectRef) -> Option<WorkloadId> {
        self.cluster.workload_named(&workload.kind, &workload.namespace, &workload.name)
    }

    fn causes(&self, restart: &Restart) -> Vec<WarningCode> {
        let cluster = self.cluster;
        let Some(id) = self.id(restart.workload) else { return Vec::new() };
        let running = cluster[id].pods.iter().map(|&pod| &cluster[pod]).find(|pod| pod.is_ready());
        // The pod that stops may be older than the template from which the next one starts.
        let (Some(old), Some(new)) = (running.map(|pod| &*pod.spec), cluster.spec_of(&cluster[id])) else {
            return Vec::new();
        };
        let services = self.services.get(&id);
        let judged = services.filter(|_| !cluster.coverage.lacks_probes);
        let is_probed = |services: &Vec<_>| serving_have(new, services, Container::is_probed_before_ready);
        // A sidecar is stopped only after the others.
        let pauses = |it: &Container| {
            it.pauses_before_it_stops()
                || (it.is_sidecar() && old.containers.iter().any(Container::pauses_before_it_stops))
        };
        let has_a_pause =
            |services: &Vec<_>| old.termination_grace_period_seconds != Some(0) && serving_have(old, services, pauses);
        let causes = [
            (WarningCode::NoSurge, services.is_some() && restart.has_gap),
            (WarningCode::HostPort, old.host_ports().next().is_some()),
            (WarningCode::NoReadinessProbe, judged.is_some_and(|it| !is_probed(it))),
            (WarningCode::NoPreStopPause, judged.is_some_and(|it| !has_a_pause(it))),
        ];
        causes.into_iter().filter_map(|(code, applies)| applies.then_some(code)).collect()
    }
}

/// Whether each container that the Services lead to passes. Where the ports do not show which those are, any will do.
fn serving_have(spec: &PodSpec, services: &[&Service], test: impl Fn(&Container) -> bool) -> bool {
    let ports = || services.iter().flat_map(|service| &service.spec.ports);
    let serves = |container: &&Container| container.ports.iter().any(|own| ports().any(|port| port.leads_to(own)));
    let mut serving = spec.lasting_containers().filter(serves).peekable();
    if serving.peek().is_some() { serving.all(test) } else { spec.lasting_containers().any(test) }
}
