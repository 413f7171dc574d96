//! Replays what real Kubernetes did. `cargo xtask differential` wrote each file in `regressions/`.

use std::path::{Path, PathBuf};

use xtask::differential::{Binary, Record, Tally, compare};

/// The plain files are mismatches that were found and fixed; the gzipped ones, whole generated clusters.
pub fn records(extension: &str) -> Vec<(PathBuf, Record)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/regressions");
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|own| own == extension));
    paths.sort();
    assert!(!paths.is_empty(), "no .{extension} file in {}", folder.display());
    paths.into_iter().map(|path| (path.clone(), Record::load(&path).unwrap())).collect()
}

fn replay(extension: &str) -> Tally {
    let product = Binary(env!("CARGO_BIN_EXE_quarterdeck").into());
    let (mut tally, mut complaints) = (Tally::default(), Vec::new());
    for (path, record) in records(extension) {
        let mismatches = compare(&record, &product, &mut tally).unwrap();
        complaints.extend(mismatches.iter().map(|mismatch| format!("{}: {mismatch}", path.display())));
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
    tally
}

#[test]
fn fixed_mismatches_stay_fixed() {
    replay("json");
}

#[test]
fn recorded_clusters_get_the_answers_that_kubernetes_gave() {
    let tally = replay("gz");
    assert_eq!(tally.weaknesses(), [""; 0], "{tally}");
    assert_eq!(tally.versions.len(), xtask::programs::VERSIONS.len());
    assert!(tally.verdicts() > 0 && tally.breaks > 0 && tally.safe_by_fixes > 0 && tally.evictions > 0, "{tally}");
}
