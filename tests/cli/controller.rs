//! The controller's start, its chart, and the admission guard's flags.

use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};
use sketch::{Sketch, deployment};

use crate::support::{Home, Ran, run_on};

/// With a server of our own to name, which never answers.
fn start(home: &Home, flags: &str) -> Ran {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    home.run(&format!("controller --server http://{address} --listen {address} {flags}")).exits(2)
}

#[test]
fn a_bad_start_names_its_cause() {
    let home = Home::new();
    for (policy, cause) in [
        ("kind: Policy\ntaint: nonsense\n", "line 2: \"nonsense\" is not a taint"),
        ("ignore:\n  - code: slip\n    reason: x\n", "line 2: \"slip\" is not the code of a finding"),
    ] {
        home.write("policy.yaml", policy);
        start(&home, "--policy policy.yaml").says(cause);
    }
    start(&home, "").says("cannot listen on 127.0.0.1");
    home.run("controller --demo").exits(2).says("neither -f nor --demo");
}

fn render(flags: &str) -> Ran {
    let (home, mut helm) = (Home::new(), Command::new(xtask::programs::helm().unwrap()));
    helm.env_clear().env("HOME", home.path()).current_dir(env!("CARGO_MANIFEST_DIR"));
    helm.args("template quarterdeck deploy/chart --namespace quarterdeck".split(' ')).args(flags.split(' '));
    helm.output().unwrap().into()
}

fn objects(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(yaml).unwrap()
}

fn rendered(flags: &str, kind: &str) -> Vec<Value> {
    objects(&render(flags).exits(0).stdout).into_iter().filter(|object| object["kind"] == kind).collect()
}

#[test]
fn the_plain_manifests_are_the_chart_rendered() {
    let flags = "--set renderNamespace=true";
    assert!(
        objects(&render(flags).exits(0).stdout) == objects(include_str!("../../deploy/quarterdeck.yaml")),
        "run: helm template quarterdeck deploy/chart --namespace quarterdeck {flags} > deploy/quarterdeck.yaml"
    );
    let chart = &objects(include_str!("../../deploy/chart/Chart.yaml"))[0];
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn an_auditing_account_can_write_only_events() {
    let roles = ["ClusterRole", "Role"].map(|kind| rendered("--set audit=true", kind)).concat();
    let rules = roles.iter().flat_map(|role| role["rules"].as_array().unwrap());
    let writing: Vec<_> = rules.filter(|rule| rule["verbs"] != json!(["list", "watch"])).collect();
    assert_eq!(writing, [&json!({"apiGroups": [""], "resources": ["events"], "verbs": ["create"]})]);
    render("--set audit=true").says("- --audit");
}

#[test]
fn the_chart_passes_on_the_policy_and_the_alerts() {
    let flags = "--set policy.labels.a=on,policy.taint=k=v:NoExecute,monitoring.enabled=true,monitoring.labels.x=y";
    let text = rendered(flags, "ConfigMap")[0]["data"]["policy.yaml"].take();
    let policy = advise::Policy::parse(text.as_str().unwrap().as_bytes()).unwrap();
    assert!(policy.labels.is("a", "on") && policy.taint == "k=v:NoExecute".parse().ok());
    let rule = &rendered(flags, "PrometheusRule")[0];
    assert_eq!(rule["spec"], objects(include_str!("../../deploy/chart/alerts.yaml"))[0]);
    assert_eq!(rule["metadata"]["labels"]["x"], "y");
    render("--set policy.taint=nonsense").exits(1).says("taint");
}

#[test]
fn the_chart_leaves_the_user_to_openshift() {
    let user =
        |flags| rendered(flags, "Deployment")[0]["spec"]["template"]["spec"]["securityContext"]["runAsUser"].take();
    let flags =
        ["--set audit=true", "--set user=1000680000", "--set user=null", "--api-versions security.openshift.io/v1"];
    assert_eq!(flags.map(user), [json!(65532), json!(1000680000), Value::Null, Value::Null]);
}

#[test]
fn the_guard_lists_what_it_would_deny_and_refuses_bad_input() {
    let sketch = Sketch::with_nodes(1, 1).with(deployment("shop/api").on(&["cp-1"]).tolerates_everything());
    let export = |flags| run_on(&sketch, &format!("export --for {flags}"));
    export("admission").exits(0).says("WOULD DENY TODAY - Deployment shop/api: it has a toleration with no key");
    export("admission --except shop").exits(0).says("WOULD DENY TODAY Nothing.").says("shop: asked for");
    export("admission --except Shop").exits(2).says("a namespace's name");
    export("admission --mode block").exits(2).says("write warn or deny");
    export("k3s --mode deny").exits(2).says("need --for admission");
    export("admision").exits(2).says("or admission");
    let old = sketch.patched("Node", "", json!({"status": {"nodeInfo": {"kubeletVersion": "v1.29.4"}}}));
    run_on(&old, "export --for admission").exits(2).says("needs Kubernetes 1.30 or later, and this cluster runs 1.29");
    Home::new().run("export --for admission").exits(2).says("no kubeconfig");
}
