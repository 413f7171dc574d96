use std::process::Command;

use super::commands;
use crate::support::{Home, Ran};

/// Up to where a shell would take over.
fn examples(command: &str) -> Vec<String> {
    let help = Home::new().run(&format!("{command} --help")).exits(0).stdout;
    let lines = help.lines().skip_while(|line| *line != "Examples:").skip(1).take_while(|line| !line.is_empty());
    let arguments = |line: &str| Some(line.trim().strip_prefix("quarterdeck ")?.split(['>', '|']).next()?.to_owned());
    lines.filter_map(arguments).collect()
}

#[test]
fn every_command_has_examples_and_those_on_the_demo_work() {
    for command in commands().into_iter().chain([String::new()]) {
        let examples = examples(&command);
        assert!(examples.iter().any(|example| example.starts_with(&command)), "{command} has no example");
        for example in examples {
            if example.contains("--demo") {
                let ran = Home::new().run(&example);
                assert!(ran.status < 2 && ran.stdout.len() + ran.stderr.len() > 0, "{example}: {}", ran.stderr);
            } else {
                // Each flag and value is read before --help is reached.
                Home::new().run(&format!("{example} --help")).exits(0);
            }
        }
    }
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let home = Home::new();
    home.write("completions", home.run("completions bash").exits(0).stdout);
    let complete = r#"source ./completions; COMP_WORDS=(quarterdeck "$@"); COMP_CWORD=$#
        _quarterdeck quarterdeck "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    for (words, expected) in [("pl", "plan"), ("plan --tai", "--taint"), ("plan -o j", "json")] {
        let mut bash = Command::new("bash");
        bash.args(["-c", complete, "bash"]).args(words.split(' ')).current_dir(home.path());
        assert_eq!(Ran::from(bash.output().unwrap()).exits(0).stdout.trim(), expected);
    }
}

#[test]
fn zsh_and_fish_get_scripts_of_their_own() {
    let home = Home::new();
    home.run("completions zsh").exits(0).says("#compdef quarterdeck").says("--expect-workers");
    home.run("completions fish").exits(0).says("complete -c quarterdeck").says("-l expect-workers");
    home.run("completions csh").exits(2).says("possible values: bash");
}

#[test]
fn every_command_has_a_manual_page_with_its_examples() {
    let home = Home::new();
    home.run("man --out man1").exits(0);
    for command in commands() {
        let page = std::fs::read_to_string(home.path().join(format!("man1/quarterdeck-{command}.1"))).unwrap();
        assert_eq!(page, home.run(&format!("man {command}")).exits(0).says(".SH EXAMPLES").stdout);
    }
    home.run("man").exits(0).says(".TH quarterdeck 1").says(r"quarterdeck\-plan(1)");
    home.run("man plan").says("Act as this user");
    home.run("man nonsense").exits(2).says("choose from check, plan");
}
