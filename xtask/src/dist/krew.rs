//! The krew manifest: `krew.yaml`, and a platform with its checksum for each archive.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::{Platform, VERSION, sha256};

pub fn manifest(folder: &Path, url: Option<&str>, homepage: Option<&str>) -> Result<String> {
    let mut platforms = String::new();
    for platform in Platform::all().filter(|platform| folder.join(platform.archive_name()).exists()) {
        let (Platform { os, arch }, name) = (platform, platform.archive_name());
        let archive = fs::read(folder.join(&name)).with_context(|| format!("cannot read {name}"))?;
        // A JSON string is YAML too, whatever it holds.
        let uri = json!(url.map_or(name.clone(), |url| format!("{}/{name}", url.trim_end_matches('/'))));
        let lines = [
            format!("    - selector: {{matchLabels: {{os: {os}, arch: {arch}}}}}"),
            format!("      uri: {uri}"),
            format!("      sha256: {}", json!(sha256(&archive))),
            format!("      bin: quarterdeck{}", if os == "windows" { ".exe" } else { "" }),
        ];
        platforms.extend(lines.map(|line| line + "\n"));
    }
    ensure!(!platforms.is_empty(), "{} holds no archive of version {VERSION}", folder.display());
    let homepage = homepage.map(|url| format!("  homepage: {}\n", json!(url))).unwrap_or_default();
    Ok(format!("{}{homepage}  version: v{VERSION}\n  platforms:\n{platforms}", include_str!("krew.yaml")))
}
