//! HorizontalPodAutoscalers, whose workloads may need far more room than they take today.

use cluster::{Cluster, Controller, Kind, WorkloadId};
use rustc_hash::FxHashMap;
use simulate::{Action, Interleaving, World, run};

use crate::warning::{Warning, WarningCode};
use crate::{Survey, change};

/// Each workload that an autoscaler may scale up, with its maximum. One at zero has its autoscaler switched off.
fn targets(cluster: &Cluster) -> Vec<(WorkloadId, &Controller, u32)> {
    let targets = cluster.autoscalers.iter().map(|it| {
        let target = &it.spec.scale_target_ref;
        ((&it.metadata.namespace, target.kind.as_str(), &target.name), it.spec.max_replicas)
    });
    let maximums: FxHashMap<_, _> = targets.collect();
    let target = |id: WorkloadId| {
        let own = cluster[id]
            .controller
            .as_deref()
            .filter(|own| !matches!(own.kind, Kind::DaemonSet | Kind::Job | Kind::CronJob))?;
        let maximum = *maximums.get(&(&own.metadata.namespace, own.kind.name(), &own.metadata.name))?;
        (1..maximum).contains(&own.replicas()).then_some((id, own, maximum))
    };
    if maximums.is_empty() { Vec::new() } else { cluster.workload_ids().filter_map(target).collect() }
}

/// The cluster with every maximum reached, and the pods that find no node Pending. `None` where that is as it is.
pub(crate) fn at_their_maximums(survey: &Survey) -> Option<Cluster> {
    let scaled = |(id, own, maximum): (WorkloadId, &Controller, u32)| {
        let mut controller = own.clone();
        controller.spec.replicas = Some(maximum);
        // In order, the pods behind the first Pending one would not exist, and so not count.
        controller.spec.pod_management_policy = "Parallel".into();
        (id, controller)
    };
    let controllers: Vec<_> = targets(survey.cluster).into_iter().map(scaled).collect();
    (!controllers.is_empty()).then(|| change::rescaled(survey, controllers))
}

/// Each autoscaler whose maximum fits today, and not in `after`, while the other workloads stay as they are.
pub(crate) fn ceilings(today: &World, after: &World) -> Vec<Warning> {
    let targets = targets(today.model.cluster);
    if targets.is_empty() {
        return Vec::new();
    }
    let (mut today, mut after) = (today.clone(), after.clone());
    let reached = |world: &mut World, id, maximum: u32| {
        world.with_rollback(|world| {
            run(world, &[Action::Scale(id, maximum as usize), Action::Settle], &Interleaving::nth(0));
            world.running_pods_of(id).count() as u32
        })
    };
    let warning = |(id, _, maximum): (WorkloadId, &Controller, u32)| {
        let fitting = Some(reached(&mut after, id, maximum))
            .filter(|&pods| pods < maximum && reached(&mut today, id, maximum) >= maximum)?;
        let workload = &today.model.cluster[id];
        let message = format!(
            "the autoscaler of {} may go to {maximum} replicas, which fit today, but only {fitting} would fit afterwards. \
             quarterdeck capacity --max-replicas says how many workers that takes",
            workload.path()
        );
        Some(Warning { code: WarningCode::AutoscalerCeiling, objects: vec![workload.into()], message })
    };
    targets.into_iter().filter_map(warning).collect()
}
