//! What `check` answers.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;

pub use crate::severity::Severity;
use crate::{ObjectRef, Survey};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// Worst first.
    pub findings: Vec<Finding>,
    /// The findings that the policy leaves out.
    pub ignored: Vec<IgnoredFinding>,
    /// What was checked and is in order.
    pub passed: Vec<Remark>,
    /// What the input does not show.
    pub unknown: Vec<Remark>,
    pub not_applicable: Vec<Remark>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub code: &'static str,
    pub severity: Severity,
    /// Every object concerned. The message names only the first few.
    pub objects: Vec<ObjectRef>,
    pub message: String,
    pub fix: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct IgnoredFinding {
    #[serde(flatten)]
    pub finding: Finding,
    pub reason: String,
}

/// What a rule has to say that is no finding.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Remark {
    pub code: &'static str,
    pub message: String,
}

impl Report {
    /// The severity of the worst finding that is not ignored.
    pub fn worst(&self) -> Option<Severity> {
        self.findings.iter().map(|finding| finding.severity).max()
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    /// The policy's `ignore` entries, and the objects in them, that left nothing out.
    pub fn unused_ignores(&self, survey: &Survey) -> Vec<String> {
        let mut unused = Vec::new();
        for entry in &survey.policy.ignored {
            let findings = self.ignored.iter().map(|it| &it.finding);
            let left_out: Vec<_> = findings.filter(|it| it.code == entry.code && entry.reaches(it.severity)).collect();
            let objects = || left_out.iter().flat_map(|it| &it.objects);
            let idle = entry.objects.iter().filter(|name| !objects().any(|it| name.describes(survey.cluster, it)));
            let start = format!("the policy's ignore of {} matches nothing", entry.code);
            unused.extend(idle.map(|name| format!("{start} for {name}")));
            unused.extend((entry.objects.is_empty() && left_out.is_empty()).then_some(start));
        }
        unused
    }

    pub(super) fn merged(parts: Vec<Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.findings.extend(part.findings);
            all.ignored.extend(part.ignored);
            all.passed.extend(part.passed);
            all.unknown.extend(part.unknown);
            all.not_applicable.extend(part.not_applicable);
        }
        all.findings.sort_by_key(|finding| Reverse(finding.severity));
        all
    }
}
