use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::ReadError;

#[derive(Default)]
pub struct Listing {
    pub files: Vec<PathBuf>,
    /// Broken links, pipes, sockets and devices.
    pub others: Vec<PathBuf>,
}

/// Every file below `root`, in the order of their names. Links are followed, but no folder is entered twice.
pub fn list(root: &Path) -> Result<Listing, ReadError> {
    let (mut listing, mut entered) = (Listing::default(), HashSet::new());
    let mut waiting = vec![root.to_owned()];
    while let Some(path) = waiting.pop() {
        let failed = |error| ReadError::of_io(&path.to_string_lossy(), error);
        match fs::metadata(&path) {
            Ok(found) if found.is_file() => listing.files.push(path),
            Ok(found) if found.is_dir() => {
                if entered.insert(path.canonicalize().map_err(failed)?) {
                    waiting.extend(entries(&path).map_err(failed)?.into_iter().rev());
                }
            }
            Err(error) if !path.is_symlink() => return Err(failed(error)),
            _ => listing.others.push(path),
        }
    }
    Ok(listing)
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
