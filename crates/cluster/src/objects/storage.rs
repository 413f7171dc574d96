use crate::{Disk, HostPath, LabelSelector, Meta, NodeSelector, Present, ResourceList, Resources, Text};

api_structs! {
    pub struct Claim {
        pub metadata: Meta,
        pub spec: ClaimSpec,
        pub status: StorageStatus,
    }

    pub struct ClaimSpec {
        pub access_modes: Box<[Text]>,
        pub storage_class_name: Option<Text>,
        pub volume_name: Text,
        pub volume_mode: Text,
        pub selector: Option<LabelSelector>,
        pub resources: Resources,
    }

    pub struct StorageStatus {
        pub phase: Text,
    }

    pub struct PersistentVolume {
        pub metadata: Meta,
        pub spec: VolumeSpec,
        pub status: StorageStatus,
    }

    pub struct VolumeSpec {
        pub capacity: ResourceList,
        pub access_modes: Box<[Text]>,
        pub storage_class_name: Text,
        pub volume_mode: Text,
        pub node_affinity: VolumeNodeAffinity,
        pub claim_ref: Option<ObjectName>,
        pub csi: Option<Box<CsiSource>>,
        pub host_path: Option<HostPath>,
        pub local: Option<HostPath>,
        pub gce_persistent_disk: Option<Box<Disk>>,
        pub aws_elastic_block_store: Option<Box<Disk>>,
        pub azure_disk: Option<Present>,
        pub nfs: Option<Present>,
        pub iscsi: Option<Present>,
        pub fc: Option<Present>,
        pub rbd: Option<Present>,
        pub cinder: Option<Present>,
        pub vsphere_volume: Option<Present>,
        pub photon_persistent_disk: Option<Present>,
        pub flex_volume: Option<Present>,
    }

    pub struct VolumeNodeAffinity {
        pub required: Option<NodeSelector>,
    }

    pub struct ObjectName {
        pub namespace: Text,
        pub name: Text,
    }

    pub struct CsiSource {
        pub driver: Text,
        pub volume_handle: Text,
    }

    pub struct StorageClass {
        pub metadata: Meta,
        pub provisioner: Text,
        pub volume_binding_mode: Text,
        pub allowed_topologies: Box<[TopologyTerm]>,
    }

    pub struct TopologyTerm {
        pub match_label_expressions: Box<[TopologyValues]>,
    }

    pub struct TopologyValues {
        pub key: Text,
        pub values: Box<[Text]>,
    }

    pub struct CsiNode {
        pub metadata: Meta,
        pub spec: CsiNodeSpec,
    }

    pub struct CsiNodeSpec {
        pub drivers: Box<[CsiNodeDriver]>,
    }

    pub struct CsiNodeDriver {
        pub name: Text,
        pub allocatable: AttachLimit,
    }

    pub struct AttachLimit {
        pub count: Option<u32>,
    }

    pub struct CsiDriver {
        pub metadata: Meta,
        pub spec: CsiDriverSpec,
    }

    pub struct CsiDriverSpec {
        pub attach_required: Option<bool>,
        pub storage_capacity: bool,
    }
}

impl Claim {
    pub fn class_name(&self) -> Option<&Text> {
        let annotated = self.metadata.annotations.get("volume.beta.kubernetes.io/storage-class");
        annotated.or(self.spec.storage_class_name.as_ref()).filter(|name| !name.is_empty())
    }

    /// The scheduler reads the annotation. The phase stands in for it in dumps that were stripped of annotations.
    pub fn is_bound(&self) -> bool {
        let completed = self.metadata.annotations.has("pv.kubernetes.io/bind-completed");
        !self.spec.volume_name.is_empty() && (completed || self.status.phase == "Bound")
    }
}

impl ClaimSpec {
    pub fn has_mode(&self, mode: &str) -> bool {
        self.access_modes.iter().any(|each| each == mode)
    }

    /// Whether only one node at a time can mount it.
    pub fn is_single_node(&self) -> bool {
        !self.has_mode("ReadWriteMany") && !self.has_mode("ReadOnlyMany")
    }
}

impl PersistentVolume {
    /// Whether its data is a folder or a disk of one node.
    pub fn is_on_a_node(&self) -> bool {
        self.spec.host_path.is_some() || self.spec.local.is_some()
    }

    /// Whether it is of a built-in type that the attach/detach controller attaches to a node. A CSI volume's driver
    /// says so itself, and a FlexVolume's does too, out of our sight.
    pub fn has_attachable_source(&self) -> bool {
        let spec = &self.spec;
        let present = [
            &spec.azure_disk,
            &spec.iscsi,
            &spec.fc,
            &spec.rbd,
            &spec.cinder,
            &spec.vsphere_volume,
            &spec.photon_persistent_disk,
        ];
        spec.gce_persistent_disk.is_some()
            || spec.aws_elastic_block_store.is_some()
            || present.iter().any(|source| source.is_some())
    }
}

impl StorageClass {
    pub fn waits_for_a_pod(&self) -> bool {
        self.volume_binding_mode == "WaitForFirstConsumer"
    }
}
