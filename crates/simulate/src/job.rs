//! The Job controller.

use cluster::{Controller, FailureRule};

/// How a container ends on SIGTERM, unless it handles the signal.
const EVICTED_EXIT_CODE: i32 = 143;
const DEFAULT_BACKOFF_LIMIT: u32 = 6;

/// How many pods of one run may have to work together. With more completions than that, they take turns by design.
pub fn pods_of_a_run(controller: &Controller) -> usize {
    let spec = controller.run_spec();
    let parallelism = spec.parallelism.unwrap_or(1);
    Some(spec.completions.unwrap_or(parallelism)).filter(|&pods| pods <= parallelism).unwrap_or(1).max(1) as usize
}

/// Whether the Job fails once a taint has evicted this many of its pods.
pub fn fails_by_eviction(job: &Controller, evicted: usize) -> bool {
    let mut rules = job.spec.pod_failure_policy.iter().flat_map(|policy| &policy.rules);
    match rules.find(|rule| matches_an_evicted_pod(rule)).map(|rule| rule.action.as_str()) {
        Some("Ignore") => false,
        Some("FailJob" | "FailIndex") => true,
        _ => {
            let per_index = job.spec.backoff_limit_per_index;
            let limit = job.spec.backoff_limit.unwrap_or(per_index.map_or(DEFAULT_BACKOFF_LIMIT, |_| u32::MAX));
            per_index == Some(0) || job.status.failed as usize + evicted > limit as usize
        }
    }
}

fn matches_an_evicted_pod(rule: &FailureRule) -> bool {
    match &rule.on_exit_codes {
        Some(codes) => codes.values.contains(&EVICTED_EXIT_CODE) == (codes.operator == "In"),
        None => rule.on_pod_conditions.iter().any(|it| it.r#type == "DisruptionTarget" && it.status != "False"),
    }
}
