//! Judges each restart and eviction by the workload as it is at that moment, with none of the product's code.

use std::sync::mpsc;

use anyhow::Result;
use serde_json::Value;
use xtask::lab::{Api, Fault, FaultProxy, Seen, is_ready};

use crate::apply::bench::{Bench, live_pods, text, workload_path};
use crate::support::Ran;

/// Runs a command, and lets `meddle` act before each of its requests. Only `accepted` workloads may be given a gap.
pub fn run(
    bench: &Bench,
    line: &str,
    accepted: &'static [&str],
    mut meddle: impl FnMut(&Api, &Seen) -> Result<()> + Send + 'static,
) -> Result<Ran> {
    let (api, (complain, complaints)) = (Api::clone(bench), mpsc::channel());
    let proxy = FaultProxy::start(bench, move |seen| {
        match meddle(&api, seen).and_then(|()| harm(&api, seen, accepted)) {
            Ok(None) => {}
            Ok(Some(harm)) => complain.send(format!("{}: {harm}", seen.path)).unwrap(),
            Err(error) => complain.send(format!("{error:#}")).unwrap(),
        }
        Fault::Pass
    })?;
    let ran = bench.run_with(proxy.kubeconfig(), line);
    assert_eq!(Vec::from_iter(complaints.try_iter()), [""; 0], "{}", ran.stderr);
    Ok(ran)
}

pub fn is_eviction(seen: &Seen) -> bool {
    seen.path.contains("/eviction")
}

pub fn is_restart(seen: &Seen) -> bool {
    seen.body.contains("restartedAt")
}

fn harm(api: &Api, seen: &Seen, accepted: &[&str]) -> Result<Option<&'static str>> {
    if !is_restart(seen) && !is_eviction(seen) {
        return Ok(None);
    }
    let parts: Vec<_> = seen.path.split(['/', '?']).skip_while(|&part| part != "namespaces").collect();
    let (namespace, name) = (parts[1], parts[3]);
    if is_restart(seen) {
        let deployment = api.request("GET", &workload_path(&format!("deployments/{namespace}/{name}")), None)?.body;
        let version = &serde_json::from_str::<Value>(&seen.body)?["metadata"]["resourceVersion"];
        let is_refused = version.is_string() && *version != deployment["metadata"]["resourceVersion"];
        return Ok(if is_refused { None } else { harm_of_a_restart(&deployment["spec"], accepted.contains(&name)) });
    }
    let set_name = name.rsplit_once('-').unwrap().0;
    let set = api.get(&workload_path(&format!("statefulsets/{namespace}/{set_name}")))?;
    let pods = live_pods(api, &format!("{namespace}/{set_name}"))?;
    Ok(harm_of_an_eviction(&set, &pods, name, accepted.contains(&set_name)))
}

/// Right for up to 3 replicas, of which the default of 25% is none.
fn harm_of_a_restart(spec: &Value, is_accepted: bool) -> Option<&'static str> {
    let unavailable = spec["strategy"]["rollingUpdate"]["maxUnavailable"].as_u64().unwrap_or(0);
    let has_gap = spec["strategy"]["type"] == "Recreate" || Some(unavailable) >= spec["replicas"].as_u64();
    if spec["paused"] == true {
        Some("it is paused")
    } else if has_gap && !is_accepted {
        Some("the restart takes it to 0 ready")
    } else {
        None
    }
}

fn harm_of_an_eviction(set: &Value, pods: &[Value], victim: &str, is_accepted: bool) -> Option<&'static str> {
    let (name, replicas) = (text(&set["metadata"]["name"]), set["spec"]["replicas"].as_u64().unwrap());
    let pod = |name: &str| pods.iter().find(|pod| pod["metadata"]["name"] == name);
    if pod(victim)?["metadata"]["labels"]["controller-revision-hash"] != set["status"]["updateRevision"] {
        Some("the eviction rolls out another template")
    } else if !(0..replicas).all(|ordinal| pod(&format!("{name}-{ordinal}")).is_some_and(is_ready)) {
        Some("another pod is not ready")
    } else if replicas < 2 && !is_accepted {
        Some("the eviction takes it to 0 ready")
    } else {
        None
    }
}
