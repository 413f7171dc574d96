//! How long tolerations keep a pod on a tainted node. Follows upstream's `pkg/controller/tainteviction/taint_eviction.go`.

use cluster::{Effect, PodSpec, Taint};

/// How long a pod stays on a node with these taints; `None` is for good.
///
/// For each `NoExecute` taint only the first toleration that matches counts, and the shortest time wins.
pub fn seconds_tolerated<'a>(spec: &PodSpec, taints: impl IntoIterator<Item = &'a Taint>) -> Option<u64> {
    let seconds = |taint: &Taint| match spec.tolerations.iter().find(|toleration| toleration.tolerates(taint)) {
        Some(toleration) => toleration.toleration_seconds.map(|seconds| seconds.max(0).unsigned_abs()),
        None => Some(0),
    };
    taints.into_iter().filter(|taint| taint.effect == Effect::NoExecute).filter_map(seconds).min()
}

/// Whether a pod could stay, and come back, on a node with this taint.
pub fn withstands(spec: &PodSpec, taint: &Taint) -> bool {
    match taint.effect {
        Effect::NoSchedule => spec.tolerates(taint),
        Effect::NoExecute => seconds_tolerated(spec, [taint]).is_none(),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use cluster::Toleration;

    use super::*;

    #[test]
    fn the_first_matching_toleration_decides() {
        let taint = Taint::new("a", "", Effect::NoExecute);
        let seconds = |list: &[Option<i64>]| {
            let tolerations =
                list.iter().map(|&toleration_seconds| Toleration { toleration_seconds, ..taint.toleration() });
            seconds_tolerated(&PodSpec { tolerations: tolerations.collect(), ..PodSpec::default() }, [&taint])
        };
        assert_eq!(seconds(&[Some(15), Some(3)]), Some(15));
        assert_eq!(seconds(&[Some(3), None]), Some(3));
        assert_eq!(seconds(&[None, Some(3)]), None);
        assert_eq!(seconds(&[Some(-1)]), Some(0));
        assert_eq!(seconds(&[]), Some(0));
    }
}
