//! The HTML report: one page with no script, which needs nothing beside it.
//!
//! `account` says what becomes of everything, and `templates/` lays that out. askama escapes every value.

mod in_markdown;
mod map;
mod matrix;

use advise::plan::Plan;
use advise::{ObjectRef, quorum, words};
use anyhow::Result;
use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

pub use self::in_markdown::markdown;
use self::map::{Map, Mark};
use self::matrix::Matrix;
use crate::account::outage::{End, Fate};
use crate::account::plan::{Change, Changes};
use crate::account::verdict::{self, Tile};
use crate::account::{self, Answers, Commands, Few, Piece, Tone, drain};
use crate::{invocation, text};

const MOST_ROWS: usize = 60;
const MOST_NAMES: usize = 500;
const MOST_DRAINS: usize = 20;

#[derive(Template)]
#[template(path = "page.html")]
struct Report<'a> {
    answers: &'a Answers<'a>,
    plan: &'a Plan,
    commands: &'a Commands,
    style: &'a str,
    /// The Content-Security-Policy allows this style sheet and nothing else.
    style_hash: String,
    gaps: Vec<String>,
    tiles: Vec<Tile>,
    maps: Vec<Map>,
    changes: Changes<'a>,
    matrices: Vec<Matrix<'a>>,
    drains: Few<drain::Case<'a>>,
    upgrade: Option<(Tone, String)>,
    voters_with_no_zone: Vec<&'a quorum::Member>,
}

pub fn render(answers: &Answers) -> Result<String> {
    // A browser hashes the text with its line ends made plain, whatever git checked out.
    let style = &include_str!("templates/style.css").replace('\r', "");
    let sweeps = answers.sweeps();
    let voters = answers.quorum.groups.iter().take(1).flat_map(|group| &group.members);
    let report = Report {
        answers,
        plan: &answers.plan,
        commands: &answers.commands,
        style,
        style_hash: BASE64_STANDARD.encode(Sha256::digest(style)),
        gaps: account::gaps_in_the_input(answers.today, |_| true),
        tiles: verdict::tiles(answers, &sweeps),
        maps: map::before_and_after(answers.today, answers.isolated, &answers.plan),
        changes: Changes::new(&answers.plan),
        matrices: sweeps.iter().map(|sweep| Matrix::new(sweep, &answers.commands)).collect(),
        drains: Few::new(MOST_DRAINS, drain::worst_first(&answers.drains)),
        upgrade: answers.upgrade.as_ref().and_then(drain::upgrade),
        voters_with_no_zone: voters.filter(|voter| voter.zone.is_none()).collect(),
    };
    // Characters that hide or reverse text are spelled out, as on a terminal.
    Ok(report.render()?.lines().map(|line| text::spelled_out(line.to_owned()) + "\n").collect())
}

/// A finished pod is on no map.
fn active_pods(cluster: &cluster::Cluster) -> usize {
    cluster.pods.iter().filter(|pod| pod.is_active()).count()
}

/// Each outcome of the workloads that get no row, with their names, so that a search of the page finds them.
fn without_a_row(changes: &[Change]) -> Vec<(&'static str, String)> {
    let rest = changes.get(MOST_ROWS..).unwrap_or_default().chunk_by(|a, b| a.word == b.word);
    rest.map(|group| (group[0].word, names(MOST_NAMES, group.iter().map(|it| &it.outlook.workload)))).collect()
}

fn names<'a>(most: usize, workloads: impl Iterator<Item = &'a ObjectRef>) -> String {
    let Few { shown, more } = Few::new(most, workloads).map(ObjectRef::path);
    if more == 0 { shown.join(", ") } else { format!("{}, and {more} more that are not named here", shown.join(", ")) }
}
