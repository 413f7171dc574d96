//! What the Kubernetes scheduler and controllers would do.

pub mod quorum;

pub struct Model<'a> {
    pub cluster: &'a cluster::Cluster,
}

impl<'a> Model<'a> {
    pub fn new(cluster: &'a cluster::Cluster) -> Self {
        Self { cluster }
    }
}
