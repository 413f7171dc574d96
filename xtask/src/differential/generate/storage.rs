//! Classes, volumes and claims in every state that the four volume filters tell apart.

use serde_json::{Value, json};

use super::rules::{BETA_ZONE, NAMESPACES, REGION, node_requirement};
use super::{Dice, HOSTNAME, ZONE, ZONES, namespaced, object, one_of, push};
use crate::differential::case::name_of;
use crate::lab::text;

const DRIVERS: [&str; 2] = ["disk.example.com", "file.example.com"];
/// Pods draw their claims from this many in each namespace, so that some share one.
const CLAIMS: usize = 30;
const FREE_VOLUMES: usize = 24;

pub struct Storage<'a> {
    dice: &'a Dice,
    nodes: &'a [String],
    pub objects: Vec<Value>,
}

pub fn class(name: &str, provisioner: &str, binding_mode: &str) -> Value {
    let mut class = object("storage.k8s.io/v1", "StorageClass", name);
    class["provisioner"] = provisioner.into();
    class["volumeBindingMode"] = binding_mode.into();
    class
}

pub fn reachable_from(requirement: Value) -> Value {
    json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [requirement]}]}})
}

impl<'a> Storage<'a> {
    pub fn new(dice: &'a Dice, nodes: &'a [String]) -> Self {
        let mut zonal = class("zonal", DRIVERS[0], "WaitForFirstConsumer");
        zonal["allowedTopologies"] = json!([
            {"matchLabelExpressions": [{"key": ZONE, "values": ["a"]}]},
            {"matchLabelExpressions": [{"key": ZONE, "values": ["b", "c"]}, {"key": "disk", "values": ["ssd"]}]},
        ]);
        let objects = vec![
            zonal,
            class("anywhere", DRIVERS[1], "WaitForFirstConsumer"),
            class("static", "kubernetes.io/no-provisioner", "WaitForFirstConsumer"),
            class("immediate", DRIVERS[0], "Immediate"),
        ];
        let mut storage = Self { dice, nodes, objects };
        nodes.iter().filter(|_| dice.chance(75)).for_each(|node| storage.add_limits(node));
        (0..FREE_VOLUMES).for_each(|number| storage.add_free_volume(number));
        for namespace in NAMESPACES {
            for number in 0..CLAIMS {
                storage.add_claim(namespaced("v1", "PersistentVolumeClaim", namespace, &format!("claim-{number}")));
            }
        }
        storage
    }

    pub fn mount(&mut self, pod: &mut Value) {
        let dice = self.dice;
        for number in 0..dice.pick(&[1, 1, 1, 2, 2, 3]) {
            let name = format!("volume-{number}");
            let mut volume = match dice.roll(1..=100) {
                1..=14 => self.disk(),
                15..=22 => self.ephemeral(pod, &name),
                23..=24 => json!({"persistentVolumeClaim": {"claimName": "missing"}}),
                _ => json!({"persistentVolumeClaim": {"claimName": format!("claim-{}", dice.roll(0..=CLAIMS - 1))}}),
            };
            volume["name"] = name.into();
            push(&mut pod["spec"]["volumes"], volume);
        }
    }

    fn disk(&self) -> Value {
        let (dice, is_read_only) = (self.dice, self.dice.chance(50));
        let target = "iqn.2020-01.com.example:disk";
        let monitors = [dice.pick(&["10.0.0.1:6789", "10.0.0.2:6789"])];
        dice.pick(&[
            json!({"gcePersistentDisk": {"pdName": "disk", "readOnly": is_read_only}}),
            json!({"awsElasticBlockStore": {"volumeID": "vol-1", "readOnly": is_read_only}}),
            json!({"iscsi": {"targetPortal": "10.0.0.1", "iqn": target, "readOnly": is_read_only}}),
            json!({"rbd": {"monitors": monitors, "image": "disk", "readOnly": is_read_only}}),
        ])
    }

