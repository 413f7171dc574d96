use serde_json::{Value, json};
use sketch::{Sketch, node};

use crate::support::{Home, Ran, named, run_on};

fn calculate(flags: &str) -> Ran {
    Home::new().run(&format!("quorum {flags}"))
}

fn answer(flags: &str) -> Value {
    calculate(&format!("{flags} -o json")).exits(0).json()
}

pub fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

pub fn figures(answer: &Value) -> Value {
    json!([answer["voters"], answer["quorum"], answer["tolerates"]])
}

/// A control-plane node in each of these zones.
fn in_zones(zones: &[&str]) -> Sketch {
    let nodes = zones.iter().zip(1..).map(|(zone, number)| node(&format!("cp-{number}")).control_plane().zone(zone));
    Sketch::default().with(nodes.collect::<Vec<_>>())
}

#[test]
fn two_zones_cannot_survive_the_loss_of_either_and_a_third_can() {
    let cases = [
        ("2,1", json!([3, 2, 1]), json!([false, true])),
        ("2,2", json!([4, 3, 1]), json!([false, false])),
        ("3,2", json!([5, 3, 2]), json!([false, true])),
        ("10,10", json!([20, 11, 9]), json!([false, false])),
        ("2,2,1", json!([5, 3, 2]), json!([true, true, true])),
        ("2,2,2", json!([6, 4, 2]), json!([true, true, true])),
    ];
    for (layout, expected, survives) in cases {
        let answer = answer(&format!("--layout {layout}"));
        assert_eq!((figures(&answer), column(&answer["zones"], "survivesLoss")), (expected, survives), "{layout}");
    }
    calculate("--layout 3,2").says("More members never change that; a third zone does").says("Use 5 voters in 3 zones");
    calculate("--layout 2,2,2").says("An even member adds nothing").says("Use 5 voters in 3 zones, as 2+2+1");
}

#[test]
fn members_are_spread_evenly_and_each_zone_says_what_it_leaves_to_spare() {
    let answer = answer("--members 11 --zones 5");
    assert_eq!(column(&answer["zones"], "voters"), json!([3, 2, 2, 2, 2]));
    assert_eq!(column(&answer["zones"], "spare"), json!([2, 3, 3, 3, 3]));
    assert_eq!((&answer["kind"], answer.get("cluster")), (&json!("Quorum"), None));
}

#[test]
fn availability_follows_the_stated_rates() {
    let flags = "--layout 1,1,1 --node-failure-rate 10% --zone-failure-rate 0";
    let comparison = &answer(flags)["comparison"];
    let own = comparison["layouts"].as_array().unwrap().iter().find(|row| row["current"] == true).unwrap();
    // All three are up, or exactly two: 0.729 + 3 * 0.081.
    assert!((own["availability"].as_f64().unwrap() - 0.972).abs() < 1e-12, "{own}");
    calculate(flags).says("a machine is down 10% of the time").says("a zone 0%").says("97.2000%");
}

#[test]
fn exit_code_says_whether_one_member_or_zone_loses_the_quorum() {
    for (layout, status) in [("1,1,1", 0), ("2,2,1", 0), ("1", 1), ("3", 1), ("1,1", 1), ("3,1,1", 1)] {
        calculate(&format!("--layout {layout} --exit-code")).exits(status);
        calculate(&format!("--layout {layout}")).exits(0);
    }
    run_on(&Sketch::with_nodes(3, 1), "quorum --exit-code").exits(0).says("zones are not known");
    let one_down = in_zones(&["a", "b"]).with(node("cp-3").control_plane().zone("c").unreachable());
    run_on(&one_down, "quorum --exit-code").exits(1).says("Down now: cp-3. So no margin is left");
}

#[test]
fn bad_input_is_refused_with_the_valid_choices() {
    for layout in ["0", "2,x", "2,0,1", "''", "-1", "2,,1", "99,1", "99999999999999999999"] {
        calculate(&format!("--layout {layout}")).exits(2).says("such as 1,1,1 or 2,2,1");
    }
    for flags in ["--members 0", "--members 3 --zones 0", "--members -3", "--layout 1 --to 0"] {
        calculate(flags).exits(2).says("from 1 to 99");
    }
    for rate in ["2", "101%", "NaN", "often"] {
        calculate(&format!("--layout 1 --node-failure-rate {rate}")).exits(2).says("from 0% to 100%");
    }
    calculate("--layout 1 --members 3").exits(2).says("cannot be used with");
    calculate("--zones 3").exits(2).says("--members");
    calculate("--demo --voters cp-1,cp-9").exits(2).says("no node called cp-9: choose among cp-1, cp-2");
    calculate("--demo --voters cp-1,cp-1").exits(2).says("named twice");
}

