//! What was given to us, and is not in the cluster that we read.

use crate::cluster::identity;
use crate::{Cluster, Kind, Record};

#[derive(Default)]
pub struct LeftOut {
    /// Files of folders and archives that hold no Kubernetes objects.
    pub files: Vec<String>,
    /// Logs and a host's own manifests, which are not opened.
    pub unopened: Vec<String>,
    pub copies: Vec<Overruled>,
}

/// A copy of an object that differs from the copy that counts, and is not merely older.
pub struct Overruled {
    pub kind: Kind,
    /// `namespace/name`.
    pub path: String,
    pub file: String,
    /// Where the copy that counts is.
    pub by_file: String,
}

/// `files` has each file's records, from which `cluster` was made.
pub(super) fn overruled(files: &[(String, Vec<Record>)], cluster: &Cluster) -> Vec<Overruled> {
    let kept = cluster.records();
    if files.iter().map(|(_, records)| records.len()).sum::<usize>() == kept.len() {
        return Vec::new();
    }
    let (mut source_of_kept, mut dropped) = (vec![""; kept.len()], Vec::new());
    for (file, records) in files {
        for record in records {
            let Ok(index) = kept.binary_search_by(|other| identity(other).cmp(&identity(record))) else { continue };
            let (version, newest) = (&record.metadata().resource_version, &kept[index].metadata().resource_version);
            if *record == kept[index] {
                source_of_kept[index] = file;
            } else if version.is_empty() || version == newest {
                dropped.push((file, index));
            }
        }
    }
    let describe = |(file, index): (&String, usize)| Overruled {
        kind: kept[index].kind(),
        path: kept[index].metadata().path(),
        file: file.clone(),
        by_file: source_of_kept[index].to_owned(),
    };
    dropped.into_iter().map(describe).collect()
}
