//! Reading from a real API server, and from what the real kubectl prints.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cluster::Kind;
use itertools::Itertools;
use serde_json::{Value, json};
use xtask::lab::{Fault, FaultProxy, Lab, LabOptions};

use crate::support::{Home, Ran};

fn lab_with_the_demo(users: &[&str]) -> Lab {
    let options = LabOptions { users: users.iter().map(ToString::to_string).collect(), ..LabOptions::api_only() };
    Lab::start_with(options, &sketch::demo().objects()).unwrap()
}

fn run(kubeconfig: &Path, line: &str) -> Ran {
    Home::new().command(line).env("KUBECONFIG", kubeconfig).output().unwrap().into()
}

fn kubectl(lab: &Lab, home: &Home, line: &str) -> Vec<u8> {
    let mut kubectl = lab.command("kubectl").unwrap();
    let output = kubectl.env("KUBECTL_KYAML", "true").args(line.split(' ')).current_dir(home.path()).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    [output.stdout, output.stderr].concat()
}

/// A snapshot's items of some kinds. Heartbeats change only their versions.
fn items(ran: Ran, is_wanted: impl Fn(&str) -> bool) -> Vec<Value> {
    let mut items = ran.exits(0).json()["items"].as_array().unwrap().clone();
    items.retain(|item| is_wanted(item["kind"].as_str().unwrap()));
    items.iter_mut().for_each(|item| item["metadata"]["resourceVersion"] = Value::Null);
    items
}

#[test]
fn a_live_cluster_its_dumps_and_its_snapshot_give_the_same_plan() {
    let (lab, home) = (lab_with_the_demo(&[]), Home::new());
    let kinds = Kind::built_in().map(Kind::plural).join(",");
    home.write("dump.json", kubectl(&lab, &home, &format!("get {kinds} -A -o json")));
    home.write("dump.yaml", kubectl(&lab, &home, &format!("get {kinds} -A -o yaml --show-managed-fields")));
    home.write("dump.kyaml", kubectl(&lab, &home, &format!("get {kinds} -A -o kyaml")));
    home.write("snapshot.json", run(lab.kubeconfig(), "snapshot").exits(0).stdout);

    let plan = |ran: Ran| {
        let mut plan = ran.exits(0).json();
        (plan["notChecked"].take(), plan)
    };
    let (not_checked, live) = plan(run(lab.kubeconfig(), "plan -o json"));
    assert_eq!((&not_checked, &live["cluster"]["nodes"]), (&json!([]), &json!(7)));
    assert_eq!(plan(home.run("plan -o json -f snapshot.json")), (not_checked, live.clone()));
    let objects = items(home.run("snapshot -f snapshot.json"), |_| true);
    for dump in ["dump.json", "dump.yaml", "dump.kyaml"] {
        assert_eq!(plan(home.run(&format!("plan -o json -f {dump}"))).1, live, "{dump}");
        assert_eq!(items(home.run(&format!("snapshot -f {dump}")), |_| true), objects, "{dump}");
    }

    home.write("table", kubectl(&lab, &home, "get nodes -o wide"));
    home.run("plan -f table").exits(2).says("it is a table");
}

#[test]
fn cluster_info_dump_gives_what_the_server_does_of_the_kinds_that_it_has() {
    // It asks each bound pod's kubelet for logs, and the lab has none to ask. Unbound pods still get log sections.
    let sketch = sketch::demo().patched("Pod", "", json!({"spec": {"nodeName": null}, "status": null}));
    let (lab, home) = (Lab::start_with(LabOptions::api_only(), &sketch.objects()).unwrap(), Home::new());
    let dumped = |kind: &str| ["Node", "Pod", "Service", "Deployment", "ReplicaSet", "DaemonSet"].contains(&kind);
    let live = items(run(lab.kubeconfig(), "snapshot"), dumped);
    for format in ["json", "yaml"] {
        let stream = kubectl(&lab, &home, &format!("cluster-info dump -A -o {format}"));
        assert!(String::from_utf8_lossy(&stream).contains("==== START logs"));
        home.write("stream", stream);
        kubectl(&lab, &home, &format!("cluster-info dump -A -o {format} --output-directory {format}"));
        for path in ["stream", format] {
            assert_eq!(items(home.run(&format!("snapshot -f {path}")), |_| true), live, "{format} in {path}");
        }
    }
}

