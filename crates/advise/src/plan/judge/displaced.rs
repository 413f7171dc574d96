//! Pods that leave the control plane, and those that they push out.

use cluster::{Effect, PodId, WorkloadType};
use itertools::Itertools;
use simulate::eviction::{seconds_tolerated, withstands};
use simulate::filters::{self, Doubt};
use simulate::{Fate, Stuck, Template, budget, job};

use super::single_pods::has_room_without;
use super::{Case, Judge, Judgement};
use crate::explain;
use crate::plan::{Outcome, When};
use crate::roles;
use crate::words::{count, some_of};

impl Judge<'_, '_> {
    pub(super) fn judge_departure(&self, case: &Case, judgement: &mut Judgement) {
        let (cluster, after) = (self.stage.survey.cluster, &self.isolated.world);
        let workload = &cluster[case.id];
        let replacement = |pod: PodId| Template::replacing(after.model, pod, case.fix);
        let leaves_later = |&pod: &PodId| {
            let next = replacement(pod);
            !case.leaving.contains(&pod) && !withstands(&next.spec, self.taint) && !next.skips_the_scheduler()
        };
        judgement.leaving_later = case.present.iter().copied().filter(leaves_later).collect();
        if !judgement.leaving_later.is_empty() {
            judgement.find(
                Outcome::Moves,
                When::NextRestart,
                "its pods tolerate the taint, but its template does not".into(),
            );
        }
        let pods = || case.leaving.iter().chain(&judgement.leaving_later).copied();
        let doubts: Vec<Doubt> = pods().flat_map(|pod| filters::doubts(after, &replacement(pod))).unique().collect();
        let mut unknowns: Vec<_> = doubts.iter().map(explain::doubt).collect();
        if workload.r#type == WorkloadType::Custom && !case.leaving.is_empty() {
            unknowns.push(format!("how the operator of kind {} replaces its pods is not modelled", workload.kind));
        }
        if !case.leaving.is_empty() {
            self.describe_the_move(case, judgement);
            self.judge_return(case, &replacement(case.leaving[0]), judgement);
        }
        for reason in unknowns {
            judgement.find(Outcome::Unknown, self.departure(When::NextRestart), reason);
            judgement.ready_after = self.isolated.ready_pods_without_replacements(case.id);
        }
    }

    fn describe_the_move(&self, case: &Case, judgement: &mut Judgement) {
        let (survey, cluster) = (self.stage.survey, self.stage.survey.cluster);
        let (workload, pod) = (&cluster[case.id], &cluster[case.leaving[0]]);
        let nodes = some_of(case.leaving.iter().map(|&pod| &cluster[pod].node_name).unique());
        let when = self.departure(When::NextRestart);
        if self.isolated.fates.get(&case.id).is_none_or(|fate| fate.stuck.is_empty()) {
            let verb = if case.leaving.len() == 1 { "leaves" } else { "leave" };
            judgement.find(Outcome::Moves, when, format!("{} {verb} {nodes}", count(case.leaving.len(), "pod")));
        }
        let owner = workload.owner_of(pod).filter(|owner| owner.kind == cluster::Kind::Job && when == When::Now);
        if owner.is_some_and(|owner| job::fails_by_eviction(owner, case.leaving.len())) {
            judgement.find(
                Outcome::Breaks,
                when,
                "the eviction fails the Job, by its backoffLimit or podFailurePolicy".into(),
            );
            judgement.ready_after = 0;
        }
        if self.taint.effect == Effect::NoExecute
            && self.isolated.ready_pods_without_replacements(case.id) == 0
            && pod.is_ready()
        {
            judgement.reasons.push("all its pods are deleted at once, so it is down until they are replaced".into());
        }
        if let Some(data) = roles::data_on_the_node(cluster, pod, survey.is_add_on(workload)) {
            judgement.reasons.push(format!("the data in {data} stays behind on {}", pod.node_name));
        }
        let mut budgets = budget::covering(cluster, case.leaving[0]).filter(|_| when != When::Now);
        if let Some(budget) = budgets.find(|budget| budget::disruptions_allowed(cluster, budget) == 0) {
            judgement.reasons.push(format!("disruption budget {} would refuse an eviction", budget.metadata.name));
        }
    }

    /// A toleration with a time limit lets a replacement back in, only to be evicted again.
    fn judge_return(&self, case: &Case, template: &Template, judgement: &mut Judgement) {
        let after = &self.isolated.world;
        let seconds = seconds_tolerated(&template.spec, [self.taint]).filter(|_| template.spec.tolerates(self.taint));
        let is_back = |pod| after.node_of(pod).is_some_and(|node| self.stage.nodes.contains(node));
        let Some(seconds) = seconds.filter(|_| after.pods_of(case.id).any(is_back)) else { return };
        let verdict = filters::judge(after, template);
        let has_a_way_out = self.stage.workers.iter().any(|node| verdict.fits(node) != Some(false));
        let (outcome, verb) = if has_a_way_out { (Outcome::Unknown, "may") } else { (Outcome::Breaks, "will") };
        let reason = format!(
            "it tolerates the taint for {seconds} s only, so its pods {verb} return and be deleted without end"
        );
        judgement.find(outcome, When::Now, reason);
    }

    /// Looks at how placing its pods ended.
    pub(super) fn judge_fate(&mut self, case: &Case, judgement: &mut Judgement) {
        let (cluster, isolated) = (self.stage.survey.cluster, self.isolated);
        let Some(fate) = isolated.fates.get(&case.id) else { return };
        let when = self.departure(When::NextRestart);
        let (known, new): (Vec<_>, Vec<_>) = fate.stuck.iter().partition(|stuck| self.is_stuck_already(case, stuck));
        if let Some(stuck) = known.first().filter(|_| judgement.outcome != Outcome::Unknown) {
            let cause = self.why_stuck(stuck);
            judgement.find(
                Outcome::Moves,
                when,
                format!("already today, a restarted pod would not come back: {cause}"),
            );
        }
        if let Some(stuck) = new.iter().min_by_key(|stuck| stuck.behind.is_some()) {
            let when = if stuck.replaces.is_none() { When::Now } else { when };
            let is_voided = filters::doubts(&isolated.world, &stuck.template).iter().any(Doubt::voids_refusals);
            let is_custom = cluster[case.id].r#type == WorkloadType::Custom;
            let is_operators_choice = is_custom && !self.is_pinned(&stuck.template);
            let pods = count(new.len(), "pod");
            if fate.stuck_at_best <= known.len() {
                let cause = Some(self.why_stuck(stuck))
                    .filter(|it| !it.is_empty())
                    .map(|it| format!(" ({it})"))
                    .unwrap_or_default();
                let reason = format!("at risk: in some orders of scheduling, no node is left for {pods}{cause}");
                judgement.find(Outcome::Unknown, when, reason);
            } else {
                let outcome = if is_voided || is_operators_choice { Outcome::Unknown } else { Outcome::Breaks };
                judgement.find(outcome, when, format!("no node for {pods}: {}", self.why_stuck(stuck)));
            }
        } else if fate.is_at_risk && fate.ready < self.today.ready_pods(case.id) {
            judgement.find(Outcome::Unknown, when, "at risk: how it ends depends on the order of scheduling".into());
        }
        self.judge_preemption(case, fate, judgement);
    }

    fn judge_preemption(&self, case: &Case, fate: &Fate, judgement: &mut Judgement) {
        let cluster = self.stage.survey.cluster;
        let Some(by) = fate.pushed_out_by else { return };
        let (outcome, end) = match cluster[case.id].r#type {
            WorkloadType::Bare if fate.is_at_risk => (Outcome::Unknown, ", and nothing would recreate it"),
            WorkloadType::Bare => (Outcome::Breaks, ", and nothing would recreate it"),
            WorkloadType::Custom => (Outcome::Unknown, ", and how its operator replaces pods is not modelled"),
            _ => (Outcome::Moves, ""),
        };
        let reason = format!("it can be preempted by {}, which has a higher priority{end}", cluster[by].path());
        judgement.find(outcome, self.departure(When::NextRestart), reason);
    }

    /// Whether the pod, restarted alone with no such taint anywhere, would not come back either. That is no excuse
    /// where the taint ends a pod that would have gone on running.
    fn is_stuck_already(&mut self, case: &Case, stuck: &Stuck) -> bool {
        let (cluster, nodes, taint) = (self.stage.survey.cluster, &self.stage.nodes, self.taint);
        let Some(pod) = stuck.replaces else { return false };
        let is_running = cluster.node_of(pod).is_some_and(|node| !self.today.down().contains(node));
        if is_running && (taint.effect == Effect::NoExecute || !case.leaving.contains(&pod)) {
            return false;
        }
        if stuck.behind.is_some_and(|earlier| !cluster[earlier].is_ready()) {
            return true;
        }
        self.today.and_back(|world| {
            world.lift(nodes, taint);
            !has_room_without(world, &[pod], &Template::replacing(world.model, pod, None))
        })
    }

    pub(super) fn is_pinned(&self, template: &Template) -> bool {
        let pins = filters::pinning_volumes(self.isolated.world.model, template);
        pins.iter().any(|(_, nodes)| nodes.is_subset_of(&self.stage.nodes))
    }

    fn why_stuck(&self, stuck: &Stuck) -> String {
        match stuck.behind {
            Some(earlier) => {
                format!("the StatefulSet first waits for {}", self.stage.survey.cluster[earlier].metadata.name)
            }
            None => self.stage.why_no_node(self.taint, &self.isolated.world, &stuck.template),
        }
    }
}
