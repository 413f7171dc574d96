//! A `NoSchedule` taint does its harm later: at the next restart, rollout or run.

use cluster::{PodId, WorkloadId, WorkloadType};
use simulate::scenario::next_rollout::{Moment, NextRollout, RolloutSearch, Stall, has_a_rollout};
use simulate::scenario::starts_alone;
use simulate::{Cause, PodToSchedule, Slot, Stuck, withstands};

use super::{Case, Judge, Verdict};
use crate::plan::{Outcome, When};
use crate::{causes, explain};

impl Judge<'_, '_> {
    /// Each ordinal of a StatefulSet goes back to its own volumes, whatever state its pod is in today.
    pub(super) fn judge_ordinals(&mut self, case: &Case, verdict: &mut Verdict) {
        let after = &self.isolated.world;
        if after.model.cluster[case.id].r#type != WorkloadType::StatefulSet {
            return;
        }
        for template in PodToSchedule::of_each_ordinal(after.model, case.id, case.fix) {
            if !withstands(&template.spec, self.taint)
                && self.is_pinned(&template)
                && starts_alone(&mut self.today, &template).is_ok()
                && let Err(cause) = starts_alone(&mut after.clone(), &template)
            {
                let cause = self.why_stuck(&Stuck { template: template.into(), replaces: None, cause });
                verdict.needs_a_toleration = true;
                return verdict.find(
                    Outcome::Breaks,
                    When::NextRestart,
                    format!("no node for one of its pods: {cause}"),
                );
            }
        }
    }

    pub(super) fn judge_next_rollout(
        &self,
        case: &Case,
        next: Option<&NextRollout>,
        search: &mut RolloutSearch,
        verdict: &mut Verdict,
    ) {
        let workload = &self.context.survey.cluster[case.id];
        if workload.r#type == WorkloadType::DaemonSet && !has_a_rollout(&self.today, case.id) {
            return self.judge_restarts(case, &case.present, search, verdict);
        }
        let Some(next) = next else { return };
        let (when, stalls) = match workload.r#type {
            WorkloadType::DaemonSet => (When::NextRollout, "its next update would stall on a surge pod"),
            _ if next.is_whole_run => (When::NextRun, "its next run would not start all its pods"),
            WorkloadType::Job | WorkloadType::CronJob => (When::NextRun, "its next run would never start"),
            WorkloadType::Deployment if workload.controller.is_some() => {
                (When::NextRollout, "its next rollout would stall")
            }
            _ => (When::NextRestart, "a restarted pod would not come back"),
        };
        if let Some(doubt) = next.doubt.as_ref().filter(|_| self.may_need_the_control_plane(case)) {
            verdict.needs_a_toleration = true;
            return verdict.find(Outcome::Unknown, when, explain::doubt(doubt));
        }
        if let Some(Stall { moment, is_certain, pod }) = &next.stall {
            let waits_for_a_node = self.is_held_on_a_dead_node(pod);
            let (cause, is_certain) = (self.why_stuck(pod), *is_certain && pod.cause.is_certain() && !waits_for_a_node);
            let condition = match moment {
                _ if waits_for_a_node => "unless its node comes back, ",
                Moment::AtOnce => "while the other pods are still in place, ",
                Moment::Drained if is_certain => "",
                Moment::Drained => "in some orders of scheduling, ",
                Moment::Later => "once other pods have moved, ",
            };
            return match is_certain {
                true => verdict.find_with_gist(
                    Outcome::Breaks,
                    when,
                    format!("{condition}{stalls}: {cause}"),
                    causes::gist(&pod.cause),
                ),
                false => verdict.find_with_gist(
                    Outcome::Unknown,
                    when,
                    format!("at risk: {condition}{stalls} ({cause})"),
                    causes::gist(&pod.cause),
                ),
            };
        }
        if let Some(pod) = &next.stall_today {
            // A pod that has to leave has shown the same fault already.
            if !verdict.has_a_fault_today || when != When::NextRestart {
                verdict.reasons.push(format!("already today, {stalls}: {}", self.why_stuck(pod)));
            }
            self.judge_restarts(case, &workload.pods, search, verdict);
        }
        if let Some(&victim) =
            next.stranded.iter().find(|&&id| !verdict.outcome.blocks() && !self.is_lost_to_preemption(id))
        {
            let name = self.context.survey.cluster[victim].path();
            let reason = format!("at risk: its next pod would preempt {name}, which would not come back");
            verdict.find(Outcome::Unknown, when, reason);
        }
        if next.is_cut_short && next.stall_today.is_none() && !verdict.outcome.blocks() {
            let cause = causes::word(&self.isolated.world, case.id, &Cause::SearchCutShort);
            verdict.find(Outcome::Unknown, when, format!("at risk: {cause}"));
        }
    }

    /// A StatefulSet makes no successor until the old pod is gone, which most often means that its node is back.
    fn is_held_on_a_dead_node(&self, stuck: &Stuck) -> bool {
        let cluster = self.context.survey.cluster;
        let Slot::Like(pod) = stuck.template.slot else { return false };
        cluster[stuck.template.workload].r#type == WorkloadType::StatefulSet
            && cluster.node_of(pod).is_some_and(|node| !cluster[node].is_ready())
    }

    /// A rollout that stalls first never gets to some pods, which can still be restarted one by one.
    fn judge_restarts(&self, case: &Case, pods: &[PodId], search: &mut RolloutSearch, verdict: &mut Verdict) {
        // A DaemonSet makes no new pod for a node that it leaves.
        let is_daemon_set = self.context.survey.cluster[case.id].r#type == WorkloadType::DaemonSet;
        let replaced = pods.iter().copied().filter(|pod| !(is_daemon_set && verdict.leaving_later.contains(pod)));
        if let Some(stuck) = search.failing_restart(replaced) {
            let reason = format!("a restarted pod would not come back: {}", self.why_stuck(&stuck));
            verdict.find(Outcome::Breaks, When::NextRestart, reason);
        }
    }

    /// Such a workload blocks the plan by itself.
    fn is_lost_to_preemption(&self, id: WorkloadId) -> bool {
        let preempted = self.isolated.effects.workloads.get(&id).filter(|effect| effect.preempted_by.is_some());
        preempted.is_some_and(|effect| !effect.stuck.is_empty() || effect.causes.contains(&Cause::NoController))
    }

    /// With no pod running elsewhere, nothing shows that it can do without those nodes.
    fn may_need_the_control_plane(&self, case: &Case) -> bool {
        let (cluster, nodes) = (self.context.survey.cluster, &self.context.nodes);
        let Some(template) = PodToSchedule::next(self.isolated.world.model, case.id, case.fix) else { return false };
        let mut reachable = self.today.model.nodes_selected_by(&template.spec);
        reachable.remove_all(&self.today.nodes_closed_to(&template.spec));
        let is_elsewhere = |&pod: &PodId| cluster.node_of(pod).is_some_and(|node| !nodes.contains(node));
        !withstands(&template.spec, self.taint)
            && reachable.overlaps(nodes)
            && !cluster[case.id].pods.iter().any(is_elsewhere)
    }
}
