//! What Pod Security admission reads of a pod. No value of a sysctl, path of a profile or credential is kept.

use serde::Deserializer;

use crate::{Labels, Named, PodSpec, Text, labels};

const APP_ARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";

api_structs! {
    /// A pod's or a container's. Each fills only its own fields.
    pub struct SecurityContext {
        pub privileged: bool,
        pub allow_privilege_escalation: Option<bool>,
        pub capabilities: Capabilities,
        pub run_as_non_root: Option<bool>,
        pub run_as_user: Option<i64>,
        pub proc_mount: Text,
        pub seccomp_profile: Option<SecurityProfile>,
        pub app_armor_profile: Option<Box<SecurityProfile>>,
        pub se_linux_options: Option<Box<SeLinuxOptions>>,
        pub windows_options: WindowsOptions,
        pub sysctls: Box<[Named]>,
    }

    pub struct Capabilities {
        pub add: Box<[Text]>,
        pub drop: Box<[Text]>,
    }

    pub struct SecurityProfile {
        pub r#type: Text,
    }

    pub struct SeLinuxOptions {
        pub r#type: Text,
        pub user: Text,
        pub role: Text,
    }

    pub struct WindowsOptions {
        pub host_process: bool,
    }
}

impl PodSpec {
    /// The API server turns a template's AppArmor annotations into the field that replaced them, and so do we.
    pub(crate) fn adopt_app_armor_annotations(&mut self, annotations: &Labels) {
        for (key, value) in annotations.iter() {
            let name = key.trim_start_matches(APP_ARMOR_ANNOTATION);
            let mut containers = self.containers.iter_mut().chain(&mut self.init_containers);
            if let Some(container) = containers.find(|container| container.name == name)
                && value == "unconfined"
            {
                let profile = SecurityProfile { r#type: "Unconfined".into() };
                container.security_context.get_or_insert_default().app_armor_profile = Some(Box::new(profile));
            }
        }
    }
}

pub(super) fn app_armor_annotations<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Labels, D::Error> {
    Ok(labels::pairs(deserializer, |key| key.starts_with(APP_ARMOR_ANNOTATION))?.into_iter().collect())
}
