//! The metrics, made afresh for each scrape. Labels take only fixed words, never a name from the cluster.

use advise::check::{RULES, Severity};
use advise::controller::{Figures, Reason};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use super::Shared;
use super::store::State;

type Labels = Vec<(&'static str, String)>;

struct Metrics(Registry);

pub(super) fn render(shared: &Shared) -> String {
    let status = shared.status().clone();
    // A role from before an optional kind was read is no fault.
    let refused = shared.store.kinds_in(State::Refused).into_iter().filter(|kind| !kind.is_optional());
    let failing = shared.store.kinds_in(State::Broken).len() + refused.count();
    let waiting = Reason::ALL.map(|it| (vec![("reason", it.to_string())], status.waiting.contains(&it).into()));
    let mut metrics = Metrics(Registry::with_prefix("quarterdeck"));
    metrics.gauge("leader", "1 if this replica holds the Lease", status.is_leader.into());
    metrics.gauge("audit", "1 if this replica only reports", shared.is_audit.into());
    metrics.gauge("policy_valid", "0 while the policy file cannot be used", (!status.is_policy_invalid).into());
    metrics.gauge("watches_failing", "Kinds of object that cannot be watched", failing);
    metrics.family("waiting", "1 while something is left undone for this reason", waiting);
    metrics.counter("assessments", "Times that the whole cluster was assessed", status.assessments);
    metrics.counter("taints_set", "Taints set on nodes", status.taints_set);
    metrics.counter("labels_set", "Labels set on nodes", status.labels_set);
    metrics.counter("write_errors", "Writes that failed", status.write_errors);
    if let Some(assessed) = &status.assessed {
        metrics.figures(&assessed.assessment.figures);
    }
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = encode(&mut text, &metrics.0);
    text
}

impl Metrics {
    fn figures(&mut self, figures: &Figures) {
        self.gauge("control_plane_nodes", "Control-plane nodes", figures.control_plane_nodes);
        self.gauge("isolated_nodes", "Control-plane nodes that carry the taint", figures.isolated_nodes);
        self.gauge("applications_on_control_plane", "Applications with a pod there", figures.applications);
        if let Some((voters, margin)) = figures.quorum {
            self.gauge("quorum_voters", "Voters of the datastore", voters);
            self.0.register("quorum_margin", "Voters that may still fail; -1 without quorum", ConstGauge::new(margin));
        }
        // Each code has a series even with no finding, so that a graph falls to 0 rather than ending.
        let possible = RULES.iter().flat_map(|rule| {
            let severities = [Severity::Error, Severity::Warning, Severity::Info].into_iter();
            severities.filter(|&severity| severity <= rule.severity).map(|severity| (rule.code, severity))
        });
        let series = possible.map(|(code, severity)| {
            let labels = vec![("code", code.to_owned()), ("severity", severity.to_string())];
            (labels, figures.findings.get(&(code, severity)).copied().unwrap_or_default())
        });
        self.family("findings", "Findings of quarterdeck check", series);
    }

    fn gauge(&mut self, name: &str, help: &str, value: usize) {
        self.0.register(name, help, ConstGauge::new(value as i64));
    }

    fn counter(&mut self, name: &str, help: &str, value: u64) {
        self.0.register(name, help, ConstCounter::new(value));
    }

    fn family(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (Labels, usize)>) {
        let family = Family::<Labels, Gauge>::default();
        for (labels, value) in series {
            family.get_or_create(&labels).set(value as i64);
        }
        self.0.register(name, help, family);
    }
}
