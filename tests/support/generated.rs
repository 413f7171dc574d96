//! Committed files that the code generates. The name of each one's test ends with `up_to_date`.

use std::path::Path;

pub const REGENERATE: &str = "UPDATE_DOCS=1 cargo test --workspace --test cli up_to_date";

#[track_caller]
pub fn assert_up_to_date(file: &str, contents: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, contents).unwrap();
    }
    assert!(std::fs::read_to_string(path).is_ok_and(|old| old == contents), "{file} is stale: run {REGENERATE}");
}
