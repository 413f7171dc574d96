//! How many more workers would give a node to the pods that an outage leaves Pending.

use super::{Outage, Request, outage};
use crate::workers::{Pending, for_pending_pods};
use crate::{Survey, plan};

/// Fills in [`Outage::more_workers`]. With `isolation`, `answer` is about the cluster as that plan leaves it.
pub fn advise_workers(survey: &Survey, request: &Request, isolation: Option<&plan::Request>, answer: &mut Outage) {
    let of = |subject: &Survey| Some(pending(&outage(subject, request, || ()).ok()?));
    let trial = |grown: &Survey| match isolation {
        Some(request) => of(&Survey::new(&plan::plan_with_result(grown, request).ok()?.1?, survey.policy)),
        None => of(grown),
    };
    answer.more_workers = for_pending_pods(survey, pending(answer), trial, &mut answer.assumptions);
}

fn pending(outage: &Outage) -> Pending {
    let impacts = outage.scenarios.iter().flat_map(|it| &it.workloads).filter(|it| it.unplaced.pods > 0);
    impacts.map(|it| (it.workload.clone(), it.unplaced)).collect()
}
