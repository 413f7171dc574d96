//! Is the control plane isolated and highly available? Each finding has one file in `rules`.

mod context;
mod leftovers;
mod notes;
mod report;
mod rules;
mod stranded;
#[cfg(test)]
mod testing;
mod voting;

use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

pub use report::{Finding, IgnoredFinding, Remark, Report, Severity};
pub use rules::RULES;

use self::context::CheckContext;
use self::notes::Notes;
use crate::journal::{self, JournalError};
use crate::words::close_to;
use crate::{Policy, Survey};

/// One kind of finding.
#[derive(Serialize, JsonSchema)]
pub struct Rule {
    /// Policies and scripts hold it, so it never changes and is never reused.
    pub code: &'static str,
    /// The highest that its findings can have.
    pub severity: Severity,
    /// One sentence, without its full stop.
    pub title: &'static str,
    /// When it is reported, and why that matters.
    pub why: &'static str,
    pub remedy: &'static str,
    #[serde(skip)]
    run: fn(&CheckContext, &mut Notes),
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not the code of a finding: {advice}", advice = codes_like(.0))]
pub struct NoSuchCode(String);

fn codes_like(typed: &str) -> String {
    let codes = || RULES.iter().map(|rule| &rule.code);
    match close_to(typed, codes()).or_else(|| codes().filter(|code| code.contains(typed)).exactly_one().ok()) {
        Some(code) => format!("did you mean {code}?"),
        None => format!("write one of {}", codes().sorted().join(", ")),
    }
}

#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    #[error("the policy ignores a finding that does not exist")]
    Ignored(#[from] NoSuchCode),
    #[error(transparent)]
    Journal(#[from] JournalError),
}

impl Rule {
    pub fn named(code: &str) -> Result<&'static Self, NoSuchCode> {
        RULES.iter().find(|rule| rule.code == code).ok_or_else(|| NoSuchCode(code.to_owned()))
    }
}

/// Refuses a policy that ignores a code that does not exist: a misspelt one would silently ignore nothing.
pub fn validate(policy: &Policy) -> Result<(), NoSuchCode> {
    policy.ignored.iter().try_for_each(|ignored| Rule::named(&ignored.code).map(drop))
}

pub fn check(survey: &Survey) -> Result<Report, CheckError> {
    validate(survey.policy)?;
    let context = CheckContext::new(survey, journal::decided(survey.cluster)?.taint);
    let run = |rule: &'static Rule| {
        let mut notes = Notes::new(rule, survey);
        (rule.run)(&context, &mut notes);
        notes.finish()
    };
    Ok(Report::merged(RULES.par_iter().map(run).collect()))
}
