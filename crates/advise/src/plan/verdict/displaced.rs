//! Pods that leave the control plane, and those that they push out.

use cluster::{Effect, PodId};
use itertools::Itertools;
use simulate::controllers::operators::recreation;
use simulate::filters::{self, Doubt};
use simulate::scenario::restart_alone;
use simulate::{Cause, PodToSchedule, Stuck, WorkloadEffect, seconds_tolerated, withstands};

use super::{Case, Judge, Verdict};
use crate::plan::{Outcome, When};
use crate::words::{count, some_of};
use crate::{causes, operators, roles};

impl Judge<'_, '_> {
    pub(super) fn judge_departure(&self, case: &Case, verdict: &mut Verdict) {
        let after = &self.isolated.world;
        let replacement = |pod: PodId| PodToSchedule::replacing(after.model, pod, case.fix);
        let leaves_later = |&pod: &PodId| {
            let next = replacement(pod);
            !case.leaving.contains(&pod) && !withstands(&next.spec, self.taint) && !next.skips_the_scheduler()
        };
        verdict.leaving_later = case.present.iter().copied().filter(leaves_later).collect();
        if !verdict.leaving_later.is_empty() {
            verdict.find(
                Outcome::Moves,
                When::NextRestart,
                "its pods tolerate the taint, but its template does not".into(),
            );
        }
        let pods = || case.leaving.iter().chain(&verdict.leaving_later).copied();
        let doubts = pods().flat_map(|pod| filters::doubts(after, &replacement(pod))).unique();
        let mut unknowns: Vec<_> = doubts.map(Cause::Unmodelled).collect();
        if !case.leaving.is_empty() {
            unknowns.extend(recreation(after.model, case.id).and_then(Result::err));
            let causes = self.isolated.effects.workloads.get(&case.id).into_iter().flat_map(|effect| &effect.causes);
            unknowns.extend(causes.filter(|cause| matches!(cause, Cause::VolumeShared(_))).cloned());
            self.describe_the_move(case, verdict);
            self.judge_return(case, &replacement(case.leaving[0]), verdict);
        }
        for cause in unknowns {
            verdict.needs_a_toleration = true;
            verdict.find_with_gist(
                Outcome::Unknown,
                self.departure(When::NextRestart),
                causes::word(after, case.id, &cause),
                causes::gist(&cause),
            );
            verdict.ready_after = self.isolated.ready_pods_without_replacements(case.id);
        }
    }

    fn describe_the_move(&self, case: &Case, verdict: &mut Verdict) {
        let (survey, cluster) = (self.context.survey, self.context.survey.cluster);
        let (workload, pod) = (&cluster[case.id], &cluster[case.leaving[0]]);
        let nodes = some_of(case.leaving.iter().map(|&pod| &cluster[pod].node_name).unique());
        let when = self.departure(When::NextRestart);
        if self.isolated.effects.workloads.get(&case.id).is_none_or(|effect| effect.stuck.is_empty()) {
            let verb = if case.leaving.len() == 1 { "leaves" } else { "leave" };
            verdict.find(Outcome::Moves, when, format!("{} {verb} {nodes}", count(case.leaving.len(), "pod")));
        }
        if self.taint.effect == Effect::NoExecute
            && self.isolated.ready_pods_without_replacements(case.id) == 0
            && pod.is_ready()
        {
            verdict.reasons.push("all its pods are deleted at once, so it is down until they are replaced".into());
        }
        if let Some(data) = roles::data_on_the_node(cluster, pod, survey.is_add_on(workload)) {
            verdict.reasons.push(format!("the data in {data} stays behind on {}", pod.node_name));
        }
        if when != When::Now
            && let Err(refusal) = self.today.may_evict(case.leaving[0].into())
        {
            verdict.reasons.push(causes::eviction_refusal(&refusal));
        }
    }

    /// A toleration with a time limit lets a replacement back in, only to be evicted again.
    fn judge_return(&self, case: &Case, template: &PodToSchedule, verdict: &mut Verdict) {
        let after = &self.isolated.world;
        let seconds = seconds_tolerated(&template.spec, [self.taint]).filter(|_| template.spec.tolerates(self.taint));
        let is_back = |pod| after.node_of(pod).is_some_and(|node| self.context.nodes.contains(node));
        let Some(seconds) = seconds.filter(|_| after.pods_of(case.id).any(is_back)) else { return };
        let filters = filters::judge(after, template);
        let has_a_way_out = self.context.workers.iter().any(|node| filters.fits(node) != Some(false));
        let (outcome, verb) = if has_a_way_out { (Outcome::Unknown, "may") } else { (Outcome::Breaks, "will") };
        let reason = format!(
            "it tolerates the taint for {seconds} s only, so its pods {verb} return and be deleted without end"
        );
        verdict.needs_a_toleration = true;
        verdict.find(outcome, When::Now, reason);
    }

