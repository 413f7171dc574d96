//! What `fit` judges.

use cluster::keys;
use serde_json::{Value, json};
use sketch::{
    Sketch, WorkloadSketch, cron_job, daemon_set, job, limit_range, namespace, pod, quota, service_account,
    stateful_set,
};

use super::{app, closed, manifest, nodes, run_with, surging};
use crate::plan::{TAINT, each};
use crate::support::named;
use crate::support::schema::assert_valid;

fn fit(sketch: &Sketch, objects: &[Value]) -> Value {
    run_with(sketch, objects, "fit change.yaml -o json").exits(0).json()
}

/// `OUTCOME READY/WANTED` of the one workload.
fn fate(sketch: &Sketch, workload: WorkloadSketch) -> String {
    let it = &fit(sketch, &[manifest(workload)])["workloads"][0];
    format!("{} {}/{}", it["outcome"].as_str().unwrap(), it["readyAfter"], it["wanted"])
}

/// Two workers, with 3 and 4 CPUs free.
fn running() -> Sketch {
    closed(2).with(app("old", "1", &["worker-1"]))
}

fn hook(workload: WorkloadSketch, events: &str) -> Value {
    manifest(workload.patch(json!({"metadata": {"annotations": {"helm.sh/hook": events}}})))
}

fn class(name: &str, mode: &str) -> Value {
    let metadata = json!({"name": name, "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}});
    json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": metadata, "provisioner": "disk.example.com", "volumeBindingMode": mode})
}

fn claim(spec: Value) -> Value {
    let mut claim =
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"namespace": "app", "name": "data"}});
    claim["spec"] = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}});
    sketch::merge(&mut claim["spec"], spec);
    claim
}

#[test]
fn every_replica_is_judged() {
    assert_eq!(fate(&running(), app("web", "2", &[""; 3])), "runs 3/3");
    assert_eq!(fate(&running(), app("web", "2", &[""; 4])), "stalls 3/4");
    assert_eq!(fate(&running(), stateful_set("app/db").on(&[""; 5]).requests("2", "1Gi")), "stalls 3/5");
    let huge = app("web", "2", &[]).patch(json!({"spec": {"replicas": 2_000_000_000u32}}));
    assert_eq!(fate(&running(), huge), "stalls 3/2000000000");
}

#[test]
fn a_new_template_needs_room_for_its_surge_and_scaling_does_not() {
    let web = surging("web", "2", &["worker-1"]);
    let sketch = closed(1).with(web.clone());
    assert_eq!(fate(&sketch, web.clone().on(&["", ""])), "runs 2/2");
    assert_eq!(fate(&sketch, web.clone().container(json!({"image": "example.com/web:2"}))), "runs 1/1");
    let both = web.clone().on(&["", ""]).container(json!({"image": "example.com/web:2"}));
    assert_eq!(fate(&sketch, both), "stalls 2/2");
    run_with(&sketch, &[manifest(web.requests("3", "64Mi"))], "fit change.yaml --exit-code")
        .exits(1)
        .says("maxUnavailable: 1");
    assert_eq!(fate(&sketch, app("web", "3", &[""])), "runs 1/1", "Recreate frees the room first");
}

#[test]
fn a_rollout_goes_on_once_another_has_made_room() {
    let sketch = closed(1).with(surging("web", "1", &["worker-1"])).with(app("big", "3", &["worker-1"]));
    let change = [manifest(surging("web", "1500m", &[""])), manifest(app("big", "1", &[""]))];
    assert_eq!(fit(&sketch, &change[..1])["fits"], false);
    assert_eq!(fit(&sketch, &change)["fits"], true);
}

#[test]
fn a_daemon_set_needs_room_on_every_node() {
    assert_eq!(fate(&running(), daemon_set("app/agent").requests("3500m", "64Mi")), "stalls 1/2");
    assert_eq!(fate(&running(), daemon_set("app/agent").tolerates_everything()), "runs 3/3");
    assert_eq!(
        each(&fit(&running(), &[manifest(daemon_set("app/agent").selects("a", "b"))])["findings"], "code"),
        ["matches-no-node"]
    );
}

#[test]
fn a_hook_or_a_cron_job_with_no_toleration_stalls_on_a_closed_control_plane() {
    let migrate = job("app/migrate").selects(keys::CONTROL_PLANE, "");
    let answer = fit(&running(), &[hook(migrate.clone(), "pre-install,pre-upgrade")]);
    assert_valid("fit", &answer);
    assert_eq!((&answer["fits"], &answer["workloads"][0]["isHook"]), (&json!(false), &json!(true)));
    assert!(answer["findings"][0]["fix"].as_str().unwrap().contains(TAINT));
    assert_eq!(fit(&running(), &[hook(migrate.tolerates(TAINT), "pre-install")])["fits"], true);
    assert_eq!(fate(&running(), cron_job("app/backup").selects(keys::CONTROL_PLANE, "")), "stalls 0/1");
}

