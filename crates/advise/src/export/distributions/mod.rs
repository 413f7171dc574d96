//! Each distribution's own syntax for what is wanted.

mod k0s;
mod k3s;
mod k3s_charts;
mod kops;
mod kube_hetzner;
mod kubeadm;
mod kubespray;
mod microk8s;
mod openshift;
mod salt;
mod talos;
mod unknown;

use cluster::Taint;

use super::{Native, Wanted};
use crate::distribution::Distribution;
use crate::distribution::k3s::K3S;
use crate::distribution::rke2::RKE2;

pub(super) fn native(wanted: &mut Wanted) -> Native {
    match wanted.distribution {
        Distribution::K0s => k0s::export(wanted),
        Distribution::K3s => k3s::export(&K3S, wanted),
        Distribution::Kops => kops::export(wanted),
        Distribution::KubeHetzner => kube_hetzner::export(wanted),
        Distribution::Kubeadm | Distribution::Kubespray => kubeadm::export(wanted),
        Distribution::MicroK8s => microk8s::export(wanted),
        Distribution::OpenShift => openshift::export(wanted),
        Distribution::Rke2 => k3s::export(&RKE2, wanted),
        Distribution::Salt => salt::export(wanted),
        Distribution::Talos => talos::export(wanted),
        Distribution::Managed | Distribution::Unknown => unknown::export(wanted),
    }
}

/// `KEY=:EFFECT` even with no value, as old kubelets and kOps write a taint.
fn with_equals_sign(taint: &Taint) -> String {
    format!("{}={}:{}", taint.key, taint.value, taint.effect)
}
