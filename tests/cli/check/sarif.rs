use serde_json::{Value, json};
use sketch::{Sketch, deployment};

use super::{each, ignoring};
use crate::support::{Home, run_on};

/// What the official schema objects to.
fn violations(log: &Value) -> Vec<String> {
    let schema = std::fs::read_to_string(xtask::programs::sarif_schema().unwrap()).unwrap();
    // Its pattern for languages has a bare `]`, which strict regular expressions want escaped. The meaning is the same.
    let schema = schema.replace("{2}]?$", r"{2}\\]?$");
    let options = jsonschema::options().should_validate_formats(true);
    let validator = options.build(&serde_json::from_str(&schema).unwrap()).unwrap();
    validator.iter_errors(log).map(|error| format!("{}: {error}", error.instance_path())).collect()
}

#[test]
fn the_log_is_valid_and_has_the_findings_with_the_ignored_ones_suppressed() {
    let entry = "{code: single-replica-dns, reason: a small cluster}";
    let mut log = ignoring(entry, "-o sarif").exits(1).json();
    assert_eq!(violations(&log), [""; 0]);

    let (run, report) = (&log["runs"][0], ignoring(entry, "-o json").json());
    let codes = [each(&report["findings"], "code"), vec!["single-replica-dns"]].concat();
    assert_eq!(each(&run["results"], "ruleId"), codes);
    for result in run["results"].as_array().unwrap() {
        assert_eq!(
            run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize]["id"],
            result["ruleId"]
        );
    }
    assert_eq!(run["results"][0]["locations"][0]["logicalLocations"][0]["fullyQualifiedName"], "Node/cp-1");
    assert_eq!(each(&run["results"][codes.len() - 1]["suppressions"], "justification"), ["a small cluster"]);

    log["runs"][0]["results"][0]["level"] = json!("info");
    assert_eq!(violations(&log).len(), 1);
}

#[test]
fn it_is_valid_with_no_finding_and_with_findings_that_name_no_object() {
    for sketch in [Sketch::with_nodes(3, 1).tainted("cp-", &[super::TAINT]), Sketch::with_nodes(0, 1)] {
        assert_eq!(violations(&run_on(&sketch, "check -o sarif").exits(0).json()), [""; 0]);
    }
}

#[test]
fn odd_names_stay_text_and_give_a_valid_address() {
    let home = Home::new();
    let sketch = Sketch::with_nodes(1, 0).with(deployment("shop/[click](javascript:x)").on(&["cp-1"]));
    home.write("my dump:é.json", sketch.json());
    let log = home.run("check -o sarif -f 'my dump:é.json'").json();
    assert_eq!(violations(&log), [""; 0]);
    let results = &log["runs"][0]["results"];
    assert_eq!(each(results, "level")[..2], ["warning", "note"]);
    assert!(results[0]["message"]["text"].as_str().unwrap().contains(r"shop/\[click\](javascript:x)"));
    assert_eq!(results[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "my%20dump%3A%C3%A9.json");
}
