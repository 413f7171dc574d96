//! A `NoSchedule` taint does its harm later: at the next rollout, or the next run.

use cluster::{SpreadConstraint, WorkloadType};
use simulate::eviction::withstands;
use simulate::rollout::{self, Options};
use simulate::{Template, TemplateFix, World, filters};

use super::{Case, Judge, Judgement};
use crate::explain;
use crate::plan::{Outcome, When};

impl Judge<'_, '_> {
    pub(super) fn judge_next_rollout(&mut self, case: &Case, judgement: &mut Judgement) {
        let (workload, model) = (&self.stage.survey.cluster[case.id], self.isolated.world.model);
        let (when, occasion) = match workload.r#type {
            _ if !self.taint.is_hard() && std::ptr::eq(model, self.today.model) => return,
            WorkloadType::DaemonSet if workload.controller.as_deref().is_some_and(rollout::surges) => {
                (When::NextRollout, "its next update would stall on a surge pod")
            }
            WorkloadType::DaemonSet => return self.judge_restarts(case, &case.present, judgement),
            WorkloadType::Static | WorkloadType::Bare => return,
            WorkloadType::Job | WorkloadType::CronJob => (When::NextRun, "its next run would never start"),
            WorkloadType::Deployment if workload.controller.is_some() => {
                (When::NextRollout, "its next rollout would stall")
            }
            _ => (When::NextRestart, "a restarted pod would not come back"),
        };
        let Some(template) = Template::next(model, case.id, case.fix) else { return };
        let doubts = filters::doubts(&self.isolated.world, &template);
        if let Some(doubt) = doubts.first().filter(|_| self.may_need_the_control_plane(case, &template)) {
            return judgement.find(Outcome::Unknown, when, explain::doubt(doubt));
        }
        let is_changed = case.fix.is_some() || !judgement.leaving_later.is_empty();
        let is_contested = !self.later.is_empty() && rollout::has_rivals(&self.today);
        let is_plain =
            !is_changed && !is_contested && workload.r#type != WorkloadType::DaemonSet && is_plain(&template);
        if doubts.iter().any(filters::Doubt::voids_refusals)
            || (is_plain && self.after.iter().chain(&self.later).all(|it| it.has_room_for(&template)))
        {
            return;
        }

        let (mut after, mut later) = (std::mem::take(&mut self.after), std::mem::take(&mut self.later));
        let [stalls, later_stalls] = [&mut after, &mut later].map(|worlds| self.stalls(worlds, case));
        (self.after, self.later) = (after, later);
        let first_stall = stalls.first().cloned().or_else(|| self.stall_of_the_fix(case));
        let Some(cause) = first_stall.as_ref().or(later_stalls.first()) else {
            return self.judge_victims(case, &template, when, judgement);
        };

        let plays = self.after.len();
        let stalls_today = (0..plays as u64).filter(|&seed| {
            self.today.and_back(|world| {
                rollout::play(world, case.id, Options { fix: None, may_preempt: true, seed }).stuck.is_some()
            })
        });
        let stalls_today = stalls_today.count();
        // Two samples of the same chance differ a little.
        let is_no_likelier = stalls_today > 0 && stalls.len() < plays && stalls.len() <= stalls_today + plays / 4;
        if case.fix.is_none() && (stalls_today == plays || is_no_likelier) {
            let fault = format!("already today, {occasion}: {cause}");
            judgement.reasons.extend((!judgement.reasons.contains(&fault)).then_some(fault));
            self.judge_restarts(case, &workload.pods, judgement);
        } else if stalls.len() == plays || (case.fix.is_some() && first_stall.is_some()) {
            judgement.find(Outcome::Breaks, when, format!("{occasion}: {cause}"));
        } else {
            let condition =
                if stalls.is_empty() { "once other pods have moved" } else { "in some orders of scheduling" };
            judgement.find(Outcome::Unknown, when, format!("at risk: {condition}, {occasion} ({cause})"));
        }
    }

    /// A rollout or run may finish only by pushing out a pod that then has nowhere to go.
    fn judge_victims(&mut self, case: &Case, template: &Template, when: When, judgement: &mut Judgement) {
        let victim = |(world, seed): (&mut World, u64)| {
            world.and_back(|world| {
                rollout::play(world, case.id, Options { fix: case.fix, may_preempt: true, seed }).strands
            })
        };
        let may_preempt = self.today.model.has_pods_below(template.priority());
        let stranded = self.after.iter_mut().zip(0..).filter(|_| may_preempt).find_map(victim);
        if let Some(id) = stranded.filter(|_| victim((&mut self.today, 0)).is_none()) {
            let name = self.stage.survey.cluster[id].path();
            judgement.find(
                Outcome::Unknown,
                when,
                format!("at risk: its next pod would preempt {name}, which would not come back"),
            );
        }
    }

    /// The cause in each of these worlds in which the rollout stalls.
    fn stalls(&self, worlds: &mut [World], case: &Case) -> Vec<String> {
        worlds.iter_mut().zip(0..).filter_map(|(world, seed)| self.stall(world, case, case.fix, seed)).collect()
    }

    /// With no pod running elsewhere, nothing shows that it can do without those nodes.
    fn may_need_the_control_plane(&self, case: &Case, template: &Template) -> bool {
        let (cluster, nodes) = (self.stage.survey.cluster, &self.stage.nodes);
        let mut reachable = self.today.model.nodes_selected_by(&template.spec);
        reachable.remove_all(&self.today.nodes_closed_to(&template.spec));
        let is_elsewhere = |&pod: &cluster::PodId| cluster.node_of(pod).is_some_and(|node| !nodes.contains(node));
        !withstands(&template.spec, self.taint)
            && reachable.overlaps(nodes)
            && !cluster[case.id].pods.iter().any(is_elsewhere)
    }

    /// Why the rollout stalls in this world, if it does.
    fn stall(&self, world: &mut World, case: &Case, fix: Option<&TemplateFix>, seed: u64) -> Option<String> {
        world.and_back(|world| {
            let stuck = rollout::play(world, case.id, Options { fix, may_preempt: true, seed }).stuck?;
            let cause = self.why_no_node(world, &stuck);
            Some(if cause.is_empty() { "it waits for a pod on a node that is not ready".to_owned() } else { cause })
        })
    }

    /// A fix rolls the workload while the control plane is still full, so it must finish then too.
    fn stall_of_the_fix(&self, case: &Case) -> Option<String> {
        let fix = case.fix?;
        let mut world = self.stage.labelled.clone();
        world.taint(&self.stage.nodes, self.taint);
        self.stall(&mut world, case, Some(fix), 0)
    }
}

/// Whether room for one new pod is enough for a whole rollout, as each old pod then makes room for the next new one.
fn is_plain(template: &Template) -> bool {
    let spec = &template.spec;
    !spec.topology_spread_constraints.iter().any(SpreadConstraint::is_hard)
        && spec.required_affinity().is_empty()
        && spec.required_anti_affinity().iter().all(|term| term.match_label_keys.is_empty())
        && spec.claim_names().next().is_none()
}
