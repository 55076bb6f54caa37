# Prometheus rules. With the Prometheus operator, this is the spec of a PrometheusRule.
groups:
  - name: labspawner
    rules:
      - alert: LabspawnerCannotSeeTheCluster
        expr: min by (job) (labspawner_watch_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The hub cannot watch Kubernetes, so it refuses every launch in a lab.
          description: Read the hub's log, and run labspawner doctor.
      - alert: LabspawnerHasNoLeader
        expr: max by (job) (labspawner_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: This hub does not hold its Lease, so it prepares no lab and starts nothing that waits.
          description: kubectl get lease labspawner shows the holder. Look for a second hub in the namespace.
      - alert: LabspawnerControllerIsFailing
        expr: max by (job, controller) (labspawner_controller_failing) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.controller }} controller keeps failing.
          description: The hub's log has each key that fails, with its error.
      - alert: LabspawnerLabsAreNotReady
        expr: sum by (job) (labspawner_labs{state=~"failed|pending|preparing"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} labs are not ready."
          description: kubectl get labs --output wide shows each one's problem.
      - alert: LabspawnerStartsAreFailing
        expr: sum by (job, code) (increase(labspawner_failures_total{code!="out_of_memory"}[30m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Notebooks keep failing with {{ $labels.code }}.
          description: The audit in the admin's panel has each failure.
      - alert: LabspawnerClusterIsFull
        expr: sum by (job) (increase(labspawner_refusals_total{code="cluster_full"}[1h])) > 10
        labels: {severity: info}
        annotations:
          summary: Launches are often refused for want of hardware.
          description: The admin's panel shows who holds each card, and which are idle.
      - alert: LabspawnerBookingIsBroken
        expr: labspawner_bookings{state="broken"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A booking has lost cards, and no others are free.
          description: The admin's panel lists the bookings, and the nodes that are out of service.
      - alert: LabspawnerTenantDiskIsNearlyFull
        expr: labspawner_tenant_used{resource="disk"} / labspawner_tenant_cap{resource="disk"} > 0.9
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Tenant {{ $labels.tenant }} has used {{ $value | humanizePercentage }} of its disk.
          description: New notebooks need disk for their workspace. Delete volumes, or raise the cap.
