//! A file for each finding: its code, its help, its test of the cluster, and its own tests.

mod addresses_will_close;
mod applications_on_control_plane;
mod blanket_toleration;
mod budget_blocks_move;
mod budget_never_allows_eviction;
mod control_plane_not_found;
mod control_plane_only;
mod control_plane_partly_tainted;
mod control_plane_softly_tainted;
mod control_plane_untainted;
mod daemon_set_evicted;
mod daemon_set_has_no_node;
mod data_on_control_plane;
mod even_member_count;
mod eviction_threshold_too_low;
mod job_has_no_node;
mod leftover_pods;
mod load_balancer_unannounced;
mod no_quorum_margin;
mod no_spare_worker;
mod node_agent_missing;
mod node_name_bypass;
mod pods_not_read;
mod role_label_missing;
mod role_mismatch;
mod rollout_stalled_by_taint;
mod service_lb_on_control_plane;
mod shut_out_by_taint;
mod single_member;
mod single_replica_dns;
mod single_replica_webhook;
mod taint_configured_but_absent;
mod taint_not_configured;
mod tainted_without_worker;
mod too_little_reserved;
mod upgrade_agent_shut_out;
mod volume_waits_on_tainted_node;
mod zone_holds_quorum;

use super::Rule;

/// In the order in which findings of one severity are shown.
pub static RULES: &[Rule] = &[
    control_plane_not_found::RULE,
    pods_not_read::RULE,
    control_plane_untainted::RULE,
    control_plane_partly_tainted::RULE,
    control_plane_softly_tainted::RULE,
    tainted_without_worker::RULE,
    control_plane_only::RULE,
    applications_on_control_plane::RULE,
    too_little_reserved::RULE,
    eviction_threshold_too_low::RULE,
    leftover_pods::RULE,
    shut_out_by_taint::RULE,
    rollout_stalled_by_taint::RULE,
    job_has_no_node::RULE,
    daemon_set_has_no_node::RULE,
    node_agent_missing::RULE,
    upgrade_agent_shut_out::RULE,
    role_mismatch::RULE,
    load_balancer_unannounced::RULE,
    addresses_will_close::RULE,
    service_lb_on_control_plane::RULE,
    single_replica_dns::RULE,
    single_replica_webhook::RULE,
    no_spare_worker::RULE,
    data_on_control_plane::RULE,
    volume_waits_on_tainted_node::RULE,
    budget_blocks_move::RULE,
    budget_never_allows_eviction::RULE,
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
