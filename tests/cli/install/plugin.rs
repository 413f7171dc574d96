//! Through the real kubectl.

use std::process::Command;

use super::{READERS, commands};
use crate::support::{Home, Ran};

fn linked() -> Home {
    let home = Home::new();
    home.run("link --dir bin").exits(0).says("once bin is on PATH");
    home
}

fn kubectl(home: &Home, line: &str) -> Ran {
    let mut kubectl = Command::new(xtask::programs::kubectl().unwrap());
    kubectl.args(shlex::split(line).unwrap()).current_dir(home.path());
    kubectl.env_clear().env("HOME", home.path()).env("PATH", home.path().join("bin")).output().unwrap().into()
}

#[test]
fn help_and_suggestions_say_kubectl() {
    let home = linked();
    kubectl(&home, "quarterdeck plan --help")
        .exits(0)
        .says("Usage: kubectl quarterdeck plan")
        .says("Examples: kubectl quarterdeck plan --demo");
    kubectl(&home, "quarterdeck plan --nonsense").exits(2).says("Usage: kubectl quarterdeck plan");
    kubectl(&home, "quarterdeck check --demo").exits(1).says("`kubectl quarterdeck plan`");
    kubectl(&home, "quarterdeck report --demo").exits(0).says(">kubectl quarterdeck plan --demo --");

    let plan = kubectl(&home, "quarterdeck plan --demo").exits(0).stdout;
    let suggested = plan.lines().find_map(|line| line.strip_prefix("Next: kubectl quarterdeck ")).unwrap();
    kubectl(&home, &format!("quarterdeck {suggested}")).exits(0);
    assert_eq!(kubectl(&home, "quarterdeck check --demo -o json").stdout, home.run("check --demo -o json").stdout);
}

#[test]
fn kubectl_completes_commands_flags_and_values() {
    let home = linked();
    for (words, expected) in [
        ("ex", "explain export :4"),
        ("plan --ta", "--taint :4"),
        ("--context plan quorum --lay", "--layout :4"),
        ("plan --demo -o y", "yaml :4"),
        ("check --fail-on=w", "warning :4"),
        ("completions z", "zsh :4"),
        ("plan -f ''", ":0"),
        ("plan --taint ''", ":4"),
    ] {
        let answer = kubectl(&home, &format!("__complete quarterdeck {words}")).exits(0).stdout;
        let candidates: Vec<_> = answer.lines().filter_map(|line| line.split('\t').next()).collect();
        assert_eq!(candidates.join(" "), expected, "{words}");
    }
}

#[test]
fn linking_twice_is_harmless_and_no_other_file_is_replaced() {
    kubectl(&linked(), "quarterdeck link").exits(0).says("bin/kubectl_complete-quarterdeck is in place already");

    let home = Home::new();
    let other = home.write("bin/kubectl_complete-quarterdeck", "someone else's");
    home.run("link --dir bin").exits(2).says("exists and is not this program");
    assert_eq!(std::fs::read_to_string(other).unwrap(), "someone else's");
    assert!(!home.path().join("bin/kubectl-quarterdeck").exists());
}

#[test]
fn a_namespace_is_accepted_everywhere_and_narrows_only_explain() {
    let home = Home::new();
    for command in commands() {
        home.run(&format!("{command} -n data --help")).exits(0);
    }
    for command in READERS.into_iter().filter(|&command| command != "explain") {
        assert_eq!(
            home.run(&format!("{command} --demo -n data")).stdout,
            home.run(&format!("{command} --demo")).stdout
        );
    }
    home.run("plan --help").says("the whole cluster is still judged");
    home.run("-n data explain postgres --demo").exits(0).says("data/postgres");
}
