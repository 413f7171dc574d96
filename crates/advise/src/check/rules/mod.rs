//! A file for each finding: its code, its help, its test of the cluster, and its own tests.

mod applications_on_control_plane;
mod blanket_toleration;
mod budget_blocks_move;
mod control_plane_not_found;
mod control_plane_only;
mod control_plane_partly_tainted;
mod control_plane_softly_tainted;
mod control_plane_untainted;
mod daemon_set_evicted;
mod data_on_control_plane;
mod even_member_count;
mod no_quorum_margin;
mod node_name_bypass;
mod role_label_missing;
mod single_member;
mod taint_configured_but_absent;
mod taint_not_configured;
mod too_little_reserved;
mod volume_waits_on_tainted_node;
mod zone_holds_quorum;

use super::Rule;

/// In the order in which findings of one severity are shown.
pub static RULES: &[Rule] = &[
    control_plane_not_found::RULE,
    control_plane_untainted::RULE,
    control_plane_partly_tainted::RULE,
    control_plane_softly_tainted::RULE,
    control_plane_only::RULE,
    applications_on_control_plane::RULE,
    too_little_reserved::RULE,
    data_on_control_plane::RULE,
    volume_waits_on_tainted_node::RULE,
    budget_blocks_move::RULE,
    blanket_toleration::RULE,
    node_name_bypass::RULE,
    daemon_set_evicted::RULE,
    taint_configured_but_absent::RULE,
    taint_not_configured::RULE,
    role_label_missing::RULE,
    single_member::RULE,
    even_member_count::RULE,
    no_quorum_margin::RULE,
    zone_holds_quorum::RULE,
];
