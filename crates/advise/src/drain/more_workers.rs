//! How many more workers would give a node to the pods that a drain leaves Pending.

use super::{Drain, Request, drain};
use crate::Survey;
use crate::workers::{Pending, for_pending_pods};

/// Fills in [`Drain::more_workers`].
pub fn advise_workers(survey: &Survey, request: &Request, answer: &mut Drain) {
    let trial = |grown: &Survey| Some(pending(&drain(grown, request, || ()).ok()?));
    answer.more_workers = for_pending_pods(survey, pending(answer), trial, &mut answer.assumptions);
}

fn pending(drain: &Drain) -> Pending {
    let impacts = drain.scenarios.iter().flat_map(|it| &it.workloads).filter(|it| it.unplaced.pods > 0);
    impacts.map(|it| (it.workload.clone(), it.unplaced)).collect()
}