#[test]
fn an_early_hook_ends_before_the_workloads_start_and_a_late_one_runs_beside_them() {
    let with = |events| {
        fit(&running(), &[hook(job("app/migrate").requests("3", "1Gi"), events), manifest(app("web", "3", &["", ""]))])
    };
    assert_eq!([&with("pre-upgrade")["fits"], &with("post-upgrade")["fits"]], [true, false]);

    let account = service_account("app/runner");
    let early = hook(job("app/migrate").pod_spec(json!({"serviceAccountName": "runner"})), "pre-install");
    let sketch = running().with(service_account("app/default"));
    run_with(&sketch, &[account, early], "fit change.yaml")
        .says("needs ServiceAccount runner, which is created only after it");
}

#[test]
fn a_new_claim_needs_a_class_and_room_in_the_quota() {
    let user = manifest(app("db", "1", &[""]).claim("data"));
    let fits = |sketch: &Sketch, spec| fit(sketch, &[claim(spec), user.clone()])["fits"].clone();
    for mode in ["Immediate", "WaitForFirstConsumer"] {
        let sketch = running().with(class("disk", mode));
        assert_eq!([fits(&sketch, json!({})), fits(&sketch, json!({"storageClassName": "fast"}))], [true, false]);
        assert_eq!(fits(&sketch.with(quota("app/team", json!({"requests.storage": "5Gi"}))), json!({})), false);
    }
    assert_eq!(fits(&running(), json!({})), json!(null), "the input does not say which classes there are");
}

#[test]
fn admission_can_refuse_the_pods() {
    let sketch = running().with(quota("app/team", json!({"requests.cpu": "2"})));
    assert_eq!(fate(&sketch, app("web", "1", &["", ""])), "stalls 1/2");
    let larger = quota("app/team", json!({"requests.cpu": "3"}));
    assert_eq!(fit(&sketch, &[manifest(app("web", "1", &["", ""])), larger])["fits"], true);
    let strict = running().with(namespace("app", json!({"pod-security.kubernetes.io/enforce": "restricted"})));
    assert_eq!(fate(&strict, pod("app/shell")), "stalls 0/1");
    let complete = running().with(namespace("default", json!({}))).with(namespace("kube-system", json!({})));
    run_with(&complete, &[manifest(pod("shop/shell"))], "fit change.yaml").says("there is no namespace shop");
}

#[test]
fn a_rule_that_is_applied_after_a_workload_may_miss_its_first_pods() {
    let web = manifest(app("web", "2", &[""]));
    let rules = [
        limit_range("app/largest", json!({"max": {"cpu": "1"}})),
        quota("app/team", json!({"requests.cpu": "2"})),
        namespace("app", json!({"pod-security.kubernetes.io/enforce": "restricted"})),
    ];
    let sketch = running().with(namespace("app", json!({})));
    for rule in rules {
        assert_eq!(fit(&sketch, &[rule.clone(), web.clone()])["fits"], false);
        let late = [web.clone(), rule.clone()];
        assert_eq!(fit(&sketch, &late)["fits"], json!(null));
        run_with(&sketch, &late, "fit change.yaml --exit-code").exits(1).says("applied before");
        assert_eq!(fit(&running().with(rule.clone()), &late)["fits"], false, "the rule is there already");
        assert_eq!(fit(&sketch, &[manifest(app("web", "9", &[""])), rule])["fits"], false, "no node has room either");
    }
}

#[test]
fn what_is_preempted_is_named_and_must_come_back() {
    let high = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 10});
    let urgent =
        |replicas| manifest(app("urgent", "4", &vec![""; replicas]).pod_spec(json!({"priorityClassName": "high"})));
    let sketch = running().with(app("other", "1", &["worker-2"]));
    let answer = fit(&sketch, &[high.clone(), urgent(1)]);
    assert_eq!((&answer["fits"], &answer["findings"][0]["code"]), (&json!(true), &json!("preempts")));
    let answer = fit(&sketch, &[high, urgent(2)]);
    assert_eq!((&answer["fits"], &named(&answer["workloads"], "old")["outcome"]), (&json!(false), &json!("stalls")));
}

