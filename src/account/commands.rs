//! The commands that a page prints. Each has the flags of the run that wrote the page, so it gives the same answer.

use advise::outage::Scenario;
use advise::words::shell_word;
use itertools::Itertools;

use crate::cli::Globals;
use crate::invocation;

pub struct Commands {
    cluster: Vec<String>,
    /// For the commands that write, which take no dump.
    live: Vec<String>,
    pub plan: Vec<String>,
    pub voters: Vec<String>,
}

/// A part of a sentence of advice.
pub enum Piece {
    Words(String),
    Code(String),
}

impl Commands {
    pub fn new(globals: &Globals) -> Self {
        Self { cluster: globals.flags(), live: globals.flags_for_apply(), plan: Vec::new(), voters: Vec::new() }
    }

    /// `start` is a verb with any flags of its own, as a shell reads them.
    pub fn line(&self, start: &str) -> String {
        respelled(start, &self.flags_of(start))
    }

    /// Those that such a command needs to be about the same cluster.
    pub fn flags_of(&self, start: &str) -> Vec<String> {
        let has = |flag| start.split(' ').any(|word| word == flag);
        let flags: &[&[String]] = match start.split(' ').next().unwrap_or_default() {
            "apply" | "undo" | "controller" => &[&self.live],
            "drain" if has("--apply") => &[&self.live, &self.voters],
            "outage" if has("--isolated") => &[&self.cluster, &self.voters, &self.plan],
            "outage" | "drain" | "quorum" => &[&self.cluster, &self.voters],
            _ => &[&self.cluster],
        };
        flags.concat()
    }

    /// The same for a command that takes the choices of the plan.
    pub fn with_the_plan(&self, start: &str) -> String {
        respelled(start, &[&self.cluster[..], &self.plan].concat())
    }

    /// One scenario of a sweep by zones and nodes.
    pub fn outage(&self, scenario: &Scenario, is_isolated: bool) -> String {
        let (flag, name) = match &scenario.lost[..] {
            [node] if *node == scenario.name.as_str() => ("--node", node.as_str()),
            _ => ("--zone", scenario.name.strip_prefix("zone ").unwrap_or(&scenario.name)),
        };
        self.line(&format!("outage {flag} {}{}", shell_word(name), if is_isolated { " --isolated" } else { "" }))
    }

    /// Our own advice, in which backticks enclose what can be copied.
    pub fn advice(&self, sentence: &str) -> Vec<Piece> {
        let words = |text: &str| Piece::Words(invocation::respelled(text.to_owned()));
        if !sentence.matches('`').count().is_multiple_of(2) {
            return vec![words(sentence)];
        }
        let piece = |(part, is_code): (&str, bool)| match part.strip_prefix("quarterdeck ") {
            _ if !is_code => words(part),
            Some(start) => Piece::Code(self.line(start)),
            None => Piece::Code(part.to_owned()),
        };
        sentence.split('`').zip([false, true].into_iter().cycle()).map(piece).collect()
    }
}

fn respelled(start: &str, flags: &[String]) -> String {
    let flags = flags.iter().map(|word| format!(" {}", shell_word(word))).join("");
    invocation::respelled(format!("quarterdeck {start}{flags}"))
}
