//! Collects what one rule finds, and sets aside what the policy ignores.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use cluster::Cluster;

use super::{Finding, IgnoredFinding, Remark, Report, Rule, Severity};
use crate::policy::Ignored;
use crate::words::some_of;
use crate::{ObjectRef, Survey};

/// One object that a finding concerns, with what the message needs to know about it.
pub(super) struct Case<T = String> {
    pub object: ObjectRef,
    pub detail: T,
}

/// The words of a finding.
pub(super) struct Words {
    pub message: String,
    pub fix: String,
}

pub(super) struct Notes<'a> {
    rule: &'static Rule,
    cluster: &'a Cluster,
    ignored: Vec<&'a Ignored>,
    report: Report,
}

impl<'a> Notes<'a> {
    pub fn new(rule: &'static Rule, survey: &'a Survey) -> Self {
        let ignored = survey.policy.ignored.iter().filter(|ignored| ignored.code == rule.code).collect();
        Self { rule, cluster: survey.cluster, ignored, report: Report::default() }
    }

    /// One finding for all of `cases`, or none if there are none. Those that the policy ignores are worded apart, so
    /// that no message names or counts an object that its finding does not list.
    pub fn group<T>(
        &mut self,
        severity: Severity,
        cases: impl IntoIterator<Item = Case<T>>,
        word: impl Fn(&[Case<T>]) -> Words,
    ) {
        let mut by_entry = BTreeMap::<_, Vec<_>>::new();
        for case in cases {
            let entry = self
                .ignored
                .iter()
                .position(|ignored| ignored.reaches(severity) && ignored.covers(self.cluster, &case.object));
            by_entry.entry(entry).or_default().push(case);
        }
        for (entry, cases) in by_entry {
            let words = word(&cases);
            self.add(severity, cases.into_iter().map(|case| case.object).collect(), words, entry);
        }
    }

    /// A finding about objects taken together, which is ignored only if all of them are.
    pub fn whole(&mut self, severity: Severity, objects: Vec<ObjectRef>, words: Words) {
        let covers = |ignored: &&Ignored| match objects.is_empty() {
            true => ignored.objects.is_empty(),
            false => objects.iter().all(|object| ignored.covers(self.cluster, object)),
        };
        let entry = self.ignored.iter().position(|ignored| ignored.reaches(severity) && covers(ignored));
        self.add(severity, objects, words, entry);
    }

    pub fn passed(&mut self, message: impl Into<String>) {
        self.report.passed.push(Remark { code: self.rule.code, message: message.into() });
    }

    pub fn unknown(&mut self, message: impl Into<String>) {
        self.report.unknown.push(Remark { code: self.rule.code, message: message.into() });
    }

    pub fn not_applicable(&mut self, message: impl Into<String>) {
        self.report.not_applicable.push(Remark { code: self.rule.code, message: message.into() });
    }

    pub fn finish(self) -> Report {
        self.report
    }

    fn add(&mut self, severity: Severity, objects: Vec<ObjectRef>, words: Words, entry: Option<usize>) {
        debug_assert!(severity <= self.rule.severity, "{} is documented as milder than it is", self.rule.code);
        let finding = Finding { code: self.rule.code, severity, objects, message: words.message, fix: words.fix };
        match entry.map(|entry| self.ignored[entry].reason.clone()) {
            Some(reason) => self.report.ignored.push(IgnoredFinding { finding, reason }),
            None => self.report.findings.push(finding),
        }
    }
}

impl Words {
    pub fn new(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { message: message.into(), fix: fix.into() }
    }
}

impl<T> Case<T> {
    pub fn new(object: impl Into<ObjectRef>, detail: T) -> Self {
        Self { object: object.into(), detail }
    }
}

/// `namespace/name (detail)`.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.detail.as_str() {
            "" => f.write_str(&self.object.path()),
            detail => write!(f, "{} ({detail})", self.object.path()),
        }
    }
}

/// The first few objects, without their details.
pub(super) fn names<'c, T: 'c>(cases: impl IntoIterator<Item = &'c Case<T>>) -> String {
    some_of(cases.into_iter().map(|case| case.object.path()))
}

/// The word that agrees with a count.
pub(super) fn agreeing(count: usize, one: &'static str, several: &'static str) -> &'static str {
    if count == 1 { one } else { several }
}

/// `port 80`, `ports 80, 443`.
pub(super) fn ports(numbers: impl IntoIterator<Item = i32>) -> String {
    let numbers: BTreeSet<_> = numbers.into_iter().collect();
    format!("{} {}", agreeing(numbers.len(), "port", "ports"), some_of(&numbers))
}
