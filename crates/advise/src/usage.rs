//! What pods really use, by metrics-server. The scheduler never looks at it, so it is only laid over a finished what-if.

use cluster::{Cluster, NodeId, PodId, WorkloadId};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use simulate::{PodRef, Resources, World};

use crate::Survey;
use crate::warning::{Warning, WarningCode};
use crate::words::{amount, some_of};

/// The workloads that a warning blames.
const MOST_NAMED: usize = 3;

pub(crate) struct Usage<'c> {
    cluster: &'c Cluster,
    pods: FxHashMap<PodId, Resources>,
    /// Over those of each workload's pods that have metrics.
    means: FxHashMap<WorkloadId, Resources>,
}

impl<'c> Usage<'c> {
    /// `None` without metrics.
    pub fn of(cluster: &'c Cluster) -> Option<Self> {
        let (mut pods, mut means) = (FxHashMap::default(), FxHashMap::<_, Resources>::default());
        for metrics in cluster.pod_metrics.iter() {
            let Some(pod) = cluster.pod_named(&metrics.metadata.namespace, &metrics.metadata.name) else { continue };
            let mut used = Resources::default();
            metrics.containers.iter().for_each(|container| used.add(&Resources::of(&container.usage)));
            used.pods = 1;
            means.entry(cluster.workload_of(pod)).or_default().add(&used);
            pods.insert(pod, used);
        }
        for sum in means.values_mut() {
            (sum.cpu, sum.memory, sum.pods) = (sum.cpu / sum.pods, sum.memory / sum.pods, 1);
        }
        (!pods.is_empty() || !cluster.node_metrics.is_empty()).then_some(Self { cluster, pods, means })
    }

    pub fn knows_pods(&self) -> bool {
        !self.pods.is_empty()
    }

    /// A workload with no metrics is taken to use what it requests.
    pub fn of_a_replica(&self, id: WorkloadId, requests: &Resources) -> Resources {
        self.means.get(&id).unwrap_or(requests).clone()
    }

    fn of_pod(&self, world: &World, pod: PodRef) -> Resources {
        let own = world.original_of(pod).and_then(|id| self.pods.get(&id)).cloned();
        own.unwrap_or_else(|| self.of_a_replica(world.pod(pod).workload, world.pod(pod).requests))
    }

    /// The node's own figure counts only where no pod has one.
    pub fn on(&self, world: &World, node: NodeId) -> Resources {
        let measured = self.cluster.node_metrics.named(self.cluster[node].name()).filter(|_| !self.knows_pods());
        let mut used = measured.map(|it| Resources::of(&it.usage)).unwrap_or_default();
        if measured.is_none() {
            world.pods_on(node).for_each(|pod| used.add(&self.of_pod(world, pod)));
        }
        used
    }
}

/// Warns of the workers whose pods would use more than they have in `after`, and do not today.
pub(crate) fn overload(survey: &Survey, after: &World) -> Vec<Warning> {
    let Some(usage) = Usage::of(survey.cluster).filter(Usage::knows_pods) else { return Vec::new() };
    let (cluster, today) = (survey.cluster, World::new(survey.model()));
    let workers =
        cluster.node_ids().filter(|&node| !survey.control_plane.nodes.contains(node) && !after.down().contains(node));
    let loads = workers.map(|node| (node, usage.on(&today, node), usage.on(after, node))).collect_vec();
    let warning = |(resource, title): (&str, &str)| {
        let room = |node| after.model.allocatable(node).get(resource).max(1);
        let is_new = |(node, before, after): &&(NodeId, Resources, Resources)| {
            after.get(resource) > room(*node) && after.get(resource) > before.get(resource)
        };
        let overloaded = loads.iter().filter(is_new).collect_vec();
        let mut excess = FxHashMap::<WorkloadId, i64>::default();
        for pod in overloaded.iter().flat_map(|(node, ..)| after.pods_on(*node)) {
            let over = usage.of_pod(after, pod).get(resource).saturating_sub(after.pod(pod).requests.get(resource));
            let total = excess.entry(after.pod(pod).workload).or_default();
            *total = total.saturating_add(over);
        }
        let culprits = excess
            .into_iter()
            .filter(|(_, over)| *over > 0)
            .sorted_by_key(|&(id, over)| (-over, id))
            .take(MOST_NAMED)
            .collect_vec();
        let percent = |(node, _, used): &&(NodeId, Resources, Resources)| {
            format!("{} ({:.0}%)", cluster[*node].name(), used.get(resource) as f64 * 100.0 / room(*node) as f64)
        };
        let message = format!(
            "at today's use, pods would need more {title} than there is on {}, as one order of scheduling places them. \
             Raise the requests of {}",
            some_of(overloaded.iter().map(percent)),
            culprits
                .iter()
                .map(|(id, over)| format!(
                    "{} (uses {} more than it requests)",
                    cluster[*id].path(),
                    amount(resource, *over)
                ))
                .format(", ")
        );
        let objects = culprits.iter().map(|(id, _)| (&cluster[*id]).into()).collect_vec();
        (!objects.is_empty()).then_some(Warning { code: WarningCode::WorkersOverloaded, objects, message })
    };
    [("memory", "memory"), ("cpu", "CPU")].into_iter().filter_map(warning).collect()
}

/// How many of these pods run, and request neither CPU nor memory.
pub(crate) fn pods_without_requests(survey: &Survey, pods: impl Iterator<Item = PodId>) -> usize {
    let asks_nothing = |&pod: &PodId| {
        let requests = survey.model().requests(pod);
        survey.cluster[pod].is_active() && !survey.cluster[pod].is_static() && (requests.cpu, requests.memory) == (0, 0)
    };
    pods.filter(asks_nothing).count()
}
