use crate::{Kind, Labels, Text};

api_structs! {
    pub struct Meta {
        pub name: Text,
        pub namespace: Text,
        pub uid: Text,
        pub resource_version: Text,
        pub creation_timestamp: Text,
        pub deletion_timestamp: Option<Text>,
        pub finalizers: Box<[Text]>,
        pub labels: Labels,
        /// Only those that [`crate::kept`] lists.
        #[serde(deserialize_with = "crate::kept::annotations")]
        pub annotations: Labels,
        pub owner_references: Box<[Owner]>,
    }

    pub struct Owner {
        pub api_version: Text,
        pub kind: Text,
        pub name: Text,
        pub controller: Option<bool>,
    }

    pub struct Condition {
        pub r#type: Text,
        pub status: Text,
        pub reason: Text,
    }

    /// A part of an object of which we need to know only that it is there.
    pub struct Present {}

    pub struct Namespace {
        pub metadata: Meta,
        pub status: NamespaceStatus,
    }

    pub struct NamespaceStatus {
        pub phase: Text,
    }

    pub struct ConfigMap {
        pub metadata: Meta,
        pub data: Labels,
    }
}

impl Meta {
    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    /// The owner that manages this object.
    pub fn controlling_owner(&self) -> Option<&Owner> {
        let owners = || self.owner_references.iter();
        owners()
            .find(|owner| owner.controller == Some(true))
            .or_else(|| owners().find(|owner| owner.controller.is_none() && owner.built_in_controller().is_some()))
    }

    /// `namespace/name`, or the name alone where there is no namespace.
    pub fn path(&self) -> String {
        if self.namespace.is_empty() { self.name.to_string() } else { format!("{}/{}", self.namespace, self.name) }
    }
}

impl Owner {
    pub fn built_in_controller(&self) -> Option<Kind> {
        Kind::of(&self.api_version, &self.kind).filter(|kind| kind.is_controller())
    }
}

impl Namespace {
    pub fn is_terminating(&self) -> bool {
        self.status.phase == "Terminating" || self.metadata.is_deleting()
    }
}

impl ConfigMap {
    pub const JOURNAL_NAMESPACE: &str = "kube-system";
    pub const JOURNAL_NAME: &str = "quarterdeck";
}

pub(crate) fn holds(conditions: &[Condition], name: &str) -> bool {
    conditions.iter().any(|condition| condition.r#type == name && condition.status == "True")
}
