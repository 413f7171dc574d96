use crate::support::Home;

#[test]
fn a_near_miss_gets_a_suggestion() {
    let home = Home::new();
    home.write("cluster.json", sketch::demo().json());
    for (line, status, words) in [
        ("plan --demo --fix data/postgress", 2, "similar: StatefulSet/data/postgres"),
        ("explain --demo serach", 2, "similar: Deployment/library/search"),
        ("outage --demo wroker-4", 2, "The nearest is worker-4"),
        ("capacity --demo --like wroker-4", 2, "The nearest is worker-4"),
        ("check --explain leftover-pod", 2, "did you mean leftover-pods?"),
        (
            "plan --demo --taint node-role.kubernetes.io/controlplane:NoSchedule",
            0,
            "Did you mean node-role.kubernetes.io/control-plane?",
        ),
        ("plan --demo --taint node-role.k8s.io/master:NoSchedule", 0, "Did you mean node-role.kubernetes.io/master?"),
        ("plan cluster.json", 2, "write -f cluster.json"),
        ("outage cluster.json", 2, "write -f cluster.json"),
        ("quorum 5", 2, "write --members 5"),
        ("quorum -f cluster.json --members 5", 0, "write --to 5"),
        ("version", 0, concat!("quarterdeck ", env!("CARGO_PKG_VERSION"))),
    ] {
        home.run(line).exits(status).says(words);
    }
    for key in ["dedicated", "node-role.kubernetes.io/master", "CriticalAddonsOnly"] {
        assert_eq!(home.run(&format!("plan --demo --taint {key}:NoSchedule")).exits(0).stderr, "");
    }
}

#[test]
fn the_rarer_connection_flags_are_in_the_main_help_alone() {
    let home = Home::new();
    home.run("--help").says("--tls-server-name");
    for line in ["plan --help", "help plan"] {
        assert!(!home.run(line).says("--context").stdout.contains("--tls-server-name"));
    }
}
