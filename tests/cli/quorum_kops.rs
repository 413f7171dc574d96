//! `quorum` on the output of `kops get all -o yaml`.

use serde_json::{Value, json};

use crate::quorum::{column, figures};
use crate::support::{Home, Ran};

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "kops.k8s.io/v1alpha2", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// A Cluster with subnets whose names mislead, and a control-plane group `cp-N` with each of these fields.
fn spec(places: &[Value]) -> Vec<Value> {
    let member = |n| json!({"name": format!("m{n}"), "instanceGroup": format!("cp-{n}"), "encryptedVolume": true});
    let members: Vec<_> = (1..=places.len()).map(member).collect();
    let subnet = |name, zone, kind| json!({"name": name, "zone": zone, "type": kind});
    let subnets = [
        subnet("utility", "north-1c", "Utility"),
        subnet("south-1b", "north-1a", "Private"),
        subnet("south-1a", "north-1b", "Private"),
        subnet("spare", "north-1c", "Private"),
        json!({"name": "regional", "region": "north-1", "type": "Public"}),
    ];
    let etcd = ["main", "events"].map(|name| json!({"name": name, "etcdMembers": members}));
    let cluster = json!({"etcdClusters": etcd, "subnets": subnets, "kubernetesVersion": "1.32", "sshAccess": ["::/0"]});
    let group = |(place, number): (&Value, usize)| {
        let mut spec = json!({"role": "Master", "minSize": 1, "maxSize": 1, "machineType": "large"});
        sketch::merge(&mut spec, place.clone());
        object("InstanceGroup", &format!("cp-{number}"), spec)
    };
    [object("Cluster", "shop.example", cluster)].into_iter().chain(places.iter().zip(1..).map(group)).collect()
}

fn in_subnets(names: &[&str]) -> Vec<Value> {
    spec(&names.iter().map(|name| json!({"subnets": [name]})).collect::<Vec<_>>())
}

fn run(objects: &[Value], flags: &str) -> Ran {
    let home = Home::new();
    home.write("spec.yaml", serde_saphyr::to_string_multiple(objects).unwrap());
    home.run(&format!("quorum -f spec.yaml {flags}"))
}

/// The old InstanceGroups, under the spec that `--to` prints.
fn resized(objects: &[Value], to: usize) -> Vec<Value> {
    let answer = run(objects, &format!("--to {to} -o json")).exits(0).json();
    let new: Vec<Value> =
        serde_saphyr::from_multiple(answer["resize"]["files"][0]["content"].as_str().unwrap()).unwrap();
    [&new, &objects[1..]].concat()
}

#[test]
fn a_members_zone_is_that_of_its_groups_subnet() {
    let objects = in_subnets(&["south-1b", "south-1a", "south-1b", "south-1a", "south-1b"]);
    let answer = run(&objects, "--exit-code -o json").exits(1).json();
    assert_eq!((figures(&answer), &answer["cluster"]["distribution"]), (json!([5, 3, 2]), &json!("kops")));
    assert_eq!(column(&answer["groups"], "name"), json!(["main", "events"]));
    assert_eq!(column(&answer["zones"], "name"), json!(["north-1a", "north-1b"]));
    assert_eq!(column(&answer["zones"], "survivesLoss"), json!([false, true]));
}

#[test]
fn a_group_in_a_regional_subnet_names_its_own_zone_and_api_servers_do_not_vote() {
    let mut objects = spec(&[json!({"subnets": ["regional"], "zones": ["north-1-a"]})]);
    let servers = |zone: &str, size| {
        object("InstanceGroup", zone, json!({"role": "APIServer", "minSize": size, "zones": [zone]}))
    };
    objects.extend([servers("north-1-b", 2), servers("north-1-c", 0)]);
    let answer = run(&objects, "-o json").json();
    assert_eq!((figures(&answer), &answer["apiServers"]), (json!([1, 1, 0]), &json!(3)));
    assert_eq!(column(&answer["zones"], "name"), json!(["north-1-a"]));
    let grown = run(&resized(&objects, 3), "--exit-code -o json").exits(0).json();
    assert_eq!(column(&grown["zones"], "voters"), json!([1, 1, 1]));
}

#[test]
fn the_printed_spec_grows_every_etcd_cluster_and_keeps_the_rest() {
    let one = in_subnets(&["south-1b"]);
    let five = resized(&resized(&one, 3), 5);
    let answer = run(&five, "--exit-code -o json").exits(0).json();
    assert_eq!(column(&answer["groups"], "voters"), json!([5, 5]));
    assert_eq!(column(&answer["zones"], "voters"), json!([2, 2, 1]));

    let mut cluster = five[0].clone();
    for etcd in cluster["spec"]["etcdClusters"].as_array_mut().unwrap() {
        assert_eq!(column(&etcd["etcdMembers"], "name"), json!(["m1", "b", "c", "a", "b-2"]));
        assert_eq!(etcd["etcdMembers"][4]["encryptedVolume"], true);
        etcd["etcdMembers"].as_array_mut().unwrap().truncate(1);
    }
    assert_eq!(cluster, one[0]);
    let in_c = five.iter().find(|object| object["metadata"]["name"] == "control-plane-north-1c").unwrap();
    assert_eq!(
        in_c["spec"],
        json!({"role": "Master", "minSize": 1, "maxSize": 1, "machineType": "large", "subnets": ["spare"]})
    );
}

#[test]
fn a_snapshot_has_the_layout_but_no_secret_and_never_replaces_the_spec() {
    let mut objects = in_subnets(&["south-1b"]);
    for object in &mut objects {
        let secrets = json!({
            "fileAssets": [{"name": "key", "content": "hunter2"}], "hooks": [{"manifest": "hunter2"}],
            "additionalUserData": [{"content": "hunter2"}], "egressProxy": {"httpProxy": {"host": "a:hunter2@proxy"}},
        });
        sketch::merge(&mut object["spec"], secrets);
    }
    objects[0]["spec"]["etcdClusters"][0]["manager"] = json!({"env": [{"name": "KEY", "value": "hunter2"}]});
    let sketch = sketch::Sketch::with_nodes(1, 1).with(objects);
    let home = Home::new();
    home.write("whole.json", sketch.json());
    let saved = home.run("snapshot -f whole.json").exits(0).stdout;
    assert!(!saved.contains("hunter2"), "{saved}");
    home.write("saved.json", saved);
    let answer = |file| home.run(&format!("quorum -o json -f {file}")).exits(0).json();
    assert_eq!(answer("saved.json"), answer("whole.json"));
    home.run("quorum --to 3 -f whole.json").exits(0).says("kops replace");
    let steps = home.run("quorum --to 3 -f saved.json").exits(0).says("kops edit cluster").stdout;
    assert!(!steps.contains("kops replace"), "{steps}");
}

#[test]
fn an_incomplete_spec_is_refused() {
    let objects = in_subnets(&["spare"]);
    run(&objects[..1], "").exits(2).says(r#"InstanceGroup "cp-1", which the input lacks"#);
    for broken in [json!({}), json!("text"), json!({"etcdClusters": [{"name": "main", "etcdMembers": 3}]})] {
        run(&[object("Cluster", "a", broken)], "--to 3").exits(2).says("no etcdMembers");
    }
    run(&[objects[0].clone(), object("Cluster", "other", json!({}))], "").exits(2).says("several kOps Clusters");
}
