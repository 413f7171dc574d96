use advise::Policy;
use advise::policy::{Choice, Ignored};
use cluster::Labels;

use crate::support::Home;

const WHOLE: &str = "# Why the control plane is as it is.
apiVersion: quarterdeck/v1
kind: Policy
taint: dedicated=cp:NoSchedule
controlPlaneSelector: role in (cp, etcd)
distribution: k3s
labels:
  tier: \"1.10\"
fix:
  - workload: shop/api
    reason: spreads over zones
accept:
  - workload: service/ingress/nginx
    reason: >-
      the balancer
      moved
skip:
  - workload: shop/queue
    reason: moved by hand
ignore:
  - code: zone-holds-quorum
    objects: [cp-1, shop/*]
    reason: one rack
";

#[test]
fn every_key_is_read_however_the_file_was_saved() {
    let choice = |name: &str, reason: &str| {
        vec![Choice { reason: Some(reason.into()), ..name.parse::<advise::WorkloadName>().unwrap().into() }]
    };
    let objects = ["cp-1", "shop/*"].map(|name| name.parse().unwrap()).to_vec();
    let expected = Policy {
        operators: Vec::new(),
        operator_reasons: Vec::new(),
        taint: "dedicated=cp:NoSchedule".parse().ok(),
        control_plane_selector: "role in (cp,etcd)".parse().ok(),
        distribution: "k3s".parse().ok(),
        labels: Labels::default().with("tier", "1.10"),
        fixes: choice("shop/api", "spreads over zones"),
        accepts: choice("service/ingress/nginx", "the balancer moved"),
        skips: choice("shop/queue", "moved by hand"),
        ignored: vec![Ignored { code: "zone-holds-quorum".into(), objects, severity: None, reason: "one rack".into() }],
    };
    let json = format!("{:#}", serde_saphyr::from_str::<serde_json::Value>(WHOLE).unwrap());
    for text in [WHOLE, &json, &json.replace("  ", "\t")] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), windows.as_bytes(), &utf16] {
            assert_eq!(Policy::parse(bytes).unwrap(), expected);
        }
    }
}

#[test]
fn every_key_is_optional() {
    for text in ["kind: Policy", "{}", "# nothing yet\n", "fix:\n# - workload: shop/api\n"] {
        assert_eq!(Policy::parse(text.as_bytes()).unwrap(), Policy::default(), "{text}");
    }
}

#[test]
fn nothing_is_silently_misread() {
    for (from, to, complaint) in [
        ("taint:", "taints:", "line 4: unknown field `taints`"),
        ("kind: Policy", "taint: a:NoExecute", "line 4: duplicate mapping key `taint`"),
        ("kind: Policy", "kind: Pod", "line 3: unknown variant `Pod`"),
        ("/v1\n", "/v2\nnewKey: 1\n", "line 2: its apiVersion is \"quarterdeck/v2\", and this release reads"),
        ("dedicated=cp:NoSchedule", "\"false\"", "line 4: \"false\" is not a taint"),
        ("dedicated=cp:NoSchedule", "[a]", "line 4: in `taint: [a]`: expected one piece of text"),
        ("role in (cp, etcd)", "false", "line 5: in `controlPlaneSelector: false`: YAML reads a value as"),
        ("role in (cp, etcd)", "!worker", "a value that starts with ! needs quotes"),
        ("k3s", "k4s", "line 6: \"k4s\" is not a distribution"),
        ("\"1.10\"", "1.10", "line 8: in `tier: 1.10`: YAML reads a value as a number"),
        ("\"1.10\"", "", "line 8: in `tier:`: a value is missing"),
        ("tier:", "my tier:", "line 8: \"my tier\" is not a label's key"),
        ("workload: shop/api", "workload: a//b", "line 10: \"a//b\" does not name a workload"),
        ("    reason: spreads over zones\n", "", "line 10: missing field `reason`"),
        ("spreads over zones", "' '", "line 11: \" \" says nothing"),
        ("[cp-1, shop/*]", "[]", "line 22: `objects` is empty"),
        ("[cp-1, shop/*]", "cp-1", "line 22: in `objects: cp-1`: expected a list"),
        ("shop/*", "a/b/c/d", "line 22: \"a/b/c/d\" does not name"),
        ("objects:", "object:", "line 22: unknown field `object`"),
        ("ignore:", "---\nignore:", "only single YAML document"),
        (WHOLE, "\n", "it is empty"),
    ] {
        let error = Policy::parse(WHOLE.replace(from, to).as_bytes()).expect_err(to).to_string();
        assert!(error.contains(complaint), "{error}");
    }
    assert_eq!(Policy::parse(b"kind: Policy\n# caf\xe9\n").unwrap_err().line, Some(2));
}

#[test]
fn commands_obey_the_file_and_flags_win_over_it() {
    let home = Home::new();
    home.write("policy.yaml", "controlPlaneSelector: kubernetes.io/hostname=cp-2\n");
    let nodes = |flags| {
        let line = format!("plan --demo -o json --policy policy.yaml {flags}");
        home.run(&line).exits(0).json()["cluster"]["controlPlaneNodes"].to_string()
    };
    assert_eq!(nodes(""), r#"["cp-2"]"#);
    assert_eq!(nodes("--control-plane-selector kubernetes.io/hostname=cp-3"), r#"["cp-3"]"#);

    home.write("policy.yaml", "\nfixes: []\n");
    home.run("plan --demo --policy policy.yaml").exits(2).says("the policy policy.yaml: line 2: unknown field `fixes`");
    home.run("plan --demo --policy missing.yaml").exits(2).says("cannot read the policy missing.yaml");
}

#[test]
fn the_manuals_example_is_a_policy() {
    let example =
        include_str!("../../docs/policy.md").split("```").find_map(|block| block.strip_prefix("yaml")).unwrap();
    let home = Home::new();
    home.write("policy.yaml", example);
    home.run("plan --demo --policy policy.yaml").exits(0);
    home.run("check --demo --policy policy.yaml -o json").says("findings");
}
