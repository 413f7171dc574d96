//! Generates docs/findings.md from the rules.

use std::path::Path;

use advise::check::{RULES, Rule};
use itertools::Itertools;

use crate::support::generated::{self, REGENERATE};

fn reference() -> String {
    let row = |rule: &Rule| format!("| [`{0}`](#{0}) | {1} | {2} |\n", rule.code, rule.severity, rule.title);
    let section = |rule: &Rule| {
        let [why, remedy] = [rule.why, &format!("What to do: {}", rule.remedy)].map(|text| {
            let options = textwrap::Options::new(120).break_words(false);
            textwrap::fill(text, options.word_splitter(textwrap::WordSplitter::NoHyphenation))
        });
        format!("\n## {}\n\n**{}.**\n\n{why}\n\n{remedy}\n", rule.code, rule.title)
    };
    format!(
        "<!-- Generated from crates/advise/src/check/rules by: {REGENERATE} -->\n\n\
         # Findings\n\n\
         These are the findings of [`quarterdeck check`](check.md). `check --explain CODE` prints the same help.\n\n\
         | Code | Highest severity | Meaning |\n|---|---|---|\n{}{}",
        RULES.iter().map(row).join(""),
        RULES.iter().map(section).join(""),
    )
}

#[test]
fn the_reference_is_up_to_date() {
    generated::assert_up_to_date("docs/findings.md", &reference());
}

#[test]
fn each_rule_has_one_file_that_is_named_after_its_code() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("crates/advise/src/check/rules");
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let codes = RULES.iter().map(|rule| format!("{}.rs", rule.code.replace('-', "_")));
    assert_eq!(files.filter(|name| name != "mod.rs").sorted().collect_vec(), codes.sorted().collect_vec());
}
