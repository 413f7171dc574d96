//! How manifests are read, and how findings point back at them.

use std::fs::File;

use serde_json::json;

use super::{app, closed, manifest};
use crate::plan::each;
use crate::support::{Home, Ran};

const CHART: &str = "---
# Source: shop/templates/secret.yaml
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: hunter2, rule: '{{ $labels.job }}'}
---
# Source: shop/templates/empty.yaml
---
# Source: shop/templates/web.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: main, image: web, resources: {limits: {cpu: 5}}}
";

fn home() -> Home {
    let home = Home::new();
    home.write("cluster.json", closed(1).with(app("old", "1", &["worker-1"])).json());
    home
}

#[test]
fn the_output_of_helm_is_read_from_a_pipe() {
    let home = home();
    let chart = File::open(home.write("chart.yaml", CHART)).unwrap();
    let ran = Ran::from(home.command("fit - -n app -f cluster.json -o json").stdin(chart).output().unwrap()).exits(0);
    let (answer, finding) = (ran.json(), ran.json()["findings"][0].clone());
    assert_eq!((&finding["line"], &finding["template"]), (&json!(11), &json!("shop/templates/web.yaml")));
    assert_eq!(finding["object"]["namespace"], "app");
    assert_eq!(each(&answer["notJudged"], "name"), ["login"]);
    assert!(!ran.stdout.contains("hunter2"));
}

#[test]
fn a_finding_has_its_file_and_line_in_text_sarif_and_the_report() {
    let home = home();
    home.write("deploy/my chart.yaml", CHART);
    home.write("deploy/README.md", "Not a manifest.");
    home.run("fit deploy -f cluster.json")
        .says("deploy/my chart.yaml:11 (shop/templates/web.yaml): error: Deployment default/web");
    home.run("report --fit deploy -f cluster.json").says("deploy/my chart.yaml:11").says("<meter");
    let log = home.run("fit deploy -f cluster.json -o sarif").json();
    let result = &log["runs"][0]["results"][0];
    let place = json!({"artifactLocation": {"uri": "deploy/my%20chart.yaml"}, "region": {"startLine": 11}});
    assert_eq!((&result["ruleId"], &result["locations"][0]["physicalLocation"]), (&json!("workload-stalls"), &place));
}

#[test]
fn lists_and_json_keep_their_lines() {
    let (home, [small, large]) = (home(), [("a", "1"), ("b", "5")].map(|(name, cpu)| manifest(app(name, cpu, &[""]))));
    for text in [
        format!("{small}\n\n{large}"),
        format!("{{\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [\n{small},\n{large}]}}"),
        format!("\u{feff}items:\r\n- {small}\r\n- {large}\r\nkind: List\r\napiVersion: v1\r\n"),
    ] {
        home.write("change", text);
        let answer = home.run("fit change -f cluster.json -o json").json();
        assert_eq!(
            (each(&answer["workloads"], "name"), &answer["findings"][0]["line"]),
            (vec!["b".into(), "a".into()], &json!(3))
        );
    }
}

#[test]
fn a_broken_manifest_is_an_error_with_its_place() {
    let home = home();
    for (old, new, words) in [
        ("cpu: 5", "cpu: five", "line 21, Deployment web: \"five\" is not a quantity"),
        ("  name: web", "  name: [web", "invalid YAML"),
        ("kind: Deployment\n", "", "line 11: this object has no kind"),
        ("apps/v1", "extensions/v1beta1", "write apiVersion: apps/v1"),
        ("{labels: {app: web}}", "{labels: {app: api}}", "selector does not match"),
        ("  name: web", "  name: {{ include \"shop.name\" . }}", "line 14: it is a template that was not rendered"),
        ("image: web", "image: \"{{ .Values.image }}\"", "line 21: it is a template that was not rendered"),
        ("spec:\n  sel", "spec:\n  replicas: ${REPLICAS}\n  sel", "line 16: it is a template that was not rendered"),
    ] {
        home.write("change.yaml", CHART.replace(old, new));
        home.run("fit change.yaml -f cluster.json").exits(2).says("cannot read change.yaml").says(words);
    }
    home.write("chart/Chart.yaml", "name: shop");
    home.run("fit chart -f cluster.json").exits(2).says("give the output of `helm template`");
    home.run("fit - -f cluster.json").exits(2).says("there is no Kubernetes object in standard input");
    home.write("change.yaml", manifest(app("web", "1", &[""])).to_string());
    home.run("fit change.yaml -n shop -f cluster.json").exits(2).says("it is in namespace app, but -n says shop");
}

/// A snapshot keeps no image, and must still tell a new one from the old.
#[test]
fn a_new_image_is_a_rollout_against_a_snapshot() {
    let (home, web) = (Home::new(), super::surging("web", "3", &["worker-1"]));
    home.write("dump.json", closed(1).with(web.clone()).json());
    home.run("snapshot -f dump.json --out cluster.json.gz").exits(0);
    let line = "fit manifests/ -f cluster.json.gz --exit-code -o sarif";
    home.write("manifests/web.yaml", manifest(web.clone()).to_string());
    home.run(line).exits(0);
    home.write("manifests/web.yaml", manifest(web.container(json!({"image": "example.com/web:2"}))).to_string());
    assert_eq!(home.run(line).exits(1).json()["runs"][0]["results"][0]["ruleId"], "workload-stalls");
}
