use std::collections::BTreeMap;

use cluster::LabelSelector;
use fastrand::Rng;
use serde_json::{Value, json};
use sketch::{Sketch, pod};

use super::pick;

const KEYS: [&str; 3] = ["tier", "example.com/rack", "size"];
const VALUES: [&str; 4] = ["a", "b", "7", ""];

type PlainLabels = BTreeMap<&'static str, &'static str>;

struct Condition {
    key: &'static str,
    operator: &'static str,
    values: Vec<&'static str>,
}

impl Condition {
    fn any(rng: &mut Rng) -> Self {
        let operator = pick(rng, &["In", "In", "NotIn", "Exists", "DoesNotExist"]);
        let count = if operator.ends_with("In") { rng.usize(1..=2) } else { 0 };
        Self { key: pick(rng, &KEYS), operator, values: (0..count).map(|_| pick(rng, &VALUES)).collect() }
    }

    /// The reference.
    fn holds(&self, labels: &PlainLabels) -> bool {
        match (self.operator, labels.get(self.key)) {
            ("In", Some(value)) => self.values.contains(value),
            ("NotIn", Some(value)) => !self.values.contains(value),
            ("Exists", Some(_)) | ("NotIn" | "DoesNotExist", None) => true,
            _ => false,
        }
    }

    fn as_kubectl_takes_it(&self) -> String {
        match (self.operator, &self.values[..]) {
            ("In", [only]) => format!("{}={only}", self.key),
            ("NotIn", [only]) => format!("{}!={only}", self.key),
            ("Exists", _) => self.key.to_owned(),
            ("DoesNotExist", _) => format!("!{}", self.key),
            (operator, values) => format!("{} {} ({})", self.key, operator.to_lowercase(), values.join(",")),
        }
    }
}

fn as_the_api_has_it(conditions: &[Condition]) -> Value {
    let mut selector = json!({"matchLabels": {}});
    let mut expressions = Vec::new();
    for Condition { key, operator, values } in conditions {
        match (*operator, &values[..], selector["matchLabels"].get(key)) {
            ("In", [only], None) => selector["matchLabels"][key] = json!(only),
            _ => expressions.push(json!({"key": key, "operator": operator, "values": values})),
        }
    }
    selector["matchExpressions"] = expressions.into();
    selector
}

#[test]
fn selectors_and_the_pod_index_agree_with_a_plain_scan() {
    let mut rng = Rng::with_seed(1);
    let mut pods = BTreeMap::<String, PlainLabels>::new();
    let mut sketch = Sketch::with_nodes(1, 0);
    for number in 0..120 {
        let labels: PlainLabels =
            (0..rng.usize(..5)).map(|_| (pick(&mut rng, &KEYS), pick(&mut rng, &VALUES))).collect();
        let path = format!("{}/pod-{number}", pick(&mut rng, &["one", "two"]));
        sketch =
            sketch.with(labels.iter().fold(pod(&path).on(&["cp-1"]), |pod, (key, value)| pod.pod_label(key, value)));
        pods.insert(path, labels);
    }
    let cluster = sketch.cluster();
    let mut telling = 0;
    for _ in 0..1000 {
        let conditions: Vec<_> = (0..rng.usize(1..=3)).map(|_| Condition::any(&mut rng)).collect();
        let namespace = pick(&mut rng, &[None, Some("one")]);
        let is_selected = |(path, labels): &(&String, &PlainLabels)| {
            path.starts_with(namespace.unwrap_or("")) && conditions.iter().all(|each| each.holds(labels))
        };
        let expected: Vec<_> = pods.iter().filter(is_selected).map(|(path, _)| path.clone()).collect();
        telling += usize::from(!expected.is_empty());

        let text = conditions.iter().map(Condition::as_kubectl_takes_it).collect::<Vec<_>>().join(",");
        let stored: LabelSelector = serde_json::from_value(as_the_api_has_it(&conditions)).unwrap();
        for selector in [text.parse().unwrap(), stored.to_string().parse().unwrap(), stored] {
            let mut found: Vec<_> =
                cluster.select_pods(namespace, &selector).map(|id| cluster[id].metadata.path()).collect();
            found.sort();
            assert_eq!(found, expected, "{text} in {namespace:?}");
        }
    }
    assert!(telling > 500, "only {telling} selectors matched anything");
}