    /// Looks at how placing its pods ended.
    pub(super) fn judge_effect(&mut self, case: &Case, verdict: &mut Verdict) {
        let Some(effect) = self.isolated.effects.workloads.get(&case.id) else { return };
        let (after, when) = (&self.isolated.world, self.departure(When::NextRestart));
        if let Some(stall) = &effect.stall {
            let cause = self.why_stuck(stall);
            return match effect.stalls_in_every_order && stall.cause.is_certain() {
                true => {
                    verdict.find(Outcome::Breaks, When::Now, format!("the rollout of its fix would stall: {cause}"))
                }
                false => verdict.find(
                    Outcome::Unknown,
                    When::Now,
                    format!("at risk: the rollout of its fix may stall ({cause})"),
                ),
            };
        }
        if effect.causes.contains(&Cause::JobFails) {
            let is_certain = effect.preempted_by.is_none() || !effect.depends_on_order;
            let outcome = if is_certain { Outcome::Breaks } else { Outcome::Unknown };
            verdict.find(outcome, when, causes::word(after, case.id, &Cause::JobFails));
            verdict.ready_after = 0;
        }
        let (known, new): (Vec<_>, Vec<_>) = effect.stuck.iter().partition(|stuck| self.is_stuck_already(stuck));
        if let Some(stuck) = known.first().filter(|_| verdict.outcome != Outcome::Unknown) {
            let reason = format!("already today, a restarted pod would not come back: {}", self.why_stuck(stuck));
            verdict.has_a_fault_today = true;
            verdict.find(Outcome::Moves, when, reason);
        }
        if let Some(stuck) = new.iter().min_by_key(|stuck| stuck.is_secondary()) {
            self.judge_stuck_pods(stuck, new.len(), effect.stuck_at_best > known.len(), verdict);
        } else if effect.causes.contains(&Cause::SearchCutShort) {
            verdict.find(
                Outcome::Unknown,
                when,
                format!("at risk: {}", causes::word(after, case.id, &Cause::SearchCutShort)),
            );
        } else if effect.depends_on_order && effect.ready < self.today.ready_pods(case.id) {
            verdict.find(Outcome::Unknown, when, causes::DEPENDS_ON_ORDER.into());
        }
        self.judge_preemption(case, effect, verdict);
    }

    fn judge_stuck_pods(&self, stuck: &Stuck, pods: usize, in_every_order: bool, verdict: &mut Verdict) {
        let (after, cause) = (&self.isolated.world, self.why_stuck(stuck));
        let when = if stuck.replaces.is_none() { When::Now } else { self.departure(When::NextRestart) };
        let pods = causes::stuck_pods(stuck, pods);
        if !in_every_order {
            return verdict.find_with_gist(
                Outcome::Unknown,
                when,
                format!("at risk: in some orders of scheduling, {pods} ({cause})"),
                causes::gist(&stuck.cause),
            );
        }
        let is_custom = operators::is_unknown(after.model, stuck.template.workload);
        let is_in_doubt = !stuck.cause.is_certain()
            || filters::doubts(after, &stuck.template).iter().any(Doubt::voids_refusals)
            || (is_custom && !self.is_pinned(&stuck.template));
        verdict.find_with_gist(
            if is_in_doubt { Outcome::Unknown } else { Outcome::Breaks },
            when,
            format!("{pods}: {cause}"),
            causes::gist(&stuck.cause),
        );
    }

    fn judge_preemption(&self, case: &Case, effect: &WorkloadEffect, verdict: &mut Verdict) {
        let cluster = self.context.survey.cluster;
        let Some(by) = effect.preempted_by else { return };
        let (outcome, end) = if operators::is_never_replaced(self.today.model, case.id) {
            let outcome = if effect.depends_on_order { Outcome::Unknown } else { Outcome::Breaks };
            (outcome, ", and nothing would recreate it")
        } else if operators::is_unknown(self.today.model, case.id) {
            (Outcome::Unknown, ", and how its operator replaces pods is not modelled")
        } else {
            (Outcome::Moves, "")
        };
        let reason = format!("it can be preempted by {}, which has a higher priority{end}", cluster[by].path());
        verdict.find(outcome, self.departure(When::NextRestart), reason);
    }

    /// Whether the pod, restarted alone with no such taint anywhere, would not come back either. That is no excuse
    /// where the plan ends a pod that would have gone on running, by `NoExecute` or by preemption.
    fn is_stuck_already(&mut self, stuck: &Stuck) -> bool {
        let (cluster, nodes, taint) = (self.context.survey.cluster, &self.context.nodes, self.taint);
        let Some((pod, node)) = stuck.replaces.and_then(|pod| Some((pod, cluster.node_of(pod)?))) else { return false };
        let is_forced_out = taint.effect == Effect::NoExecute || !nodes.contains(node);
        if is_forced_out && !self.today.down().contains(node) {
            return false;
        }
        self.today.with_rollback(|world| {
            world.untaint(nodes, taint);
            restart_alone(world, pod.into()).is_err()
        })
    }
}
