//! Affinity terms that concern a great many pods. Finding those pods for each placement would take quadratic time, so
//! every world keeps a running count of them on each node.

use cluster::{Cluster, NodeId, NodeSet, PodAffinityTerm, PodId, PodSpec, Text};
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::Template;
use crate::filters::{sole_namespace, term_matches};

/// Fewer pods than this are quicker to look up.
pub(crate) const SMALLEST_CROWD: usize = 64;
/// Each costs a little at every change to a world. Any further terms are looked up, which is only slower.
const MOST_CROWDS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Relation {
    /// The pods that the term selects.
    Matched,
    /// The pods that have it as required anti-affinity.
    Carrying,
}

/// A term means the same in every namespace, unless it names none and so means the pod's own.
type Key<'a> = (Relation, &'a PodAffinityTerm, &'a str);

fn key<'a>(relation: Relation, term: &'a PodAffinityTerm, home: &'a str) -> Key<'a> {
    (relation, term, if term.namespaces.is_empty() && term.namespace_selector.is_none() { home } else { "" })
}

pub(crate) struct Crowd<'a> {
    pub relation: Relation,
    pub term: &'a PodAffinityTerm,
    pub home: &'a Text,
    members: FixedBitSet,
}

#[derive(Default)]
pub(crate) struct Crowds<'a> {
    pub all: Vec<Crowd<'a>>,
}

impl<'a> Crowds<'a> {
    /// `runs` are all the pods, in runs that share a spec and a namespace.
    pub fn find(cluster: &'a Cluster, runs: &[&[PodId]]) -> Self {
        let (mut terms, mut places) = (Vec::<(Relation, _, _, Vec<PodId>)>::new(), FxHashMap::default());
        for run in runs {
            let (spec, home) = (&*cluster[run[0]].spec, &cluster[run[0]].metadata.namespace);
            let carried = spec.required_anti_affinity().iter().map(|term| (Relation::Carrying, term));
            for (relation, term) in every_term(spec).map(|term| (Relation::Matched, term)).chain(carried) {
                let place = *places.entry(key(relation, term, home)).or_insert(terms.len());
                if place == terms.len() {
                    terms.push((relation, term, home, Vec::new()));
                }
                terms[place].3.extend(run.iter().filter(|_| relation == Relation::Carrying));
            }
        }
        let crowd = |(relation, term, home, mut pods): (Relation, &'a PodAffinityTerm, &'a Text, Vec<PodId>)| {
            if relation == Relation::Matched {
                let candidates =
                    || Some(cluster.select_pods(sole_namespace(term, home), term.label_selector.as_ref()?));
                candidates()?.nth(SMALLEST_CROWD - 1)?;
                let is_matched = |&pod: &PodId| {
                    term_matches(cluster, term, home, &cluster[pod].metadata.namespace, &cluster[pod].metadata.labels)
                };
                pods = candidates()?.filter(is_matched).collect();
            }
            let members = || pods.iter().map(|pod| pod.index()).collect();
            (pods.len() >= SMALLEST_CROWD).then(|| Crowd { relation, term, home, members: members() })
        };
        Self { all: terms.into_iter().filter_map(crowd).take(MOST_CROWDS).collect() }
    }

    pub fn position(&self, relation: Relation, term: &PodAffinityTerm, home: &str) -> Option<usize> {
        self.all.iter().position(|crowd| key(crowd.relation, crowd.term, crowd.home) == key(relation, term, home))
    }

    pub fn of_pod(&self, pod: PodId) -> impl Iterator<Item = usize> {
        (0..self.all.len()).filter(move |&crowd| self.all[crowd].members.contains(pod.index()))
    }

    pub fn of_template(&self, cluster: &Cluster, template: &Template) -> Vec<usize> {
        let belongs = |&Crowd { relation, term, home, .. }: &Crowd| match relation {
            Relation::Matched => term_matches(cluster, term, home, &template.namespace, &template.labels),
            Relation::Carrying => {
                let mut own = template.spec.required_anti_affinity().iter();
                own.any(|own| key(relation, own, &template.namespace) == key(relation, term, home))
            }
        };
        (0..self.all.len()).filter(|&crowd| belongs(&self.all[crowd])).collect()
    }
}

fn every_term(spec: &PodSpec) -> impl Iterator<Item = &PodAffinityTerm> {
    let rules = spec.affinity.iter().flat_map(|affinity| [&affinity.pod_affinity, &affinity.pod_anti_affinity]);
    rules.flat_map(|rules| rules.required.iter().chain(rules.preferred.iter().map(|it| &it.pod_affinity_term)))
}

/// Where one crowd's pods are.
#[derive(Clone)]
pub(crate) struct Headcount {
    pub hosts: NodeSet,
    on_node: Vec<u32>,
}

impl Headcount {
    pub fn new(nodes: usize) -> Self {
        Self { hosts: NodeSet::default(), on_node: vec![0; nodes] }
    }

    pub fn change(&mut self, node: NodeId, arrives: bool) {
        let count = &mut self.on_node[node.index()];
        *count = if arrives { *count + 1 } else { *count - 1 };
        if *count == 0 { self.hosts.remove(node) } else { self.hosts.insert(node) }
    }

    /// The node of each pod.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.hosts.iter().flat_map(|node| std::iter::repeat_n(node, self.on_node[node.index()] as usize))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use cluster::keys::HOSTNAME;
    use sketch::{Sketch, deployment, pod};

    use super::*;
    use crate::{Model, State, World, filters};

    #[test]
    fn a_crowd_bars_its_nodes_in_both_directions_as_pods_come_and_go() {
        let names: Vec<_> = (1..=SMALLEST_CROWD).map(|n| format!("worker-{n}")).collect();
        let cache = deployment("app/cache").on(&names.iter().map(String::as_str).collect::<Vec<_>>()).apart(HOSTNAME);
        let sketch =
            Sketch::with_nodes(1, SMALLEST_CROWD).with(cache).with(pod("app/lookalike").pod_label("app", "cache"));
        let cluster = sketch.cluster();
        let model = Model::new(&cluster);
        assert_eq!(model.crowds.all.len(), 2);

        let first = PodId::new(0);
        let replica = Template::replacing(&model, first, None);
        let lookalike = Arc::new(Template::of_pod(&model, cluster.pod_named("app", "lookalike").unwrap()));
        let open = |world: &World| {
            [&replica, &lookalike].map(|template| {
                let verdict = filters::judge(world, template);
                cluster
                    .node_names(&cluster.node_ids().filter(|&node| verdict.fits(node) == Some(true)).collect())
                    .join(" ")
            })
        };
        let (mut world, cp) = (World::new(&model), cluster.node_named("cp-1").unwrap());
        world.and_back(|world| {
            world.set_state(first.into(), State::Gone);
            world.create(&replica, cp, State::Ready);
            assert_eq!(open(world), ["worker-1", "worker-1"]);
        });
        assert_eq!(open(&world), ["cp-1", "cp-1"]);
        world.create(&lookalike, cp, State::Ready);
        assert_eq!(open(&world), ["", "cp-1"]);
    }
}
