//! The first screen of an answer: the verdict, the counts, each cause once, and one next step.
//!
//! `text/brief.rs` lays it out for a terminal, and `markdown.rs` for a pull request.

pub mod capacity;
pub mod check;
pub mod drain;
pub mod fit;
pub mod outage;
pub mod plan;

use advise::traffic::Loss;
use advise::words::some_of;
use advise::workers::MoreWorkers;
use advise::{ObjectRef, Warning, WarningCode};
use cluster::Cluster;
use itertools::Itertools;

use crate::account::Tone;
use crate::text;

/// Of a sweep's scenarios, and of causes that are not the worst.
pub const MOST_ROWS: usize = 16;

pub struct Brief {
    pub tone: Tone,
    /// A word or two, such as `NOT SAFE`.
    pub verdict: String,
    /// The rest of that sentence.
    pub subject: String,
    pub counts: String,
    /// With its header.
    pub table: Vec<Vec<String>>,
    /// Worst first.
    pub causes: Vec<Cause>,
    pub timeline: Vec<Vec<String>>,
    pub notes: Vec<String>,
    pub next: Option<Next>,
}

pub struct Cause {
    pub tone: Tone,
    pub tag: &'static str,
    pub title: String,
    /// Worst first.
    pub members: Vec<Member>,
    /// What holds for all of them.
    pub advice: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Member {
    pub name: String,
    /// What becomes of it, such as `down`.
    pub outcome: String,
    pub figure: String,
    pub advice: Vec<String>,
}

pub struct Next {
    pub words: String,
    pub command: Option<String>,
}

/// One workload that suffers, before it is put with the others of its cause.
struct Sufferer {
    tone: Tone,
    tag: &'static str,
    /// What it shares with others.
    gist: String,
    /// The same with its own names and figures, for when it is alone.
    reason: String,
    member: Member,
}

impl Brief {
    fn new(tone: Tone, verdict: &str, subject: impl Into<String>) -> Self {
        Self {
            tone,
            verdict: verdict.to_owned(),
            subject: subject.into(),
            counts: String::new(),
            table: Vec::new(),
            causes: Vec::new(),
            timeline: Vec::new(),
            notes: Vec::new(),
            next: None,
        }
    }

    fn add(&mut self, tone: Tone, tag: &'static str, title: impl Into<String>) -> &mut Cause {
        self.causes.push_mut(Cause { tone, tag, title: title.into(), members: Vec::new(), advice: Vec::new() })
    }

    /// Nothing where there are no members.
    fn add_members(&mut self, tone: Tone, tag: &'static str, title: impl Into<String>, members: Vec<Member>) {
        if !members.is_empty() {
            self.add(tone, tag, title).members = members;
        }
    }

    /// `sufferers` are worst first, and each cause takes the place and the tag of its worst.
    fn add_by_cause(&mut self, sufferers: impl IntoIterator<Item = Sufferer>) {
        let groups = sufferers.into_iter().enumerate().into_group_map_by(|(_, it)| it.gist.clone());
        for group in groups.into_values().sorted_by_key(|group| group[0].0) {
            let first = &group[0].1;
            let cause = self.add(first.tone, first.tag, if group.len() == 1 { &first.reason } else { &first.gist });
            cause.members = group.into_iter().map(|(_, it)| it.member).collect();
            let shared = cause.members.iter().map(|it| &it.advice).all_equal_value().ok().cloned();
            if let Some(shared) = shared.filter(|_| cause.members.len() > 1) {
                cause.advice = shared;
                cause.members.iter_mut().for_each(|it| it.advice.clear());
            }
        }
    }

    /// Only the addresses that people would miss.
    fn add_traffic<'l>(&mut self, losses: impl IntoIterator<Item = &'l Loss>, (tone, tag): (Tone, &'static str)) {
        for loss in losses.into_iter().filter(|it| it.is_public()) {
            self.add(tone, tag, format!("{} stops answering: {}", loss.object, text::traffic::where_and_why(loss)));
        }
    }

    fn add_warnings(&mut self, warnings: &[Warning]) {
        for warning in warnings.iter().take(MOST_ROWS) {
            let is_of_room = matches!(warning.code, WarningCode::NoSpareWorker | WarningCode::WorkersOverloaded);
            self.add(Tone::Warning, if is_of_room { "ROOM" } else { "WARNING" }, &warning.message);
        }
    }

    /// An all-clear says all that it rests on. Any other answer has worse to say.
    fn add_assumptions(&mut self, all: &[String], caveats: &[String]) {
        self.notes.extend_from_slice(if self.tone == Tone::Good { all } else { caveats });
    }

    /// The workers to add, and the command that shows the same answer with them.
    fn add_room(&mut self, advice: Option<&MoreWorkers>, verb: &str, flags: &[String]) {
        if let Some(advice) = advice {
            self.add(
                Tone::Warning,
                "ROOM",
                format!("add {}, for {}", advice.description, text::workers::cured(advice)),
            );
            self.next = Some(Next::run(text::workers::command(verb, flags.iter().chain(&advice.flags))));
        }
    }
}

impl Next {
    fn run(command: String) -> Self {
        Self { words: String::new(), command: Some(command) }
    }

    fn say(words: impl Into<String>) -> Self {
        Self { words: words.into(), command: None }
    }
}

impl Member {
    fn named(cluster: &Cluster, workload: &ObjectRef) -> Self {
        Self { name: workload.label(cluster), ..Self::default() }
    }
}

/// `2 workloads break, 1 moves`, without the counts of 0. Each verb is given for one, and for several.
fn counted(counts: &[(usize, &str, &str)]) -> Option<String> {
    let parts = counts.iter().filter(|it| it.0 > 0).enumerate().map(|(index, &(number, one, several))| {
        let subject = if index == 0 { advise::words::count(number, "workload") } else { number.to_string() };
        format!("{subject} {}", if number == 1 { one } else { several })
    });
    Some(parts.format(", ").to_string()).filter(|text| !text.is_empty())
}

/// Nothing where the count stays.
fn ready(before: usize, after: usize) -> String {
    if before == after { String::new() } else { format!("{before} -> {after} ready") }
}

/// A count in a table, where 0 should not catch the eye.
fn cell(number: usize) -> String {
    if number == 0 { "-".to_owned() } else { number.to_string() }
}

/// Each workload once, with the scenarios in which it suffers.
fn by_workload<'a>(cluster: &Cluster, cases: impl Iterator<Item = (&'a ObjectRef, String)>) -> Vec<Member> {
    let places = cases.into_group_map().into_iter().sorted();
    places
        .map(|(it, places)| Member { figure: format!("[{}]", some_of(places)), ..Member::named(cluster, it) })
        .collect()
}

fn to_do(actions: &[String]) -> Vec<String> {
    actions.iter().map(|action| format!("to do: {action}")).collect()
}
