//! What `check` answers.

use std::cmp::Reverse;
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::ObjectRef;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

impl Report {
    /// The severity of the worst finding that is not ignored.
    pub fn worst(&self) -> Option<Severity> {
        self.findings.iter().map(|finding| finding.severity).max()
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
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

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}
