//! What a file's path says about its contents.

use crate::Kind;

/// Logs may quote objects, and a host's own manifests describe what may never have been applied.
pub fn is_no_dump(path: &str) -> bool {
    const HOST_FILES: [[&str; 2]; 3] =
        [["inspection-report", "args"], ["args", "cni-network"], ["host-collectors", "run-host"]];
    let parts: Vec<_> = parts(path).collect();
    let name = parts[parts.len() - 1];
    let ending = name.trim_end_matches(".gz").trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | '-'));
    ending.ends_with(".log") || name == "logs.txt" || parts.windows(2).any(|pair| HOST_FILES.iter().any(|f| f == pair))
}

pub fn is_json_or_yaml(path: &str) -> bool {
    [".json", ".yaml", ".yml"].iter().any(|ending| path.trim_end_matches(".gz").ends_with(ending))
}

/// Whether the name is that of a dump of one kind. macOS puts a `._` file of its own beside each in an archive.
pub fn promises_objects(path: &str) -> bool {
    is_json_or_yaml(path) && kind(path).is_some() && !base(path).starts_with("._")
}

/// The kind that a file such as `pods` or `pods.txt` is named after. Often it is a table, beside the real dump.
pub fn kind_of_text_file(path: &str) -> Option<Kind> {
    let stem = base(path).trim_end_matches(".gz").trim_end_matches(".txt").trim_end_matches(".out");
    spelled(stem).filter(|kind| !stem.eq_ignore_ascii_case(kind.name()))
}

pub fn base(path: &str) -> &str {
    parts(path).next_back().unwrap_or(path)
}

/// The kind of objects that do not name their own, as in `Pods.json`, `apps_v1_deployments.json` (Sonobuoy),
/// `pods/NAMESPACE.json` (Troubleshoot) and `pod/NAMESPACE/NAME.json` (Insights).
pub fn kind(path: &str) -> Option<Kind> {
    let mut parts = parts(path).rev();
    let name = parts.next()?.trim_end_matches(".gz");
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    if let [group, version, plural] = stem.split('_').collect::<Vec<_>>()[..]
        && version.starts_with('v')
    {
        let api_version = if group == "core" { version.to_owned() } else { format!("{group}/{version}") };
        return Kind::of(&api_version, spelled(plural)?.name());
    }
    let of_folder = parts.next().and_then(spelled);
    // A namespace may be called `jobs`, but not `Jobs`.
    let by_name = match stem.starts_with(char::is_uppercase) {
        true => spelled(stem),
        false => of_folder.or_else(|| spelled(stem)),
    };
    by_name.or_else(|| (parts.next()? == "pod").then_some(Kind::Pod))
}

fn parts(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split(['/', '\\'])
}

fn spelled(word: &str) -> Option<Kind> {
    match word.to_lowercase().replace(['-', '_'], "").as_str() {
        "pvs" => Some(Kind::PersistentVolume),
        "pvcs" => Some(Kind::PersistentVolumeClaim),
        word => Kind::built_in().find(|kind| word == kind.plural() || word.eq_ignore_ascii_case(kind.name())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_layouts_of_support_archives_give_the_kind() {
        for (path, expected) in [
            ("resources/ns/jobs/Pods.json", Some(Kind::Pod)),
            ("resources/ns/jobs/Events.json", None),
            ("resources/cluster/core_v1_nodes.json", Some(Kind::Node)),
            ("resources/cluster/metrics.k8s.io_v1beta1_nodes.json", None),
            ("resources/ns/a/apps_v1_deployments.json.gz", Some(Kind::Deployment)),
            ("cluster-resources/pods/jobs.json", Some(Kind::Pod)),
            ("cluster-resources/storage-classes.json", Some(Kind::StorageClass)),
            ("cluster-resources/pvcs/default.json", Some(Kind::PersistentVolumeClaim)),
            ("config/pod/shop/api-0.json", Some(Kind::Pod)),
            ("nodes", Some(Kind::Node)),
            ("dump.json", None),
        ] {
            assert_eq!(kind(path), expected, "{path}");
        }
    }

    #[test]
    fn logs_are_known_by_name() {
        for path in ["a/kubelet.log", "a/kubelet.log.2.gz", "a/logs.txt", "inspection-report/args/cni.yaml"] {
            assert!(is_no_dump(path), "{path}");
        }
        for path in ["pods/my.log.json", "pods/logs.json", "catalog"] {
            assert!(!is_no_dump(path), "{path}");
        }
    }
}