#[test]
fn it_warns_of_the_control_plane_and_of_a_lost_margin() {
    let codes = |sketch: &Sketch, workload| each(&fit(sketch, &[manifest(workload)])["findings"], "code");
    assert_eq!(codes(&running(), app("web", "1", &[""])), [""; 0]);
    assert_eq!(codes(&running(), app("web", "1", &[""]).tolerates_everything()), ["lands-on-control-plane"]);
    assert_eq!(
        codes(&nodes(1).with(app("old", "1", &["worker-1"])), app("web", "1", &[""])),
        ["lands-on-control-plane"]
    );
    assert_eq!(codes(&running(), app("web", "2", &["", ""])), ["node-margin-lost"]);
    let change = [manifest(app("web", "2", &["", ""]))];
    run_with(&running(), &change, "fit change.yaml --exit-code").exits(0);
    run_with(&running(), &change, "fit change.yaml --exit-code --strict").exits(1);
}

#[test]
fn what_the_model_does_not_cover_is_never_a_fit() {
    assert_eq!(fate(&running(), app("web", "1", &[""]).pod_spec(json!({"schedulerName": "other"}))), "unknown 1/1");
    assert_eq!(fit(&closed(1), &[manifest(app("web", "1", &[""]))])["fits"], json!(null), "no pod was read");
    let mut rollout = manifest(app("web", "1", &[""]));
    sketch::merge(&mut rollout, json!({"apiVersion": "example.com/v1", "kind": "Rollout"}));
    let answer = fit(&running(), &[rollout]);
    assert_eq!((&answer["fits"], each(&answer["notJudged"], "kind")), (&json!(null), vec!["Rollout".to_owned()]));
}

#[test]
fn an_autoscaler_alone_scales_its_workload() {
    let fits = |least| {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "old"});
        let spec = json!({"scaleTargetRef": target, "minReplicas": least, "maxReplicas": 20});
        let metadata = json!({"namespace": "app", "name": "old"});
        let autoscaler = json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": spec});
        fit(&running(), &[autoscaler])["fits"].clone()
    };
    assert_eq!([fits(8), fits(9)], [true, false]);
}

#[test]
fn a_hook_needs_what_is_lighter_and_room_in_each_of_its_phases() {
    let sketch = running().with(service_account("app/default"));
    let with_an_account_of = |weight| {
        let mut account = service_account("app/runner");
        account["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-install", "helm.sh/hook-weight": weight});
        let job = hook(job("app/migrate").pod_spec(json!({"serviceAccountName": "runner"})), "pre-install");
        fit(&sketch, &[account, job])["fits"].clone()
    };
    assert_eq!([with_an_account_of("-5"), with_an_account_of("5")], [true, false]);

    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "app", "name": "db"}});
    let reads_it = job("app/migrate").container(json!({"envFrom": [{"secretRef": {"name": "db"}}]}));
    assert_eq!(fit(&sketch, &[secret, hook(reads_it, "pre-install")])["fits"], json!(null));

    let beside_a_large_app = |events| {
        let job = hook(job("app/migrate").requests("2", "1Gi"), events);
        fit(&running(), &[job, manifest(app("web", "3", &["", ""]))])["fits"].clone()
    };
    assert_eq!([beside_a_large_app("pre-install"), beside_a_large_app("pre-install,post-install")], [true, false]);
}

#[test]
fn a_claim_that_binds_at_once_keeps_to_its_class() {
    let allowing = |node| {
        let mut class = class("fast", "Immediate");
        class["allowedTopologies"] = json!([{"matchLabelExpressions": [{"key": keys::HOSTNAME, "values": [node]}]}]);
        let objects = [claim(json!({})), manifest(app("db", "4", &[""]).claim("data"))];
        fit(&running().with(class), &objects)["fits"].clone()
    };
    assert_eq!([allowing("worker-2"), allowing("worker-1")], [true, false]);
}

#[test]
fn what_the_server_would_refuse_does_not_fit() {
    let mut renamed = manifest(app("old", "1", &[""]).pod_label("tier", "web"));
    renamed["spec"]["selector"]["matchLabels"]["tier"] = "web".into();
    assert!(fit(&running(), &[renamed])["findings"].to_string().contains("spec.selector cannot be changed"));

    let balancer = sketch::service("app/old", json!({"spec": {"type": "LoadBalancer"}}));
    let under = |most| {
        let sketch = running().with(quota("app/team", json!({"services.loadbalancers": most})));
        fit(&sketch, std::slice::from_ref(&balancer))["fits"].clone()
    };
    assert_eq!([under("1"), under("0")], [true, false]);

    let for_ever = manifest(job("app/once").pod_spec(json!({"restartPolicy": null})));
    run_with(&running(), &[for_ever], "fit change.yaml").exits(2).says("restartPolicy must be Never or OnFailure");
}