#[test]
fn what_the_api_does_not_show_is_null_until_the_voters_are_named() {
    let five = in_zones(&["a", "a", "b", "b", "c"]);
    let ask = |flags| run_on(&five, &format!("quorum --distribution microk8s -o json {flags}")).exits(0).json();
    let unnamed = ask("");
    assert_eq!(
        (&unnamed["datastore"], figures(&unnamed), &unnamed["apiServers"]),
        (&json!("dqlite"), json!([3, 2, 1]), &json!(5))
    );
    assert_eq!(column(&unnamed["zones"], "voters"), json!([null, null, null]));
    assert_eq!(column(&unnamed["zones"], "survivesLoss"), json!([null, null, true]));
    assert_eq!(column(&ask("--voters cp-1,cp-2,cp-3")["zones"], "survivesLoss"), json!([false, true]));
}

#[test]
fn a_voter_with_no_zone_may_be_in_any() {
    let answer = run_on(&in_zones(&["a", "b"]).with(node("cp-3").control_plane()), "quorum -o json").json();
    assert_eq!(
        (&named(&answer["zones"], "a")["survivesLoss"], &answer["survivesAnyZone"]),
        (&Value::Null, &Value::Null)
    );
}

#[test]
fn a_managed_cluster_has_nothing_to_count_or_resize() {
    let managed = Sketch::default().with(node("a").kubelet("v1.30.1-gke.1"));
    let answer = run_on(&managed, "quorum --exit-code -o json").exits(0).json();
    assert_eq!((&answer["datastore"], figures(&answer)), (&json!("managed"), json!([null, null, null])));
    run_on(&managed, "quorum --to 3").exits(2).says("nothing to resize");
}

#[test]
fn a_zones_name_cannot_steer_the_terminal() {
    let ran = run_on(&in_zones(&["a\u{1b}[2J", "b\nc", "d"]), "quorum --distribution kops --to 5").exits(0);
    assert!(!ran.stdout.contains('\u{1b}') && ran.stdout.contains(r"b\nc"), "{}", ran.stdout);
}

/// The voters and the quorum after each member joins or leaves.
fn course(resize: &Value) -> Value {
    let changes =
        resize["steps"].as_array().unwrap().iter().map(|step| &step["after"]).filter(|after| !after.is_null());
    changes.map(|after| json!([after["voters"], after["quorum"]])).collect()
}

#[test]
fn each_resize_starts_with_a_backup_and_shows_the_quorum_member_by_member() {
    let growing = [(1, 3, json!([[2, 2], [3, 2]])), (3, 5, json!([[4, 3], [5, 3]]))];
    let shrinking = [(5, 3, json!([[4, 3], [3, 2]])), (3, 1, json!([[2, 2], [1, 1]]))];
    let both_ways = ["k3s", "rke2", "kube-hetzner", "kubeadm", "talos", "k0s", "unknown"];
    let cases = itertools::iproduct!(both_ways, growing.iter().chain(&shrinking));
    for (distribution, (from, to, expected)) in cases.chain(itertools::iproduct!(["kops", "salt"], &growing)) {
        let resize = &answer(&format!("--distribution {distribution} --members {from} --zones 3 --to {to}"))["resize"];
        let first = resize["steps"][0]["text"].as_str().unwrap();
        assert!(first.starts_with("Back up"), "{distribution}: {first}");
        assert_eq!(&course(resize), expected, "{distribution} from {from}");
    }
}

#[test]
fn dqlite_goes_from_one_voter_to_three_and_no_further() {
    let resize = &answer("--distribution microk8s --members 1 --to 5")["resize"];
    assert_eq!(course(resize), json!([[1, 1], [3, 2], [3, 2], [3, 2]]));
}

#[test]
fn no_way_to_shrink_is_invented() {
    for distribution in ["kops", "salt", "openshift"] {
        let flags = format!("--distribution {distribution} --members 5 --to 3");
        let resize = &answer(&flags)["resize"];
        assert_eq!((&resize["documented"], &resize["steps"]), (&json!(false), &json!([])));
        calculate(&flags).says("no steps");
    }
}

#[test]
fn installers_that_refuse_an_even_total_are_not_asked_for_one() {
    for distribution in ["kops", "kube-hetzner"] {
        calculate(&format!("--distribution {distribution} --members 3 --to 4")).exits(2).says("--to 3 or --to 5");
        calculate(&format!("--distribution {distribution} --members 3 --to 5")).exits(0).says("one edit");
    }
    calculate("--distribution k3s --members 3 --to 4").exits(0).says("4 members tolerate no more failures than 3");
}

#[test]
fn members_join_the_emptiest_zone_and_the_dead_leave_first() {
    let sqlite = in_zones(&["a"]).with(vec![node("w-1").zone("b"), node("w-2").zone("c")]);
    run_on(&sqlite, "quorum --distribution k3s --to 3")
        .says("cluster-init: true")
        .says("Member 2 joins in b")
        .says("The result, 1+1+1 in 3 zones, survives any zone");
    calculate("--distribution k3s --members 1 --to 3").says("cluster-init: true");
    let five = in_zones(&["a", "a", "b", "c"]).with(node("cp-0").control_plane().zone("c").unreachable());
    run_on(&five, "quorum --distribution kubeadm --to 3")
        .says("2. Member cp-0 in c leaves. It is down")
        .says("3. Member cp-2 in a leaves");
}
