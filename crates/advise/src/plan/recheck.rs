//! Asks the plan's questions again, about a workload that has just been read. Others write while `apply` runs.

use cluster::{Cluster, Coverage, Kind, NodeSet, PodId, Record, Taint, Text, WorkloadId};
use simulate::TemplateFix;

use super::disruption::max_unavailable;
use super::forecast::PlanContext;
use super::{Fix, FixType, Move, Step, fixes, moves};
use crate::{ObjectRef, Policy, Survey};

pub const DELETED: &str = "it has been deleted";

/// Each question takes `fresh`, a controller with its ReplicaSets and pods, and gives the reason not to take the step.
pub struct Recheck {
    /// Nodes, volumes and all else but workloads, as the plan saw them.
    surroundings: Vec<Record>,
    coverage: Coverage,
    policy: Policy,
    /// The nodes to be left. It makes no difference whether a taint or a cordon closes them.
    pub nodes: Vec<Text>,
}

impl Recheck {
    pub fn new(survey: &Survey, nodes: &[Text]) -> Self {
        let is_of_a_workload = |record: &Record| record.kind() == Kind::Pod || record.kind().is_controller();
        Self {
            surroundings: survey.cluster.records().iter().filter(|it| !is_of_a_workload(it)).cloned().collect(),
            coverage: survey.cluster.coverage.clone(),
            // One workload is too little to tell the distribution by.
            policy: Policy { distribution: Some(survey.distribution()), ..survey.policy.clone() },
            nodes: nodes.to_vec(),
        }
    }

    pub fn of_fix(&self, agreed: &Fix, taint: &Taint, fresh: &[Record]) -> Result<(), String> {
        let change = match agreed.r#type {
            FixType::HonorTaints => TemplateFix::HonorTaints,
            FixType::Tolerate => TemplateFix::Tolerate(taint.clone()),
        };
        self.ask(&self.cluster_with(fresh), &agreed.target, |context, id| {
            let fix =
                fixes::describe(context, id, &change).ok_or_else(|| fixes::hint(context, id).unwrap_or_default())?;
            fix.cost_beyond(agreed).map_or(Ok(()), |cost| Err(format!("the patch now {cost}")))
        })
    }

    /// `Ok(true)` where the move stops a pod before its replacement runs. [`Recheck::of_room`] must then agree too.
    pub fn of_move(&self, agreed: &Step, moving: &Move, fresh: &[Record]) -> Result<bool, String> {
        self.ask(&self.cluster_with(fresh), &moving.target, |context, id| {
            let (step, _) = choose_again(context, id, agreed, moving)?;
            let controller = context.survey.cluster[id].controller.as_deref();
            let only_surges = controller.is_some_and(|it| max_unavailable(it, it.replicas() as usize) == 0);
            Ok(matches!(step, Step::Evict(_)) || !only_surges)
        })
    }

    /// `cluster` is the whole cluster, with the nodes already closed.
    pub fn of_room(&self, agreed: &Step, moving: &Move, cluster: &Cluster) -> Result<(), String> {
        self.ask(cluster, &moving.target, |context, id| {
            let (step, pods) = choose_again(context, id, agreed, moving)?;
            moves::rehearse(&mut context.today.clone(), id, &step, &pods)
        })
    }

    fn cluster_with(&self, fresh: &[Record]) -> Cluster {
        Cluster::new([&self.surroundings, fresh].concat(), self.coverage.clone())
    }

    fn ask<T>(
        &self,
        cluster: &Cluster,
        target: &ObjectRef,
        question: impl FnOnce(&PlanContext, WorkloadId) -> Result<T, String>,
    ) -> Result<T, String> {
        let is_target = |&id: &WorkloadId| {
            cluster[id].controller.as_ref().is_some_and(|it| ObjectRef::new(it.kind, &it.metadata) == *target)
        };
        let id = cluster.workload_ids().find(is_target).ok_or(DELETED)?;
        let nodes: NodeSet = self.nodes.iter().filter_map(|name| cluster.node_named(name)).collect();
        question(&PlanContext::new(&Survey::new(cluster, &self.policy), nodes, None), id)
    }
}

