# A Prometheus rule file. Every replica reports the same figures, so each rule takes the worst.
groups:
  - name: quarterdeck
    rules:
      - alert: QuarterdeckControlPlaneOpen
        expr: max(quarterdeck_control_plane_nodes - quarterdeck_isolated_nodes) > 0 unless max(quarterdeck_waiting{reason="NoWorker"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} control-plane nodes lack the taint"
          description: The Events on those nodes say why.
      - alert: QuarterdeckApplicationsOnControlPlane
        expr: max(quarterdeck_applications_on_control_plane) > 0 and max(quarterdeck_isolated_nodes) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} applications run on a tainted control plane"
          description: A taint moves no pod. See `quarterdeck plan --move`, or ignore the finding in the policy.
      - alert: QuarterdeckNoQuorumMargin
        expr: min(quarterdeck_quorum_margin and quarterdeck_quorum_voters >= 3) < 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The next failure of a voter stops the control plane
          description: See `quarterdeck quorum`, and bring the member back before any maintenance.
      - alert: QuarterdeckFinding
        expr: max by (code) (quarterdeck_findings{severity="error"}) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "quarterdeck check reports {{ $labels.code }}"
          description: Run `quarterdeck check` for the objects and the remedy.
      - alert: QuarterdeckCannotKeepTaint
        expr: max by (reason) (max_over_time(quarterdeck_waiting{reason=~"BackingOff|WriteFailed|CannotPlan"}[5m])) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The controller cannot keep the taint in place: {{ $labels.reason }}"
          description: Its log and Events give the cause.
      - alert: QuarterdeckPolicyInvalid
        expr: min(quarterdeck_policy_valid) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The controller runs on its last good policy, and would not start again
          description: Its log gives the line and the cause.
      - alert: QuarterdeckWatchesFailing
        expr: max(quarterdeck_watches_failing) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The controller cannot see the whole cluster
          description: Its log names the kinds and the cause.
      - alert: QuarterdeckNoLeader
        expr: absent(quarterdeck_leader == 1 or quarterdeck_audit == 1)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: No controller is at work
          description: A control-plane node that joins now stays untainted.
