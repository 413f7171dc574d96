//! Follows k8s.io/pod-security-admission: `api/helpers.go`, and a `policy/check_*.go` for each control.
//!
//! Only a namespace's `enforce` label is seen. The server's configuration may set a default level, or exempt
//! namespaces and RuntimeClasses, and no API shows it.

use cluster::{Cluster, Container, PodSpec, SecurityContext, SecurityProfile, Text, Version, Volume};

use super::Refusal;

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
const ENFORCE_VERSION: &str = "pod-security.kubernetes.io/enforce-version";

const BASELINE_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

/// Each with the release from which it is allowed.
const SAFE_SYSCTLS: [(&str, u32); 14] = [
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
    ("net.ipv4.tcp_notsent_lowat", 37),
    ("net.ipv4.tcp_slow_start_after_idle", 37),
];
const SELINUX_TYPES: [(&str, u32); 5] =
    [("", 0), ("container_t", 0), ("container_init_t", 0), ("container_kvm_t", 0), ("container_engine_t", 31)];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    Baseline,
    Restricted,
}

/// A control of the Pod Security Standards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Control {
    HostNamespaces,
    HostProcess,
    Privileged,
    AddedCapabilities,
    HostPathVolumes,
    HostPorts,
    HostProbes,
    AppArmor,
    SeLinux,
    ProcMount,
    Unconfined,
    Sysctls,
    VolumeTypes,
    StrictCapabilities,
    RootUser,
    PrivilegeEscalation,
    RunAsNonRoot,
    SeccompUnset,
    KeptCapabilities,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Violation {
    pub control: Control,
    /// What breaks it, where the control does not say: fields, capabilities, volumes, ports or sysctls.
    pub values: Vec<Text>,
}

impl Control {
    /// Whether `baseline` has it too.
    pub fn is_of_baseline(self) -> bool {
        !self.demands_a_field() && !matches!(self, Self::VolumeTypes | Self::StrictCapabilities | Self::RootUser)
    }

    /// Whether a pod breaks it by leaving a field unset.
    fn demands_a_field(self) -> bool {
        matches!(self, Self::PrivilegeEscalation | Self::RunAsNonRoot | Self::SeccompUnset | Self::KeptCapabilities)
    }
}

pub(super) fn refusal(
    cluster: &Cluster,
    namespace: &str,
    spec: &PodSpec,
    twin: Option<&PodSpec>,
    may_be_mutated: impl Fn() -> bool,
) -> Option<Refusal> {
    let labels = &cluster.namespaces.named(namespace)?.metadata.labels;
    let level = match labels.get(ENFORCE)?.as_str() {
        "privileged" => return None,
        "baseline" => Level::Baseline,
        _ => Level::Restricted,
    };
    let version = labels.get(ENFORCE_VERSION).and_then(|text| Version::parse(text));
    let Version(release) = cluster.version().min(version.unwrap_or(Version(u32::MAX)));

    let mut violations = Checks::run(spec, level, release);
    if let Some(twin) = twin {
        // What the twin keeps although its template does not, a webhook has put right.
        let of_twin = Checks::run(twin, level, release);
        violations.retain(|violation| of_twin.iter().any(|it| it.control == violation.control));
    }
    if cluster.coverage.lacks_admission_fields || fills_security_contexts(cluster) {
        violations.retain(|violation| !violation.control.demands_a_field());
    }
    if violations.is_empty() {
        return None;
    }
    // A twin that breaks the level is nearly always older than the label. These are the exemptions in common use.
    let may_be_exempt = namespace == "kube-system" || (twin.is_some() && !spec.runtime_class_name.is_empty());
    let may_be_filled_in =
        twin.is_none() && violations.iter().all(|it| it.control.demands_a_field()) && may_be_mutated();
    Some(Refusal::PodSecurity { level, version, violations, is_certain: !may_be_exempt && !may_be_filled_in })
}

/// OpenShift's SecurityContextConstraints set what `restricted` demands, before it is checked.
fn fills_security_contexts(cluster: &Cluster) -> bool {
    cluster.nodes.iter().next().is_some_and(|node| node.metadata.labels.has("node.openshift.io/os_id"))
}

struct Checks<'a> {
    spec: &'a PodSpec,
    level: Level,
    /// The minor version of the policy.
    release: u32,
    violations: Vec<Violation>,
}

impl<'a> Checks<'a> {
    fn run(spec: &'a PodSpec, level: Level, release: u32) -> Vec<Violation> {
        let mut checks = Self { spec, level, release, violations: Vec::new() };
        checks.host_access();
        checks.privileges();
        if level == Level::Restricted {
            checks.restricted();
        }
        checks.violations.sort();
        checks.violations
    }

    fn host_access(&mut self) {
        let spec = self.spec;
        let shared = [("hostNetwork", spec.host_network), ("hostPID", spec.host_pid), ("hostIPC", spec.host_ipc)];
        self.forbid(
            Control::HostNamespaces,
            shared.iter().filter(|(_, is_set)| *is_set).map(|&(field, _)| field.into()),
        );
        let host_paths = spec.volumes.iter().filter(|volume| volume.host_path.is_some());
        self.forbid(Control::HostPathVolumes, host_paths.map(|volume| volume.name.clone()));
        let ports = spec.all_containers().flat_map(|container| container.host_ports());
        self.forbid(Control::HostPorts, ports.map(|port| port.host_port.to_string().into()));
        self.fail_if(Control::HostProbes, self.release >= 34 && spec.all_containers().any(Container::probes_a_host));
        self.fail_if(Control::HostProcess, self.contexts().any(|it| it.windows_options.host_process));
    }