/// The step that a plan would have now, and its pods, if it costs no more than the agreed one.
fn choose_again(
    context: &PlanContext,
    id: WorkloadId,
    agreed: &Step,
    moving: &Move,
) -> Result<(Step, Vec<PodId>), String> {
    let cluster = context.survey.cluster;
    let is_there =
        |&pod: &PodId| cluster[pod].is_active() && cluster.node_of(pod).is_some_and(|n| context.nodes.contains(n));
    let pods: Vec<_> = cluster[id].pods.iter().copied().filter(is_there).collect();
    if pods.is_empty() {
        return Err("its pods have already left".to_owned());
    }
    let step = moves::choose(context, id, &pods, moving.has_gap)?;
    match step.cost_beyond(agreed) {
        Some(cost) => Err(format!("its move now {cost}")),
        None => Ok((step, pods)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use sketch::{Sketch, WorkloadSketch, deployment, stateful_set};

    use super::*;
    use crate::plan::{Request, plan};

    const TAINT: &str = "a:NoSchedule";
    const BOTH: &[&str] = &["cp-1", "worker-1"];

    /// Plans for `planned`, and asks about the workload's step once the cluster is `now`.
    fn refusal(planned: WorkloadSketch, fixes: &[&str], now: Sketch) -> Option<String> {
        let fixes = fixes.iter().map(|name| name.parse::<crate::WorkloadName>().unwrap().into()).collect();
        let policy = Policy { taint: TAINT.parse().ok(), fixes, ..Policy::default() };
        let (before, now) = (with(planned).cluster(), now.cluster());
        let survey = Survey::new(&before, &policy);
        let plan = plan(&survey, &Request { move_pods: true, ..Request::default() }).unwrap();
        let recheck = Recheck::new(&survey, &plan.nodes);
        let step = plan.steps.iter().find(|step| !matches!(step, Step::Taint { .. })).unwrap();
        match step {
            Step::Patch { fix, .. } => recheck.of_fix(fix, &TAINT.parse().unwrap(), now.records()).err(),
            Step::Restart(moving) | Step::Evict(moving) => {
                recheck.of_move(step, moving, now.records()).and_then(|_| recheck.of_room(step, moving, &now)).err()
            }
            _ => unreachable!(),
        }
    }

    fn with(workload: WorkloadSketch) -> Sketch {
        Sketch::with_nodes(1, 1).with(workload)
    }

    fn tainted(workload: WorkloadSketch) -> Sketch {
        with(workload).tainted("cp-1", &[TAINT])
    }

    fn spec(spec: Value) -> Value {
        json!({"spec": spec})
    }

    #[track_caller]
    fn assert_says(refusal: Option<String>, words: &str) {
        assert!(refusal.as_ref().is_some_and(|it| it.contains(words)), "{refusal:?}");
    }

    #[test]
    fn a_restart_is_not_taken_once_it_costs_more() {
        let web =
            || deployment("a/web").on(BOTH).patch(spec(json!({"strategy": {"rollingUpdate": {"maxUnavailable": 1}}})));
        let after = |now| refusal(web(), &[], tainted(now));
        assert_eq!(after(web()), None);
        assert_says(after(web().on(&["cp-1"])), "its maxUnavailable covers every replica");
        assert_says(after(web().patch(spec(json!({"strategy": {"type": "Recreate"}})))), "its strategy is Recreate");
        assert_says(after(web().patch(spec(json!({"paused": true})))), "it is paused");
        assert_says(after(web().on(&["cp-1", "worker-1", ""])), "not all its pods are ready");
        assert_says(after(web().empty_dir("tmp")), "loses emptyDir tmp");
        assert_says(after(web().on(&["worker-1"])), "already left");
        assert_says(after(deployment("a/other").on(BOTH)), DELETED);
    }

    #[test]
    fn an_eviction_needs_a_set_at_rest_and_room_for_the_new_pod() {
        let db = || stateful_set("a/db").on(BOTH);
        let after = |now| refusal(db(), &[], now);
        assert_eq!(after(tainted(db())), None);
        assert_says(after(tainted(db().patch(spec(json!({"replicas": 1}))))), "being scaled down");
        assert_says(after(tainted(db().on(&["cp-1"]))), "it has one replica");
        assert_says(after(tainted(db()).tainted("worker-1", &["b:NoSchedule"])), moves::NO_ROOM);

        let revision = |name| json!({"metadata": {"labels": {"controller-revision-hash": name}}});
        let updating = tainted(db().patch(json!({"status": {"updateRevision": "new"}})).pods(revision("old")));
        assert_says(after(updating.clone()), "a newer template");
        assert_says(after(updating.patched("Pod", "db-0", revision("new"))), "in the middle of a rollout");
    }

    #[test]
    fn a_fix_is_not_made_once_it_costs_more() {
        let web = || deployment("a/web").on(&["cp-1", "cp-1"]).selects(cluster::keys::HOSTNAME, "cp-1");
        let after = |now| refusal(web(), &["a/web"], with(now));
        assert_eq!(after(web()), None);
        assert_says(after(web().patch(spec(json!({"strategy": {"type": "Recreate"}})))), "now falls to 0 ready");
        assert_says(after(web().patch(spec(json!({"paused": true})))), "it is paused");
    }
}
