//! Imports between the top-level modules of a crate point one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Folders of `crates/`.
const CRATES: &[&str] = &["advise", "simulate"];

type Imports = BTreeMap<String, BTreeSet<String>>;

#[test]
fn no_top_level_modules_import_each_other_in_a_circle() {
    for name in CRATES {
        let imports = imports(&Path::new(env!("CARGO_MANIFEST_DIR")).join("crates").join(name).join("src"));
        assert!(imports.values().any(|used| !used.is_empty()), "no import was found in {name}");
        assert_eq!(circle(&imports), None, "in {name}, each of these imports the next");
    }
}

#[test]
fn a_circle_is_found_through_groups_parents_and_names_that_the_root_exports() {
    let home = crate::support::Home::new();
    home.write("lib.rs", "mod a;\nmod b;\nmod c;\npub use c::{Other, Thing};");
    home.write("a/deep/file.rs", "use crate::{\n    a::{c, x},\n    b::y,\n};");
    home.write("b.rs", "fn f(_: crate::Thing) {}");
    home.write("c/mod.rs", "// See crate::a.\n#[cfg(test)]\nmod tests {\n    use crate::a;\n}");
    assert_eq!(circle(&imports(home.path())), None);
    home.write("c/inner.rs", "use super::super::a::z;");
    assert_eq!(circle(&imports(home.path())).unwrap(), ["a", "b", "c", "a"]);
}

/// The top-level modules that each one names, outside its tests.
fn imports(source: &Path) -> Imports {
    let mut imports = Imports::new();
    gather(source, &[], &mut imports);
    let modules: BTreeSet<_> = imports.keys().cloned().collect();
    let root = code(&source.join("lib.rs"));
    let module_of = |name: &String| {
        let exports = |statement: &&str| statement.contains("use ") && words(statement).any(|word| word == name);
        let statement = if modules.contains(name) { name } else { root.split(';').find(exports)? };
        words(statement).find(|word| modules.contains(*word)).map(str::to_owned)
    };
    for (module, names) in &mut imports {
        *names = names.iter().filter_map(module_of).filter(|other| other != module).collect();
    }
    imports
}

fn gather(folder: &Path, parents: &[&str], imports: &mut Imports) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let module = if name == "mod" { parents.to_vec() } else { [parents, &[name]].concat() };
        if path.is_dir() {
            gather(&path, &module, imports);
        } else if !matches!(name, "lib" | "tests") {
            let code = code(&path).replace(&"super::".repeat(module.len()), "crate::");
            let names = code.split("crate::").skip(1).flat_map(first_names);
            imports.entry(module[0].to_owned()).or_default().extend(names);
        }
    }
}

/// Without its comments and its tests.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let before_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    before_tests.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

/// `a` of `a::b`, and `a` and `c` of `{a::{b, d}, c}`.
fn first_names(path: &str) -> Vec<String> {
    let (mut starts, mut depth) = (vec![0], 0);
    for (index, letter) in path.char_indices() {
        match letter {
            '{' => depth += 1,
            '}' => depth -= 1,
            ',' if depth == 1 && !path[index + 1..].trim_start().starts_with('}') => starts.push(index),
            _ => {}
        }
        if depth == 0 {
            break;
        }
    }
    starts.into_iter().filter_map(|start| words(&path[start..]).next()).map(str::to_owned).collect()
}

fn circle(imports: &Imports) -> Option<Vec<String>> {
    fn follow(imports: &Imports, path: &[String]) -> Option<Vec<String>> {
        let (last, before) = path.split_last()?;
        if let Some(start) = before.iter().position(|module| module == last) {
            return Some(path[start..].to_vec());
        }
        imports[last].iter().find_map(|next| follow(imports, &[path, std::slice::from_ref(next)].concat()))
    }
    imports.keys().find_map(|start| follow(imports, std::slice::from_ref(start)))
}
