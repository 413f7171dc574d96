//! The demo cluster, from refusal to isolation and back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use xtask::lab::{Fault, FaultProxy, LabOptions, PATIENCE, Readiness, is_ready, path_of, wait_for};

use super::bench::{Bench, JOURNAL, LEASE, Running, TAINT, items, text, writes};

const CONTROL_PLANE: [&str; 3] = ["cp-1", "cp-2", "cp-3"];
const FIXED: [&str; 3] = ["statefulsets/data/postgres", "cronjobs/data/nightly-dump", "deployments/library/search"];

fn flags() -> String {
    let fixes = "--fix data/postgres --fix data/nightly-dump --fix library/search";
    format!("--taint {TAINT} {fixes} --accept ingress/nginx-ingress --label tier=control --move")
}

#[test]
fn the_demo_is_isolated_with_no_outage_and_taken_back() -> Result<()> {
    let readiness = Readiness::After(Duration::from_secs(2));
    let bench =
        Bench::start(LabOptions { readiness, users: vec!["reader".into()], ..LabOptions::default() }, &sketch::demo())?;
    let specs = || FIXED.iter().map(|path| Ok(bench.workload(path)?["spec"].take())).collect::<Result<Vec<_>>>();
    let specs_before = specs()?;

    refusals_write_nothing(&bench)?;
    a_read_only_user_is_refused_before_any_write(&bench)?;
    dry_runs_store_nothing(&bench)?;
    let plan = a_saved_plan_is_held_to(&bench)?;
    the_outcome_is_the_plans(&bench, &plan)?;
    for line in [format!("apply {}", flags()), "apply --plan plan.json".into(), "apply".into()] {
        bench.run_without_writes(&line)?.exits(0).says("Nothing to do").says("library/import-shell");
    }

    let undone = bench.run("undo --yes").exits(0).says("RESTARTS its pods").says("Pods do not move back: ");
    undone.says("library/loans").says("9 changes reverted");
    assert_eq!(specs()?, specs_before);
    for node in CONTROL_PLANE {
        assert!(bench.taints(node)?.is_empty() && bench.node(node)?["metadata"]["labels"]["tier"].is_null());
    }
    assert!(!bench.exists(JOURNAL)? && !bench.exists(LEASE)?);
    bench.run_without_writes("undo")?.exits(0).says("Nothing to undo");
    Ok(())
}

fn refusals_write_nothing(bench: &Bench) -> Result<()> {
    bench
        .run_without_writes("apply --yes --move")?
        .exits(1)
        .says("Refused")
        .says("data/postgres")
        .says("Nothing was changed");
    bench.run_without_writes(&format!("apply {}", flags()))?.exits(2).says("add --yes");
    bench.run_without_writes("apply --yes --control-plane-selector no=such")?.exits(2).says("no node matches");
    let refused = bench.run_without_writes("apply --yes --taint a=b:NoExecute -o json")?.exits(1);
    assert_eq!(refused.json()["result"], "refused");
    refused.says("apply --taint a=b:NoSchedule --move first");
    Ok(())
}

fn a_read_only_user_is_refused_before_any_write(bench: &Bench) -> Result<()> {
    let rbac =
        |kind| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": "reader"}});
    let (mut role, mut binding) = (rbac("ClusterRole"), rbac("ClusterRoleBinding"));
    role["rules"] = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]);
    binding["roleRef"] = json!({"kind": "ClusterRole", "name": "reader"});
    binding["subjects"] = json!([{"kind": "User", "name": "reader"}]);
    bench.create(&role)?;
    bench.create(&binding)?;
    let reader = bench.with_token(bench.token("reader")?);
    wait_for("the role to count", PATIENCE, || Ok(reader.get("/api/v1/nodes").is_ok()))?;

    let proxy = FaultProxy::start(bench, |_| Fault::Pass)?;
    let kubeconfig = bench.kubeconfig_for(bench.token("reader")?, &proxy.url())?;
    let refused = bench.run_with(&kubeconfig, &format!("apply --yes {}", flags())).exits(2);
    let refused = refused.says("patch nodes cp-3").says("patch deployments loans in namespace library");
    refused.says("create leases in namespace kube-system").says("Nothing was changed");
    assert_eq!(writes(&proxy), [""; 0]);
    bench.run_with(&kubeconfig, &format!("apply --dry-run=client {}", flags())).exits(0).says("no write was sent");
    Ok(())
}

fn dry_runs_store_nothing(bench: &Bench) -> Result<()> {
    let proxy = FaultProxy::start(bench, |_| Fault::Pass)?;
    let report = bench.run_with(proxy.kubeconfig(), &format!("apply --dry-run -o json {}", flags())).exits(0).json();
    let patches =
        proxy.requests().into_iter().filter(|seen| seen.method == "PATCH" && seen.path.contains("dryRun=All"));
    assert_eq!(patches.count(), items(&report["plan"]["steps"]).len());
    assert_eq!(writes(&proxy), [""; 0]);
    assert!(bench.taints("cp-1")?.is_empty() && !bench.exists(JOURNAL)? && !bench.exists(LEASE)?);
    Ok(())
}

