//! A taint goes on, and every pod there that does not tolerate it leaves.

use std::collections::BTreeMap;
use std::sync::Arc;

use cluster::{Effect, NodeId, NodeSet, PodId, Taint, WorkloadId, WorkloadType};
use rustc_hash::FxHashMap;

use crate::daemon::wanted_nodes;
use crate::eviction::withstands;
use crate::queue::Waiting;
use crate::trials::{self, Fate};
use crate::{State, Template, TemplateFix, World, drift};

pub type Fixes = BTreeMap<WorkloadId, TemplateFix>;

/// What the taint does, once everything has settled.
pub struct Isolated<'m> {
    pub taint: Taint,
    /// As one order of arrival leaves it.
    pub world: World<'m>,
    /// The pods that must leave, by workload.
    pub leaving: BTreeMap<WorkloadId, Vec<PodId>>,
    /// For each workload that had a pod to place, or lost one to preemption.
    pub fates: BTreeMap<WorkloadId, Fate>,
    drained: World<'m>,
    queue: Vec<Waiting>,
    /// Pods that tolerate the taint although their replacements will not.
    lingering: Vec<(PodId, Arc<Template>)>,
}

pub fn isolate<'m>(before: &World<'m>, nodes: &NodeSet, taint: &Taint, fixes: &Fixes) -> Isolated<'m> {
    let (model, mut world) = (before.model, before.clone());
    world.taint(nodes, taint);
    world.fixes = Arc::new(fixes.clone());
    let (mut leaving, mut queue) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    let (mut fixed_templates, mut lingering) = (FxHashMap::default(), Vec::new());
    for (node, pod) in nodes.iter().flat_map(|node| model.cluster.pods_on(node).iter().map(move |&pod| (node, pod))) {
        let (workload, state) = (model.cluster.workload_of(pod), world.state(pod.into()));
        let r#type = model.cluster[workload].r#type;
        // A CronJob's patch does not reach the run in progress, which only a taint that evicts nothing lets finish.
        let fix = fixes.get(&workload).filter(|_| r#type != WorkloadType::CronJob || taint.effect != Effect::NoExecute);
        let gone = if world.down().contains(node) { State::Terminating } else { State::Gone };
        if state == State::Terminating {
            world.set_state(pod.into(), gone);
        }
        if matches!(state, State::Terminating | State::Gone) {
            continue;
        }
        let template = match fix {
            // Replicas must share a template to be counted as alike.
            Some(_) if r#type == WorkloadType::Deployment => {
                Arc::clone(fixed_templates.entry(workload).or_insert_with(|| Template::replacing(model, pod, fix)))
            }
            _ => Template::replacing(model, pod, fix),
        };
        if !must_leave(&world, (pod, node), &template, taint, fix) {
            let is_replaced = !matches!(r#type, WorkloadType::DaemonSet | WorkloadType::Static | WorkloadType::Bare);
            lingering.extend((is_replaced && !withstands(&template.spec, taint)).then_some((pod, template)));
            continue;
        }
        world.set_state(pod.into(), gone);
        leaving.entry(workload).or_default().push(pod);
        let comes_back = match r#type {
            WorkloadType::DaemonSet => {
                withstands(&template.spec, taint) && wanted_nodes(&world, &template).contains(node)
            }
            other => other != WorkloadType::Bare,
        };
        if comes_back {
            queue.push(Waiting { template, replaces: Some(pod), turns_ready: state == State::Ready });
        }
    }
    // A fix also reaches a Deployment's pending pods, which may then find a node.
    for (&id, fix) in fixes.iter().filter(|&(&id, _)| model.cluster[id].r#type == WorkloadType::Deployment) {
        for &pod in model.cluster[id].pods.iter().filter(|&&pod| model.cluster[pod].is_waiting_for_a_node()) {
            let template = fixed_templates.entry(id).or_insert_with(|| Template::replacing(model, pod, Some(fix)));
            queue.push(Waiting { template: Arc::clone(template), replaces: Some(pod), turns_ready: true });
        }
    }
    queue.extend(new_daemon_pods(&world, nodes, fixes));
    let drained = world.clone();
    let fates = trials::run(&mut world, queue.clone());
    Isolated { taint: taint.clone(), world, leaving, fates, drained, queue, lingering }
}

fn must_leave(
    world: &World,
    (id, node): (PodId, NodeId),
    next: &Template,
    taint: &Taint,
    fix: Option<&TemplateFix>,
) -> bool {
    let cluster = world.model.cluster;
    let is_deselected = || is_relabelled(world, node) && !world.model.nodes_selected_by(&next.spec).contains(node);
    let is_refused = !matches!(fix, Some(TemplateFix::Tolerate(_))) && !withstands(&cluster[id].spec, taint);
    match cluster[cluster.workload_of(id)].r#type {
        WorkloadType::Static => false,
        // The controller goes by its template, whatever the pod tolerates.
        WorkloadType::DaemonSet if taint.effect == Effect::NoExecute && !next.spec.tolerates(taint) => true,
        WorkloadType::DaemonSet => is_refused || is_deselected(),
        _ => is_refused && !(taint.effect == Effect::NoSchedule && next.skips_the_scheduler()),
    }
}

fn is_relabelled(world: &World, node: NodeId) -> bool {
    *world.model.labels(node) != world.model.cluster[node].metadata.labels
}

/// A new label, or a new toleration, can bring a DaemonSet to nodes that it was not on.
fn new_daemon_pods(world: &World, nodes: &NodeSet, fixes: &Fixes) -> Vec<Waiting> {
    let (model, mut waiting) = (world.model, Vec::new());
    let daemon_sets = model.cluster.workload_ids().filter(|&id| model.cluster[id].r#type == WorkloadType::DaemonSet);
    for (id, template) in daemon_sets.filter_map(|id| Some((id, Template::next(model, id, fixes.get(&id))?))) {
        let is_new = |&node: &NodeId| {
            let was_selected = || template.spec.selects(&model.cluster[node]);
            let has_a_pod = || model.cluster.pods_on(node).iter().any(|&pod| model.cluster.workload_of(pod) == id);
            nodes.contains(node) && (fixes.contains_key(&id) || !was_selected()) && !has_a_pod()
        };
        for node in wanted_nodes(world, &template).iter().filter(is_new) {
            let template = Arc::new(Template { only_node: Some(node), ..template.clone() });
            waiting.push(Waiting { template, replaces: None, turns_ready: true });
        }
    }
    waiting
}

impl<'m> Isolated<'m> {
    /// The world as another order of arrival leaves it.
    pub fn in_another_order(&self, trial: usize) -> World<'m> {
        let mut world = self.drained.clone();
        trials::attempt(&mut world, &self.queue, trial);
        world
    }

    /// They will want the same room one day. One that finds none stays, and its own rollout then shows that.
    pub fn restart_lingering_pods(&self, world: &mut World, seed: u64) {
        let (mut pods, mut rng) = (self.lingering.clone(), fastrand::Rng::with_seed(seed));
        rng.shuffle(&mut pods);
        for (pod, template) in pods {
            if world.state(pod.into()) != State::Gone {
                drift::restart(world, pod.into(), &template, false, &mut rng);
            }
        }
    }

    /// The lowest count of ready pods in any order.
    pub fn ready_pods(&self, workload: WorkloadId) -> usize {
        self.fates.get(&workload).map_or(self.world.ready_pods(workload), |fate| fate.ready)
    }

    /// The count of ready pods if none that left came back.
    pub fn ready_pods_without_replacements(&self, workload: WorkloadId) -> usize {
        self.drained.ready_pods(workload).min(self.ready_pods(workload))
    }
}
