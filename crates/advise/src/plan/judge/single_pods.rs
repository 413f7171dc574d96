//! Pods that a whole rollout never gets to, because it stalls first, or because they do not run now.

use cluster::{PodId, WorkloadType};
use simulate::eviction::withstands;
use simulate::{State, Template, World};

use super::samples::Moment;
use super::{Case, Judge, Judgement};
use crate::plan::{Outcome, When};

/// Replicas differ only in where they are, so a few stand for all.
const PODS_TRIED: usize = 24;

impl Judge<'_, '_> {
    /// Each ordinal of a StatefulSet goes back to its own volumes, whatever state its pod is in today.
    pub(super) fn judge_ordinals(&mut self, case: &Case, judgement: &mut Judgement) {
        let (workload, model) = (&self.stage.survey.cluster[case.id], self.isolated.world.model);
        if workload.r#type != WorkloadType::StatefulSet {
            return;
        }
        for template in Template::of_each_ordinal(model, case.id, case.fix) {
            if !withstands(&template.spec, self.taint)
                && self.is_pinned(&template)
                && has_room_without(&mut self.today, &workload.pods, &template)
            {
                let cause = self.stage.why_no_node(self.taint, &self.isolated.world, &template);
                return judgement.find(
                    Outcome::Breaks,
                    When::NextRestart,
                    format!("no node for one of its pods: {cause}"),
                );
            }
        }
    }

    /// Finds a pod that could be restarted alone today, and not afterwards.
    pub(super) fn judge_restarts(&mut self, case: &Case, pods: &[PodId], judgement: &mut Judgement) {
        let restarts = |world: &mut World, pod: PodId| {
            has_room_without(world, &[pod], &Template::replacing(world.model, pod, case.fix))
        };
        // A DaemonSet makes no new pod for a node that it leaves.
        let is_daemon_set = self.stage.survey.cluster[case.id].r#type == WorkloadType::DaemonSet;
        let is_replaced = |pod: &PodId| {
            self.isolated.world.state((*pod).into()) == State::Ready
                && !(is_daemon_set && judgement.leaving_later.contains(pod))
        };
        for pod in pods.iter().copied().filter(is_replaced).take(PODS_TRIED) {
            let drained = self.samples.worlds(Moment::Drained);
            if drained.iter_mut().all(|world| !restarts(world, pod)) && restarts(&mut self.today, pod) {
                let cause = drained[0].and_back(|world| {
                    world.set_state(pod.into(), State::Gone);
                    self.stage.why_no_node(self.taint, world, &Template::replacing(world.model, pod, case.fix))
                });
                return judgement.find(
                    Outcome::Breaks,
                    When::NextRestart,
                    format!("a restarted pod would not come back: {cause}"),
                );
            }
        }
    }
}

/// Whether a new pod would have a node once the `gone` pods have been deleted.
pub(super) fn has_room_without(world: &mut World, gone: &[PodId], template: &Template) -> bool {
    world.and_back(|world| {
        gone.iter().for_each(|&pod| world.set_state(pod.into(), State::Gone));
        world.has_room_for(template)
    })
}