    fn privileges(&mut self) {
        let release = self.release;
        let is_among =
            |allowed: &[(&str, u32)], name: &Text| allowed.iter().any(|&(it, since)| name == it && release >= since);
        self.fail_if(Control::Privileged, self.contexts().any(|it| it.privileged));

        let added = self.contexts().flat_map(|it| &it.capabilities.add).cloned();
        let (usual, others): (Vec<_>, Vec<_>) = added.partition(|name| BASELINE_CAPABILITIES.contains(&name.as_str()));
        self.forbid(Control::AddedCapabilities, others.into_iter());
        if self.level == Level::Restricted && release >= 22 && !self.is_windows() {
            self.forbid(Control::StrictCapabilities, usual.into_iter().filter(|name| name != "NET_BIND_SERVICE"));
        }

        let mut app_armor = self.contexts().filter_map(|it| it.app_armor_profile.as_deref());
        self.fail_if(Control::AppArmor, app_armor.any(is_unconfined));
        let mut seccomp = self.contexts().filter_map(|it| it.seccomp_profile.as_ref());
        self.fail_if(Control::Unconfined, release >= 19 && seccomp.any(is_unconfined));
        let mut se_linux = self.contexts().filter_map(|it| it.se_linux_options.as_deref());
        let is_custom =
            se_linux.any(|it| !is_among(&SELINUX_TYPES, &it.r#type) || !it.user.is_empty() || !it.role.is_empty());
        self.fail_if(Control::SeLinux, is_custom);

        let unmasks = self.contexts().any(|it| !it.proc_mount.is_empty() && it.proc_mount != "Default");
        self.fail_if(Control::ProcMount, unmasks && !(self.level == Level::Baseline && self.has_user_namespace()));
        let sysctls = self.contexts().flat_map(|it| &it.sysctls).map(|sysctl| &sysctl.name);
        self.forbid(Control::Sysctls, sysctls.filter(|name| !is_among(&SAFE_SYSCTLS, name)).cloned());
    }

    fn restricted(&mut self) {
        let (spec, release, unset) = (self.spec, self.release, SecurityContext::default());
        let of_pod = spec.security_context.as_deref().unwrap_or(&unset);
        let of_containers = || spec.all_containers().map(|it| it.security_context.as_deref().unwrap_or(&unset));

        let is_restricted = |volume: &&Volume| {
            let is_claim = volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some();
            // Reading drops the other allowed types, and a host path is a violation already.
            !is_claim && volume.empty_dir.is_none() && volume.csi.is_none() && volume.host_path.is_none()
        };
        self.forbid(Control::VolumeTypes, spec.volumes.iter().filter(is_restricted).map(|volume| volume.name.clone()));
        if !self.has_user_namespace() {
            self.fail_if(Control::RootUser, release >= 23 && self.contexts().any(|it| it.run_as_user == Some(0)));
            let may_be_root = of_containers().any(|it| it.run_as_non_root.or(of_pod.run_as_non_root) != Some(true));
            self.fail_if(Control::RunAsNonRoot, may_be_root || of_pod.run_as_non_root == Some(false));
        }
        if !self.is_windows() {
            let escalates = of_containers().any(|it| it.allow_privilege_escalation != Some(false));
            self.fail_if(Control::PrivilegeEscalation, release >= 8 && escalates);
            let lacks_seccomp =
                of_pod.seccomp_profile.is_none() && of_containers().any(|it| it.seccomp_profile.is_none());
            self.fail_if(Control::SeccompUnset, release >= 19 && lacks_seccomp);
            let keeps = of_containers().any(|it| !it.capabilities.drop.iter().any(|name| name == "ALL"));
            self.fail_if(Control::KeptCapabilities, release >= 22 && keeps);
        }
    }

    /// The pod's own, and each container's.
    fn contexts(&self) -> impl Iterator<Item = &'a SecurityContext> + use<'a> {
        let of_containers = self.spec.all_containers().filter_map(|container| container.security_context.as_deref());
        self.spec.security_context.as_deref().into_iter().chain(of_containers)
    }

    /// From 1.25 the controls that only Linux has leave a Windows pod alone.
    fn is_windows(&self) -> bool {
        self.release >= 25 && self.spec.os.as_ref().is_some_and(|os| os.name == "windows")
    }

    /// From 1.35 a pod may be root inside a user namespace of its own.
    fn has_user_namespace(&self) -> bool {
        self.release >= 35 && self.spec.host_users == Some(false)
    }

    fn fail_if(&mut self, control: Control, is_broken: bool) {
        if is_broken {
            self.violations.push(Violation { control, values: Vec::new() });
        }
    }

    fn forbid(&mut self, control: Control, values: impl Iterator<Item = Text>) {
        let mut values: Vec<_> = values.collect();
        values.sort();
        values.dedup();
        if !values.is_empty() {
            self.violations.push(Violation { control, values });
        }
    }
}

fn is_unconfined(profile: &SecurityProfile) -> bool {
    profile.r#type != "RuntimeDefault" && profile.r#type != "Localhost"
}
