//! The Salt formula: pillar data.

use itertools::Itertools;
use serde_json::{Value, json};

use super::with_equals_sign;
use crate::export::{Native, Wanted};
use crate::instructions::{File, Instruction};

pub fn export(wanted: &mut Wanted) -> Native {
    let mut options = Value::from_iter(wanted.reservation.flags());
    let (taints, usual) = (wanted.all_taints(), wanted.usual_taint());
    let mut warnings = vec![
        "unschedulable must be a real boolean. The template takes any text for true, even 'false', and so is a \
         missing key."
            .to_owned(),
    ];
    if taints.iter().any(|taint| *taint != usual) {
        // These options come last on the kubelet's command line, so this flag replaces the formula's own.
        options["register-with-taints"] = json!(taints.iter().map(with_equals_sign).join(","));
        warnings.push(format!(
            "The formula's add-ons tolerate {usual}, which is all that unschedulable sets: prefer --taint {usual}."
        ));
    }
    let master = json!({"unschedulable": wanted.taint.is_some(), "kubelet": {"daemon_opts": options}});
    let pillar = json!({"kubernetes": {"master": master}});
    let file = File::yaml("/srv/pillar/kubernetes/master.sls", "Add these keys to the masters' pillar.", &[pillar]);
    Native {
        files: vec![wanted.with_warnings(file.warn(warnings))],
        configure: vec![
            Instruction::new("Change the pillar and apply it, one master at a time. The kubelet restarts.")
                .run("salt -C I@kubernetes:master saltutil.refresh_pillar")
                .run("salt -C I@kubernetes:master --batch-size 1 state.apply kubernetes"),
        ],
        joins: "Give each new master the same pillar before its first run: the taint acts only when a node registers.",
        new_cluster: "set the pillar before the first run, and bring up a pool node with the masters, for the add-ons.",
        ..Native::default()
    }
}