#[test]
fn lists_are_paged_and_outlast_a_server_that_falters() {
    const CLASSES: usize = live::PAGE_SIZE + 8;
    let lab = lab_with_the_demo(&[]);
    std::thread::scope(|scope| {
        for first in 0..8 {
            let (api, path) = (&*lab, "/apis/node.k8s.io/v1/runtimeclasses");
            let class = |n| json!({"metadata": {"name": format!("class-{n}")}, "handler": "runc"});
            scope.spawn(move || (first..CLASSES).step_by(8).for_each(|n| drop(api.post(path, &class(n)).unwrap())));
        }
    });
    let expected = items(run(lab.kubeconfig(), "snapshot"), |_| true);
    assert_eq!(expected.iter().filter(|item| item["kind"] == "RuntimeClass").count(), CLASSES);

    let mut faults = vec![
        ("continue=", Fault::Expired),
        ("/pods", Fault::TooManyRequests),
        ("/pods", Fault::ServerError),
        ("/nodes", Fault::DropBefore),
        ("/nodes", Fault::DropAfter),
    ];
    let is_down = Arc::new(AtomicBool::new(false));
    let hangs = is_down.clone();
    let proxy =
        FaultProxy::start(&lab, move |seen| match faults.iter().position(|(path, _)| seen.path.contains(path)) {
            Some(index) => faults.remove(index).1,
            None if hangs.load(Ordering::SeqCst) && seen.path.contains("/services") => Fault::Hang,
            None => Fault::Pass,
        })
        .unwrap();
    assert_eq!(items(run(proxy.kubeconfig(), "snapshot"), |_| true), expected);

    let requests = proxy.requests();
    let classes = requests.iter().filter(|seen| seen.path.contains("/runtimeclasses"));
    assert_eq!(classes.map(|seen| seen.path.contains("continue=")).collect_vec(), [false, true, false, true]);
    assert_eq!(requests.iter().filter(|seen| seen.path.starts_with("/api/v1/pods")).count(), 3);
    assert!(requests.iter().all(|seen| seen.method == "GET" && !seen.path.contains("secret")), "{requests:#?}");
    let config_maps = requests.iter().map(|seen| &seen.path).filter(|path| path.contains("configmaps")).collect_vec();
    assert_eq!(config_maps, ["/api/v1/namespaces/kube-system/configmaps/quarterdeck"]);

    is_down.store(true, Ordering::SeqCst);
    run(proxy.kubeconfig(), "plan --request-timeout 2s").exits(2).says("cannot reach context lab at").says("within 2s");
}

#[test]
#[cfg(unix)]
fn credentials_and_rights_are_those_that_kubectl_would_have() {
    let (lab, home) = (lab_with_the_demo(&["reader", "nobody"]), Home::new());
    kubectl(&lab, &home, "create clusterrole reader --verb list --resource nodes,pods");
    kubectl(&lab, &home, "create clusterrolebinding reader --clusterrole reader --user reader --group readers");
    let reader = lab.token("reader").unwrap();
    let assert_is_the_reader = |ran: Ran| {
        let stamp = ran.exits(0).says("the server refused them: Namespace, Deployment").json()["quarterdeck"].take();
        assert_eq!(stamp["kindsRead"], json!(["Node", "Pod"]));
        assert_eq!(stamp["kindsRefused"].as_array().unwrap().last(), Some(&json!("ConfigMap")));
        assert_eq!(stamp["serverVersion"], lab.get("/version").unwrap()["gitVersion"]);
    };
    for flags in [&format!("--token {reader}"), "--as reader", "--as nobody --as-group readers --as-uid 7"] {
        assert_is_the_reader(run(lab.kubeconfig(), &format!("snapshot {flags}")));
    }
    let plan = run(lab.kubeconfig(), "plan -o json --as reader").exits(0).json();
    assert!(plan["notChecked"].as_array().unwrap().contains(&json!("Deployment")));
    run(lab.kubeconfig(), "plan --as nobody").exits(2).says("nodes is forbidden");
    run(lab.kubeconfig(), "plan --token wrong").exits(2).says("context lab").says("401");

    let mut config: Value = serde_json::from_slice(&std::fs::read(lab.kubeconfig()).unwrap()).unwrap();
    let authority = config["clusters"][0]["cluster"]["certificate-authority"].as_str().unwrap().to_owned();
    let bare = format!("snapshot --server {} --token {reader}", lab.url());
    assert_is_the_reader(home.run(&format!("{bare} --certificate-authority {authority}")));
    assert_is_the_reader(home.run(&format!("{bare} --insecure-skip-tls-verify")));
    run(lab.kubeconfig(), "plan --tls-server-name other.example").exits(2).says("certificate");

    let version = "client.authentication.k8s.io/v1";
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": reader}});
    let mut with_plugin = |script: &str| {
        let exec =
            json!({"apiVersion": version, "command": "/bin/sh", "args": ["-c", script], "interactiveMode": "Never"});
        config["users"][0]["user"] = json!({"exec": exec});
        run(&home.write("config", config.to_string()), "snapshot")
    };
    assert_is_the_reader(with_plugin(&format!("echo '{credential}'")));
    with_plugin("echo please log in >&2; exit 1").exits(2).says("context lab").says("please log in");
}
