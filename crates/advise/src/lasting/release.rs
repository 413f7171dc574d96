//! Which Helm release makes a workload, and where in its values the workload's settings go.

use std::collections::{BTreeMap, BTreeSet};

use cluster::{Cluster, Text, Workload};

use super::charts::{KEYS, PARENTS, Sign, without_version};
use crate::distribution::reverter::{annotation, argo_application, helm_release, label};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release {
    pub name: Text,
    pub namespace: Text,
}

/// The charts whose workloads each release has.
#[derive(Default)]
pub struct Releases(BTreeMap<Release, BTreeSet<Text>>);

impl Release {
    pub fn of(cluster: &Cluster, workload: &Workload) -> Option<Self> {
        let has = |key| label(cluster, workload, key).is_some();
        // Helm's labels under a Flux Kustomization are those of a manifest that was rendered before it was committed.
        if has("kustomize.toolkit.fluxcd.io/name") && annotation(workload, "meta.helm.sh/release-name").is_none() {
            return None;
        }
        let deployer = label(cluster, workload, "helm.toolkit.fluxcd.io/name").map(Text::as_str);
        let deployer = deployer.or(argo_application(cluster, workload).filter(|_| chart(cluster, workload).is_some()));
        let name = helm_release(cluster, workload).cloned().or(deployer.map(Text::from))?;
        let namespace = annotation(workload, "meta.helm.sh/release-namespace").unwrap_or(&workload.namespace);
        Some(Self { name, namespace: namespace.clone() })
    }
}

impl Releases {
    pub fn of(cluster: &Cluster) -> Self {
        let mut releases = Self::default();
        for workload in &cluster.workloads {
            let Some(release) = Release::of(cluster, workload) else { continue };
            releases.0.entry(release).or_default().extend(chart(cluster, workload).map(Text::from));
        }
        releases
    }

    /// With its namespace only where another release has the same name.
    pub fn unique_name(&self, release: &Release) -> String {
        let first = Release { namespace: Text::default(), ..release.clone() };
        match self.0.range(first..).take_while(|(other, _)| other.name == release.name).count() {
            0 | 1 => release.name.to_string(),
            _ => format!("{}.{}", release.namespace, release.name),
        }
    }

    /// The keys that lead to the workload's settings. `None` where they are not known for certain.
    pub fn section(&self, cluster: &Cluster, workload: &Workload, for_spread: bool) -> Option<Vec<&'static str>> {
        let charts = self.0.get(&Release::of(cluster, workload)?)?;
        let own = chart(cluster, workload);
        let name = own.or(charts.first().map(Text::as_str).filter(|_| charts.len() == 1))?;
        let is = |key, value: &str| any_label(cluster, workload, key).is_some_and(|it| it == value);
        let fits = |sign| match (sign, &workload.operator) {
            (Sign::Owner(kind), Some(owner)) => owner.kind == kind,
            (Sign::Owner(_), None) | (_, Some(_)) => false,
            (Sign::Any, None) => own.is_some(),
            (Sign::Component(part), None) => is("app.kubernetes.io/component", part) || is("component", part),
            (Sign::Label(key, value), None) => is(key, value),
        };
        let key = KEYS.iter().find(|key| key.chart == name && fits(key.sign) && (key.spreads || !for_spread))?;
        let section = key.section.split('.').filter(|part| !part.is_empty());
        Some(prefix(charts, key.chart)?.into_iter().chain(section).collect())
    }

    /// Whether the release is of this chart, and no other wraps it as far as can be seen.
    pub fn is_only(&self, release: &Release, chart: &str) -> bool {
        self.0.get(release).is_some_and(|charts| charts.iter().map(Text::as_str).eq([chart]))
    }
}

/// In a release of several charts, one is the parent, and the others' values go under names that only it knows.
fn prefix(charts: &BTreeSet<Text>, chart: &'static str) -> Option<Option<&'static str>> {
    if charts.len() == 1 {
        return Some(None);
    }
    let explains_all = |(parent, children): &&(&str, &[&str])| {
        charts.iter().any(|it| it == parent) && charts.iter().all(|it| it == parent || children.contains(&it.as_str()))
    };
    PARENTS.iter().find(explains_all).map(|(parent, _)| (*parent != chart).then_some(chart))
}

pub fn chart<'a>(cluster: &'a Cluster, workload: &'a Workload) -> Option<&'a str> {
    let label = |key| any_label(cluster, workload, key);
    label("helm.sh/chart").or_else(|| label("chart")).map(|it| without_version(it))
}

/// Some charts label only the pod template.
fn any_label<'a>(cluster: &'a Cluster, workload: &'a Workload, key: &str) -> Option<&'a Text> {
    label(cluster, workload, key).or_else(|| cluster.sample_of(workload)?.0.get(key))
}
