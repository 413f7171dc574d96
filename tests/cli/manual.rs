//! The examples in the README and the manual are run, and their links followed.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Home, Ran};

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = [root.to_owned(), root.join("docs")].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let pages = files.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// In a `console` block, a line of `...` stands for any number of lines.
#[test]
fn the_examples_are_what_the_program_prints() {
    let pages = pages();
    let blocks = pages.iter().flat_map(|(_, text)| text.split("```"));
    let examples: Vec<_> =
        blocks.filter_map(|block| block.strip_prefix("console\n$ quarterdeck ")?.split_once('\n')).collect();
    assert!(examples.len() >= 10);
    // The tutorial's commands build on one another.
    let home = Home::new();
    for (command, shown) in examples {
        let printed = home.run(command).exits(0).stdout;
        let mut rest = printed.as_str();
        for part in shown.split("...\n") {
            rest =
                rest.split_once(part).unwrap_or_else(|| panic!("{command} does not print\n{part}\nbut\n{printed}")).1;
        }
    }
}

#[test]
fn every_command_in_the_readme_answers_or_asks_for_a_cluster() {
    let quoted = include_str!("../../README.md").split('`');
    let commands: Vec<_> = quoted.filter_map(|text| text.strip_prefix("quarterdeck ")).collect();
    assert!(commands.len() >= 10);
    for command in commands {
        let ran = Home::new().run(command);
        match command.contains("--demo") || command.starts_with("quorum") {
            true => _ = ran.exits(if command.starts_with("check") { 1 } else { 0 }),
            false => _ = ran.exits(2).says("kubeconfig"),
        }
    }
}

#[test]
fn every_link_leads_to_a_file() {
    for (page, text) in pages() {
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(page.parent().unwrap().join(target).exists(), "{} links to {target}", page.display());
        }
    }
}

#[test]
fn the_ci_example_is_a_valid_workflow_whose_commands_answer() {
    let workflow = include_str!("../../docs/ci.md").split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let home = Home::new();
    let mut lint = std::process::Command::new(xtask::programs::actionlint().unwrap());
    Ran::from(lint.arg(home.write("workflow.yml", workflow)).output().unwrap()).exits(0);
    home.run("snapshot --demo --out cluster.json.gz").exits(0);
    home.write("policy.yaml", "kind: Policy");
    let change = sketch::Sketch::default().with(sketch::deployment("library/new").on(&[""]));
    home.write("manifests/new.json", change.without("Pod").without("ReplicaSet").json());
    let commands: Vec<_> = workflow.lines().filter_map(|line| line.split_once("run: quarterdeck ")).collect();
    let statuses = commands.iter().map(|(_, line)| home.run(line.split(" >").next().unwrap()).status);
    assert_eq!(statuses.collect::<Vec<_>>(), [0, 1, 1]);
}
