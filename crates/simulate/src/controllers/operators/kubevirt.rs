//! KubeVirt. Follows its `pod-eviction-admitter.go` and `pkg/virt-controller/watch/vm`.

use cluster::{Kind, VirtualMachine};

use super::profile::*;
use crate::api::eviction::Hold;
use crate::cause::Cause;
use crate::scheduler::filters::Doubt;
use crate::state::{PodRef, World};

pub(super) static PROFILE: Profile =
    Profile { name: "KubeVirt", groups: &["kubevirt.io"], recreation, eviction, tolerations, ..Profile::PLAIN };

fn instance<'a>(subject: &Subject<'a>) -> Option<&'a VirtualMachine> {
    subject.cluster.add_ons.virtual_machine_instances.get(&subject.workload.namespace, subject.name)
}

/// The end of its pod stops a virtual machine, and only a VirtualMachine of the same name starts it again.
fn recreation(subject: &Subject) -> Result<Recreation, Cause> {
    let cluster = subject.cluster;
    if subject.kind != Kind::VirtualMachineInstance.name() {
        return Err(Cause::UnknownOperator);
    }
    let owners = instance(subject).map(|it| &*it.metadata.owner_references);
    match (cluster.add_ons.virtual_machines.get(&subject.workload.namespace, subject.name), owners) {
        (Some(machine), _) if machine.spec.running == Some(true) => Ok(Recreation::OnceGone),
        (Some(machine), _) => match machine.spec.run_strategy.as_str() {
            "Always" | "RerunOnFailure" => Ok(Recreation::OnceGone),
            _ => Ok(Recreation::Never),
        },
        (None, Some([])) => Ok(Recreation::Never),
        _ if cluster.has_read(Kind::VirtualMachine) => Err(Cause::UnknownOperator),
        _ => Err(Cause::Unmodelled(Doubt::NotRead { kind: Kind::VirtualMachine, name: subject.name.into() })),
    }
}

fn tolerations(subject: &Subject) -> Option<TolerationsField> {
    subject.cluster.add_ons.virtual_machines.get(&subject.workload.namespace, subject.name)?;
    let field = subject.field_of(subject.api_version, "VirtualMachine", subject.name, "spec.template.spec.tolerations");
    Some(field.with_caveat("A running machine may get the change only when it is next restarted."))
}

/// An instance is given the cluster's default strategy when it is created, so its own is the one that counts.
fn eviction(world: &World, pod: PodRef) -> Answer {
    let subject = Subject::new(world.model.cluster, world.pod(pod).workload)?;
    if subject.kind != Kind::VirtualMachineInstance.name() {
        return None;
    }
    let Some(instance) = instance(&subject) else { return held(None, Hold::NotRead(Kind::VirtualMachineInstance)) };
    match (instance.spec.eviction_strategy.as_str(), instance.is_migratable()) {
        ("LiveMigrate" | "LiveMigrateIfPossible", true) => granted(Reaction::LiveMigration),
        ("LiveMigrate", false) => held(None, Hold::NotMigratable),
        ("External", _) => held(None, Hold::LeftToAnother),
        _ => None,
    }
}