/// Leaves a plan that was made from a dump in plan.json.
fn a_saved_plan_is_held_to(bench: &Bench) -> Result<Value> {
    bench.home.write("dump.json", bench.dump()?.to_string());
    bench.home.run(&format!("plan -f dump.json --out plan.json {}", flags())).exits(0);
    let plan: Value = serde_json::from_slice(&fs::read(bench.home.path().join("plan.json"))?)?;

    let mut foreign = plan.clone();
    foreign["clusterUid"] = "elsewhere".into();
    bench.home.write("foreign.json", foreign.to_string());
    bench.run_without_writes("apply --yes --plan foreign.json")?.exits(1).says("for another cluster");

    let joined = bench.kubelets().add_node("cp-4", &[(cluster::keys::MICROK8S_CONTROL_PLANE, "")])?;
    bench.run_without_writes("apply --yes --plan plan.json")?.exits(1).says("a new step: taint cp-4");
    bench.delete(&path_of(&joined))?;
    wait_for("the DaemonSets to let the node go", PATIENCE, || {
        let daemon_sets = bench.list("/apis/apps/v1/daemonsets")?;
        let strays = bench.list("/api/v1/pods")?.into_iter().filter(|pod| pod["spec"].to_string().contains("cp-4"));
        let strays =
            strays.map(|pod| bench.request("DELETE", &format!("{}?gracePeriodSeconds=0", path_of(&pod)), None));
        Ok(strays.count() == 0 && daemon_sets.iter().all(|each| each["status"]["desiredNumberScheduled"] == 7))
    })?;
    Ok(plan)
}

fn the_outcome_is_the_plans(bench: &Bench, plan: &Value) -> Result<()> {
    let recording = Recording::start(bench)?;
    let report = bench.run("apply --yes --plan plan.json -o json").exits(0).says("scratch").json();
    let lowest = recording.lowest_ready(bench)?;

    let moves = items(&plan["steps"]).iter().filter(|step| step["action"] == "restart");
    let moved: BTreeSet<_> = moves.map(|step| text(&step["workload"]["name"])).collect();
    assert_eq!(Vec::from_iter(&moved), ["catalogue", "coredns", "cover-scanner", "hostpath-provisioner", "loans"]);
    for name in moved.iter().map(String::as_str).chain(["search"]) {
        assert!(lowest[name] > 0, "{name} fell to 0 ready");
    }
    assert_eq!(lowest["postgres"], 0, "the recording must be able to see a gap");

    let is_rolled = |each: &&Value| matches!(each["kind"].as_str(), Some("Deployment" | "StatefulSet"));
    for outlook in items(&plan["workloads"]).iter().filter(is_rolled) {
        let nodes = bench.ready_on(&format!("{}/{}", text(&outlook["namespace"]), text(&outlook["name"])))?;
        assert_eq!(json!(nodes.len()), outlook["readyAfterPlan"], "{outlook}");
        let is_on_control_plane = nodes.iter().any(|node| node.starts_with("cp-"));
        assert_eq!(is_on_control_plane, outlook["outcome"] == "stays", "{outlook}");
    }
    for node in CONTROL_PLANE {
        assert_eq!(bench.taints(node)?, [TAINT]);
        assert!(bench.node(node)?["spec"]["unschedulable"].is_null());
    }
    let names =
        |list: &str| items(&report["verification"][list]).iter().map(|it| text(&it["name"])).collect::<Vec<_>>();
    assert_eq!(names("pending"), [""; 0]);
    assert!(names("remaining").contains(&"import-shell".into()) && names("later").contains(&"nginx-ingress".into()));
    assert!(!bench.exists(LEASE)?);
    Ok(())
}

/// Every change to every pod, from a watch: sampling could miss a short gap.
struct Recording {
    pods: Vec<Value>,
    _watch: Running,
}

impl Recording {
    fn start(bench: &Bench) -> Result<Self> {
        let list = bench.get("/api/v1/pods")?;
        let path = format!("/api/v1/pods?watch=1&resourceVersion={}", text(&list["metadata"]["resourceVersion"]));
        let file = File::create(bench.home.path().join("events"))?;
        let watch = bench.command("kubectl")?.args(["get", "--raw", &path]).stdout(file).spawn()?;
        Ok(Self { pods: items(&list["items"]).to_vec(), _watch: watch.into() })
    }

    /// By the pods' `app` label.
    fn lowest_ready(self, bench: &Bench) -> Result<BTreeMap<String, usize>> {
        let mark = json!({"metadata": {"labels": {"end-of-recording": ""}}});
        bench.patch("/api/v1/namespaces/library/pods/import-shell", &mark)?;
        let read = || fs::read_to_string(bench.home.path().join("events"));
        wait_for("the watch to catch up", PATIENCE, || Ok(read()?.contains("end-of-recording")))?;

        let mut ready = BTreeMap::<String, BTreeSet<String>>::new();
        let mut note = |pod: &Value, is_there: bool| {
            let (app, uid) = (text(&pod["metadata"]["labels"]["app"]), text(&pod["metadata"]["uid"]));
            let pods = ready.entry(app.clone()).or_default();
            match is_there && is_ready(pod) && pod["metadata"]["deletionTimestamp"].is_null() {
                true => pods.insert(uid),
                false => pods.remove(&uid),
            };
            (app, pods.len())
        };
        let mut lowest: BTreeMap<_, _> = self.pods.iter().map(|pod| note(pod, true)).collect();
        for line in read()?.lines().take_while(|line| !line.contains("end-of-recording")) {
            let event: Value = serde_json::from_str(line)?;
            let (app, count) = note(&event["object"], event["type"] != "DELETED");
            lowest.entry(app).and_modify(|lowest| *lowest = count.min(*lowest));
        }
        Ok(lowest)
    }
}
