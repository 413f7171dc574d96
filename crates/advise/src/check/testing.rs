//! What the tests of every rule share.

use serde_json::json;
use sketch::{Sketch, WorkloadSketch, daemon_set, deployment};

use super::{Finding, Report, Rule, Severity, check};
use crate::traffic::{SERVICE_LB_NAME, SERVICE_LB_NAMESPACE};
use crate::{Policy, Survey};

pub const TAINT: &str = "node-role.kubernetes.io/control-plane:NoSchedule";

/// Three tainted control-plane nodes, and two workers.
pub fn isolated() -> Sketch {
    Sketch::with_nodes(3, 2).tainted("cp-", &[TAINT])
}

/// Makes every node a k3s node, and gives the servers these arguments.
pub fn k3s(sketch: Sketch, arguments: &[&str]) -> Sketch {
    let annotations = json!({"k3s.io/node-args": json!(arguments).to_string()});
    sketch.patched("Node", "", json!({"status": {"nodeInfo": {"kubeletVersion": "v1.34.3+k3s1"}}})).patched(
        "Node",
        "cp-",
        json!({"metadata": {"annotations": annotations}}),
    )
}

pub fn dns() -> WorkloadSketch {
    deployment("kube-system/coredns").pod_label("k8s-app", "kube-dns")
}

/// The DaemonSet that k3s makes for the Service `shop/NAME`.
pub fn service_lb(name: &str) -> WorkloadSketch {
    let forwarder = daemon_set(&format!("kube-system/svclb-{name}")).host_ports(&[80]).tolerates(TAINT);
    forwarder.pod_label(SERVICE_LB_NAME, name).pod_label(SERVICE_LB_NAMESPACE, "shop")
}

pub fn labelled(sketch: Sketch, prefix: &str, key: &str, value: &str) -> Sketch {
    sketch.patched("Node", prefix, json!({"metadata": {"labels": {key: value}}}))
}

impl Rule {
    /// What this rule alone says.
    pub(super) fn under(&self, policy: &Policy, sketch: &Sketch) -> Report {
        let mut report = check(&Survey::new(&sketch.cluster(), policy)).unwrap();
        report.findings.retain(|finding| finding.code == self.code);
        for remarks in [&mut report.passed, &mut report.unknown, &mut report.not_applicable] {
            remarks.retain(|remark| remark.code == self.code);
        }
        report
    }

    pub(super) fn on(&self, sketch: &Sketch) -> Report {
        self.under(&Policy::default(), sketch)
    }

    /// Its only finding, which must be of this severity and concern these objects.
    #[track_caller]
    pub(super) fn finds(&self, sketch: &Sketch, severity: Severity, names: &[&str]) -> Finding {
        self.on(sketch).only(severity, names)
    }

    #[track_caller]
    pub(super) fn spares(&self, sketch: &Sketch) -> Report {
        let report = self.on(sketch);
        assert!(report.findings.is_empty(), "{:#?}", report.findings);
        report
    }
}

impl Report {
    #[track_caller]
    pub(super) fn only(&self, severity: Severity, names: &[&str]) -> Finding {
        let [finding] = &self.findings[..] else { panic!("expected one finding: {:#?}", self.findings) };
        let found: Vec<_> = finding.objects.iter().map(|object| object.name.as_str()).collect();
        assert_eq!((finding.severity, &found[..]), (severity, names), "{finding:#?}");
        finding.clone()
    }
}

impl Finding {
    #[track_caller]
    pub(super) fn says(self, words: &str) -> Self {
        assert!(self.message.contains(words) || self.fix.contains(words), "expected {words:?} in {self:#?}");
        self
    }
}
