//! A DaemonSet's pods do not move: it only has fewer nodes.

use cluster::{Effect, NodeSet, PodId, WorkloadId, WorkloadType};
use simulate::controllers::daemon_set;
use simulate::{PodToSchedule, seconds_tolerated, withstands};

use super::{Case, Judge, Verdict};
use crate::explain::near_miss;
use crate::plan::{Outcome, When};
use crate::roles;
use crate::words::some_of;

impl Judge<'_, '_> {
    pub(super) fn judge_daemon_set(&self, case: &Case, verdict: &mut Verdict) {
        let (cluster, after) = (self.context.survey.cluster, &self.isolated.world);
        let Some(template) = PodToSchedule::next(after.model, case.id, case.fix) else { return };
        let wanted = daemon_set::wanted_nodes(after, &template);
        let mut lost = daemon_set::wanted_nodes(&self.today, &template);
        case.present.iter().filter_map(|&pod| cluster.node_of(pod)).for_each(|node| lost.insert(node));
        lost.keep_only(&self.context.nodes);
        let still_wanted = lost.overlaps(&wanted);
        lost.remove_all(&wanted);

        if let Some(seconds) = seconds_tolerated(&template.spec, [self.taint]).filter(|_| still_wanted) {
            let reason = format!(
                "it tolerates the taint for {seconds} s only, so its pods are deleted and recreated without end"
            );
            verdict.needs_a_toleration = true;
            return verdict.find(Outcome::Breaks, When::Now, reason);
        }
        let is_the_cause =
            !withstands(&template.spec, self.taint) || lost.iter().any(|node| after.model.is_relabelled(node));
        if lost.is_empty() || !is_the_cause {
            return;
        }
        verdict.needs_a_toleration = true;
        let is_on_a_lost_node = |&pod: &PodId| cluster.node_of(pod).is_some_and(|node| lost.contains(node));
        verdict.leaving_later = case.present.iter().copied().filter(is_on_a_lost_node).collect();

        let (names, when) = (some_of(cluster.node_names(&lost)), self.departure(When::NextRollout));
        let when = if withstands(&template.spec, self.taint) { When::Now } else { when };
        let miss =
            near_miss::of_toleration(&template.spec, self.taint).map(|miss| format!("; {miss}")).unwrap_or_default();
        if wanted.is_empty() {
            verdict.find(Outcome::Breaks, when, format!("it leaves {names}, and no other node is left for it{miss}"));
        } else if let Some((agent, needy)) = self.pods_that_need_it(case, &lost) {
            verdict.find(
                Outcome::Breaks,
                when,
                format!("it leaves {names}, where it is the {agent} agent of {needy}{miss}"),
            );
        } else {
            verdict.find_with_gist(
                Outcome::Shrinks,
                when,
                format!("it leaves {names}, and will still look healthy{miss}"),
                Some("a DaemonSet leaves the control plane, and will still look healthy".to_owned()),
            );
        }
    }

    fn pods_that_need_it(&self, case: &Case, lost: &NodeSet) -> Option<(roles::Agent, String)> {
        let cluster = self.context.survey.cluster;
        let agent = roles::node_agent(cluster, &cluster[case.id])?;
        let stays = |&pod: &PodId| {
            let id = cluster.workload_of(pod);
            let is_left_alone = cluster[id].r#type == WorkloadType::Bare && self.taint.effect == Effect::NoSchedule;
            let leaves = self.isolated.leaving.get(&id).is_some_and(|pods| pods.contains(&pod));
            cluster[pod].is_active() && (is_left_alone || !leaves)
        };
        let staying = lost.iter().flat_map(|node| cluster.pods_on(node)).copied().filter(stays);
        let needy = staying.filter(|&pod| {
            cluster.workload_of(pod) != case.id && agent.is_needed_by(cluster, &cluster[case.id], &cluster[pod])
        });
        let will_run_there = |&id: &WorkloadId| {
            let (model, fixes) = (self.isolated.world.model, &self.isolated.fixes);
            let next_run = (cluster[id].r#type == WorkloadType::CronJob)
                .then(|| PodToSchedule::next(model, id, fixes.get(&id)))
                .flatten();
            next_run.is_some_and(|PodToSchedule { spec, .. }| {
                let nodes = model.nodes_selected_by(&spec);
                let is_held_there = !nodes.is_empty() && nodes.is_subset_of(lost) && withstands(&spec, self.taint);
                is_held_there && agent == roles::Agent::Network && !spec.host_network
            })
        };
        let later = cluster.workload_ids().filter(will_run_there).map(|id| cluster[id].path());
        let names: Vec<_> = needy.map(|pod| cluster[pod].metadata.path()).chain(later).collect();
        (!names.is_empty()).then(|| (agent, some_of(names)))
    }
}
