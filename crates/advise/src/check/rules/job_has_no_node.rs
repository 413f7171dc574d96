use cluster::WorkloadType;

use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words};
use crate::check::stranded::Stranded;
use crate::check::{Rule, Severity};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "job-has-no-node",
    severity: Severity::Error,
    title: "Taints leave a Job or a CronJob no node",
    why: "A Job with a Pending pod still reads as running, and a CronJob between runs has no pod to look at. k3s and \
          RKE2 install and upgrade add-ons with `helm-install` Jobs that tolerate no taint, even where the add-on \
          itself does. A Job that waits now is an error. A CronJob, or an installer that has finished, is a warning. \
          Any other finished Job is information.",
    remedy: "Keep one worker that the Job can use, or add the toleration to its template.",
    run,
};

fn run(context: &CheckContext, notes: &mut Notes) {
    let cluster = context.cluster;
    let kind_of = |stranded: &Stranded| {
        let workload = &cluster[stranded.workload];
        match workload.r#type {
            _ if stranded.role_mismatch.is_some() => None,
            WorkloadType::Job | WorkloadType::CronJob if stranded.is_waiting => Some(Moment::Now),
            WorkloadType::CronJob => Some(Moment::NextRun),
            WorkloadType::Job if !context.is_application(workload) => Some(Moment::NextUpgrade),
            WorkloadType::Job => Some(Moment::IfRunAgain),
            _ => None,
        }
    };
    for (moment, severity, lead) in [
        (Moment::Now, Severity::Error, "A Job is waiting, and no node takes it"),
        (Moment::NextRun, Severity::Warning, "Nothing breaks now, but the next run has no node"),
        (Moment::NextUpgrade, Severity::Warning, "Nothing breaks now, but the next add-on upgrade has no node"),
        (Moment::IfRunAgain, Severity::Info, "A Job would have no node if it ran again"),
    ] {
        let stranded = context.stranded().iter().filter(|each| each.is_shut_out() && kind_of(each) == Some(moment));
        notes.group(severity, stranded.map(|each| Case::new(&cluster[each.workload], each.cause(context))), |cases| {
            Words::new(
                format!("{lead}: {}.", some_of(cases)),
                "Keep a node that the Job can use, or add the toleration to its template.",
            )
        });
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Moment {
    Now,
    NextRun,
    NextUpgrade,
    IfRunAgain,
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sketch::{Sketch, cron_job, job, local_volume};

    use super::*;
    use crate::check::testing::{TAINT, isolated};

    fn installed(workers: usize) -> Sketch {
        let installer = job("kube-system/helm-install-traefik")
            .patch(json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}}));
        Sketch::with_nodes(3, workers).tainted("cp-", &[TAINT]).with(installer)
    }

    #[test]
    fn jobs_count_before_during_and_after_their_run() {
        RULE.finds(&installed(0), Severity::Warning, &["helm-install-traefik"]).says("next add-on upgrade");
        let dumps = isolated().with(local_volume("data/dumps", "cp-3"));
        RULE.finds(&dumps.clone().with(cron_job("data/dump").claim("dumps")), Severity::Warning, &["dump"]);
        RULE.finds(&dumps.with(job("data/dump").on(&[""]).claim("dumps")), Severity::Error, &["dump"]);
    }

    #[test]
    fn one_worker_is_enough() {
        RULE.spares(&installed(1));
    }
}
