//! Writes a policy as the file that [`Policy::parse`] reads.

use serde::Serialize;
use serde_json::{Value, json};

use crate::Policy;
use crate::policy::{Choice, Ignored};
use crate::policy_file::API_VERSION;

/// In the order in which people read them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct File<'p> {
    api_version: &'static str,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    taint: Option<String>,
    #[serde(flatten)]
    settings: serde_json::Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fix: Vec<Entry<'p>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    accept: Vec<Entry<'p>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skip: Vec<Entry<'p>>,
}

#[derive(Serialize)]
struct Entry<'p> {
    workload: String,
    reason: &'p str,
}

impl Policy {
    pub fn to_yaml(&self) -> Result<String, impl std::error::Error + Send + Sync + use<>> {
        let operators = self.operators.iter().zip(&self.operator_reasons).map(|(it, reason)| {
            let pods = if it.is_per_node { "perNode" } else { "recreated" };
            json!({"owner": format!("{}.{}", it.kind, it.group), "pods": pods, "reason": reason})
        });
        let settings = [
            ("controlPlaneSelector", self.control_plane_selector.as_ref().map(|it| json!(it.to_string()))),
            ("distribution", self.distribution.map(|it| json!(it))),
            ("labels", (!self.labels.is_empty()).then(|| json!(self.labels))),
            ("ignore", (!self.ignored.is_empty()).then(|| self.ignored.iter().map(ignore).collect())),
            ("operators", (!self.operators.is_empty()).then(|| operators.collect())),
        ];
        serde_saphyr::to_string(&File {
            api_version: API_VERSION,
            kind: "Policy",
            taint: self.taint.as_ref().map(ToString::to_string),
            settings: settings.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect(),
            fix: self.fixes.iter().map(entry).collect(),
            accept: self.accepts.iter().map(entry).collect(),
            skip: self.skips.iter().map(entry).collect(),
        })
    }
}

fn entry(choice: &Choice) -> Entry<'_> {
    let reason = choice.reason.as_deref().unwrap_or("Chosen on the command line. Say why here.");
    Entry { workload: choice.workload.to_string(), reason }
}

fn ignore(ignored: &Ignored) -> Value {
    let mut entry = json!({"code": ignored.code, "reason": ignored.reason});
    if !ignored.objects.is_empty() {
        entry["objects"] = json!(ignored.objects);
    }
    if let Some(severity) = ignored.severity {
        entry["severity"] = json!(severity);
    }
    entry
}