    /// Also adds the claim that the ephemeral volume controller would create.
    fn ephemeral(&mut self, pod: &Value, volume: &str) -> Value {
        let (namespace, name) = (text(&pod["metadata"]["namespace"]), name_of(pod));
        let mut claim = namespaced("v1", "PersistentVolumeClaim", namespace, &format!("{name}-{volume}"));
        claim["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "v1", "kind": "Pod", "name": name, "controller": true}]);
        self.add_claim(claim);
        json!({"ephemeral": {"volumeClaimTemplate": {"spec": self.claim_spec("anywhere")}}})
    }

    fn add_limits(&mut self, node: &str) {
        let driver = |name| {
            let mut driver = json!({"name": name, "nodeID": node});
            self.dice.maybe(80, &mut driver, "allocatable", || json!({"count": self.dice.roll(0..=3)}));
            driver
        };
        let mut limits = object("storage.k8s.io/v1", "CSINode", node);
        limits["spec"]["drivers"] = DRIVERS.map(driver).into();
        self.objects.push(limits);
    }

    fn claim_spec(&self, class: &str) -> Value {
        let mode =
            self.dice.pick(&["ReadWriteOnce", "ReadWriteOnce", "ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"]);
        let size = self.dice.pick(&["1Gi", "5Gi", "10G"]);
        json!({"storageClassName": class, "accessModes": [mode], "resources": {"requests": {"storage": size}}})
    }

    fn add_claim(&mut self, mut claim: Value) {
        let dice = self.dice;
        match dice.roll(1..=100) {
            1..=50 => self.bind(&mut claim),
            51..=94 => self.leave_waiting(&mut claim),
            95..=97 => claim["spec"] = self.claim_spec(dice.pick(&["immediate", "", "missing"])),
            // It names a volume, but the binder has not confirmed that.
            _ => {
                claim["spec"] = self.claim_spec("static");
                claim["spec"]["volumeName"] = "free-0".into();
            }
        }
        dice.maybe(2, &mut claim["metadata"], "deletionTimestamp", || "2030-01-01T00:00:00Z");
        self.objects.push(claim);
    }

    fn bind(&mut self, claim: &mut Value) {
        let dice = self.dice;
        let mut volume = self.volume_for(claim, "immediate", 35);
        if dice.chance(35) {
            let labels = &mut volume["metadata"]["labels"];
            labels[dice.pick(&[ZONE, ZONE, BETA_ZONE])] = dice.pick(&["a", "b", "a__c"]).into();
            dice.maybe(25, labels, REGION, || "north");
        }
        volume["status"] = json!({"phase": "Bound"});
        claim["spec"] = self.claim_spec("immediate");
        claim["spec"]["volumeName"] = name_of(&volume).into();
        claim["metadata"]["annotations"] = json!({"pv.kubernetes.io/bind-completed": "yes"});
        claim["status"] = json!({"phase": if dice.chance(3) { "Lost" } else { "Bound" }});
        if dice.chance(98) {
            self.objects.push(volume);
        }
    }

    fn leave_waiting(&mut self, claim: &mut Value) {
        let dice = self.dice;
        let class = dice.pick(&["static", "static", "zonal", "anywhere"]);
        claim["spec"] = self.claim_spec(class);
        dice.maybe(15, &mut claim["spec"], "selector", || json!({"matchLabels": {"speed": "fast"}}));
        dice.maybe(10, &mut claim["spec"], "volumeMode", || "Block");
        let promise = || json!({"volume.kubernetes.io/selected-node": dice.pick(self.nodes)});
        dice.maybe(10, &mut claim["metadata"], "annotations", promise);
        if dice.chance(12) {
            self.objects.push(self.volume_for(claim, class, 90));
        }
    }

    /// No two have the same size: the scheduler breaks such a tie at random, and its verdict on a pod with several
    /// claims would then change from one try to the next.
    fn add_free_volume(&mut self, number: usize) {
        let dice = self.dice;
        let mut volume =
            self.volume(&format!("free-{number}"), dice.pick(&["static", "static", "static", "zonal"]), 95);
        let capacity = &mut volume["spec"]["capacity"]["storage"];
        *capacity = text(capacity).replace("Gi", &format!(".{number:03}Gi")).into();
        dice.maybe(30, &mut volume["metadata"], "labels", || json!({"speed": "fast"}));
        dice.maybe(15, &mut volume["spec"], "volumeMode", || "Block");
        volume["status"] = json!({"phase": if dice.chance(90) { "Available" } else { "Released" }});
        self.objects.push(volume);
    }

    fn volume_for(&self, claim: &Value, class: &str, percent_with_affinity: usize) -> Value {
        let (namespace, name) = (text(&claim["metadata"]["namespace"]), name_of(claim));
        let mut volume = self.volume(&format!("{namespace}-{name}"), class, percent_with_affinity);
        volume["spec"]["claimRef"] = json!({"namespace": namespace, "name": name});
        volume
    }

    fn volume(&self, name: &str, class: &str, percent_with_affinity: usize) -> Value {
        let dice = self.dice;
        let modes: [&[&str]; 3] = [&["ReadWriteOnce"], &["ReadWriteOnce", "ReadWriteMany"], &["ReadWriteOncePod"]];
        let mut volume = object("v1", "PersistentVolume", name);
        volume["spec"] = json!({
            "storageClassName": class, "accessModes": dice.pick(&modes),
            "capacity": {"storage": dice.pick(&["1Gi", "5Gi", "10Gi", "10Gi"])},
        });
        match dice.chance(80) {
            true => volume["spec"]["csi"] = json!({"driver": dice.pick(&DRIVERS), "volumeHandle": name}),
            false => volume["spec"]["hostPath"] = json!({"path": "/data"}),
        }
        dice.maybe(percent_with_affinity, &mut volume["spec"], "nodeAffinity", || match dice.roll(1..=10) {
            1..=4 => reachable_from(one_of(HOSTNAME, &[&dice.pick(self.nodes)])),
            5..=7 => reachable_from(one_of(ZONE, &[dice.pick(&ZONES)])),
            8..=9 => reachable_from(node_requirement(dice)),
            _ => {
                let named = one_of("metadata.name", &[&dice.pick(self.nodes)]);
                json!({"required": {"nodeSelectorTerms": [{"matchFields": [named]}]}})
            }
        });
        volume
    }
}
