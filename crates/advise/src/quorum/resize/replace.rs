//! One member takes the place of another: a removal and an addition, in the order that keeps the widest margin.

use cluster::Cluster;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Change, Resize, ResizeError, Resizing, etcd, join, kops, kube_hetzner, recovery, remove};
use crate::distribution::Distribution;
use crate::instructions::Instruction;
use crate::quorum::{Datastore, DatastoreKind, Member};
use crate::words::{nearest, some_of};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Replacement {
    pub node: String,
    /// Null where something else must come first.
    pub order: Option<Order>,
    /// Why in that order.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Order {
    RemoveFirst,
    AddFirst,
    /// A new machine takes over the member's volumes.
    InPlace,
}

const IS_DOWN: &str =
    "It is down, so removing it costs nothing. Adding first would raise the quorum while it still counts.";
const MAY_BE_DOWN: &str = "It may be down, and adding first would raise the quorum while it still counts.";
const IS_UP: &str = "It still runs, so adding first never leaves fewer members up than there are now.";

pub fn steps(
    cluster: &Cluster,
    datastore: &Datastore,
    distribution: Distribution,
    name: &str,
) -> Result<Resize, ResizeError> {
    let members = datastore.machines();
    let is_it = |member: &Member| member.name == name;
    let votes = datastore.groups.iter().any(|group| group.members.iter().any(is_it));
    // Beside an external etcd, a control-plane node is no member.
    let server = datastore.api_servers.iter().find(|it| is_it(it));
    if let Some(server) = server.filter(|_| !votes && datastore.kind != DatastoreKind::External) {
        let servers = datastore.api_servers.clone();
        return Ok(Resizing::of(Some(cluster), datastore, servers).replace_an_api_server(server));
    }
    let mut resizing = Resizing::new(Some(cluster), datastore, &[], members.len())?;
    let Some(old) = members.iter().find(|it| is_it(it)) else {
        let names: Vec<_> = members.iter().map(|member| member.name.to_string()).collect();
        let hint = nearest(name, &names).map(|it| format!(". The nearest is {it}")).unwrap_or_default();
        return Err(ResizeError::NoSuchMember { name: name.to_owned(), choices: format!("{}{hint}", some_of(&names)) });
    };
    let (order, reason) = resizing.replace(old, resizing.owner(distribution))?;
    Ok(Resize { replaces: Some(Replacement { node: name.to_owned(), order, reason }), ..resizing.resize })
}

impl Resizing<'_> {
    fn replace(&mut self, old: &Member, owner: Distribution) -> Result<(Option<Order>, String), ResizeError> {
        let (datastore, size) = (self.datastore, self.from());
        if let Some(group) = datastore.groups.iter().find(|group| group.spare().is_none()) {
            recovery::steps(self, owner, group);
            return Ok((None, "No member can be replaced without a quorum.".to_owned()));
        }
        let down: Vec<_> = datastore
            .machines()
            .iter()
            .filter(|it| it.may_be_down() && it.name != old.name)
            .map(|it| &it.name)
            .collect();
        if !old.is_down && !down.is_empty() {
            self.step(Instruction::new(format!("First bring back or replace what is down: {}.", some_of(down))));
            return Ok((None, "No member that runs should leave while another is down.".to_owned()));
        }
        let fewest = match owner {
            Distribution::MicroK8s => 2,
            Distribution::KubeHetzner => 3,
            _ => 1,
        };
        if size < fewest {
            self.step(Instruction::new("First grow to 3 members.").run("quarterdeck quorum --to 3"));
            return Ok((None, format!("With {}, so small a control plane cannot let a member go.", owner.title())));
        }
        let (order, reason) = match owner {
            Distribution::Kops => {
                (Order::InPlace, "A new instance takes over its etcd volumes, so no member joins or leaves.")
            }
            _ if old.is_down => (Order::RemoveFirst, IS_DOWN),
            _ if old.may_be_down() => (Order::RemoveFirst, MAY_BE_DOWN),
            Distribution::KubeHetzner => {
                (Order::RemoveFirst, "Terraform makes the new server in the place of the old one.")
            }
            _ => (Order::AddFirst, IS_UP),
        };
        let removal = self.swap(old, order, owner)?;
        (self.changes, self.resize.from, self.resize.to) = (vec![removal], size, size);
        let away = down.len() + usize::from(order == Order::InPlace);
        for step in self.resize.steps.iter_mut().filter(|_| away > 0) {
            step.spare = step.after.map(|after| after.tolerates.saturating_sub(away));
        }
        if self.resize.documented {
            self.warn_of_pods();
            self.add_warnings();
        }
        Ok((Some(order), reason.to_owned()))
    }

    /// Adds the steps, and gives the removal among them.
    fn swap(&mut self, old: &Member, order: Order, owner: Distribution) -> Result<Change, ResizeError> {
        let (cluster, size, members) = (self.cluster, self.from(), &mut self.members_after);
        let index = members.iter().position(|it| it.name == old.name).unwrap_or_default();
        let early = (order == Order::AddFirst).then(|| join(members, old.zone.as_slice()));
        let removal = remove(members, index, cluster);
        let mut addition = early.unwrap_or_else(|| join(members, old.zone.as_slice()));
        addition.title = format!("The new member joins{}.", super::in_zone(old.zone.as_ref()));
        self.is_replacing = true;
        match owner {
            Distribution::Kops => kops::replace(self, &removal),
            Distribution::KubeHetzner => kube_hetzner::replace(self, &removal, &addition),
            _ => {
                let changes =
                    if order == Order::AddFirst { [addition, removal.clone()] } else { [removal.clone(), addition] };
                for (change, from) in changes.iter().zip([size, changes[0].members]) {
                    (self.changes, self.resize.from, self.resize.to) = (vec![change.clone()], from, change.members);
                    let earlier = self.resize.steps.len();
                    // The Salt formula leaves etcd to the operator.
                    if owner == Distribution::Salt {
                        etcd::resize(self)?
                    } else {
                        self.add_steps_of(owner)?
                    }
                    // Each half begins with a backup, and one is enough.
                    if earlier > 0 {
                        self.resize.steps.remove(earlier);
                    }
                }
                self.resize.notes.dedup();
            }
        }
        Ok(removal)
    }

    fn replace_an_api_server(mut self, old: &Member) -> Resize {
        let removal = remove(&mut vec![old.clone()], 0, self.cluster);
        self.step(Instruction::new(
            "Join a new control-plane node as this one was joined, and add it to the load balancer.",
        ));
        self.step(
            Instruction::new("Take the old one out of the load balancer, drain it if it runs, and delete its Node.")
                .run_each([removal.drain(), removal.delete_node()]),
        );
        self.changes = vec![removal];
        self.warn_of_pods();
        let reason = "It holds no member of the datastore, so the quorum does not change.".to_owned();
        Resize {
            replaces: Some(Replacement { node: old.name.to_string(), order: Some(Order::AddFirst), reason }),
            ..self.resize
        }
    }
}
