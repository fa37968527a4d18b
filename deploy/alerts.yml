# Prometheus alert rules. They take the nodes of one cluster to be scraped as one job.
groups:
  - name: klamm
    rules:
      - alert: KlammNodeDown
        expr: up == 0 and on (job, instance) last_over_time(klamm_ready[1d])
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: KlammNodeNotReady
        expr: klamm_ready == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not serve; /readyz and its log say why"
      - alert: KlammNoActiveController
        expr: sum by (job) (klamm_controller_active) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No leader can be replaced until most controllers are up"
      - alert: KlammOfflinePartitions
        expr: max by (job) (klamm_offline_partitions) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} partitions have no leader"
      - alert: KlammUnderMinIsr
        expr: sum by (job) (klamm_under_min_isr_partitions) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} partitions refuse writes with acks=all"
      - alert: KlammUnderReplicated
        expr: sum by (job) (klamm_under_replicated_partitions) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} partitions have a replica that is out of sync"
      - alert: KlammDirectoryOffline
        expr: klamm_directory_offline == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.directory }} on {{ $labels.instance }} has failed"
      - alert: KlammDiskFilling
        expr: klamm_disk_free_bytes / klamm_disk_size_bytes < 0.15
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.directory }} on {{ $labels.instance }} has {{ $value | humanizePercentage }} left"
      - alert: KlammConnectionsNearLimit
        expr: klamm_connections / klamm_connections_limit > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} will soon turn new connections away"
      - alert: KlammConsumerLag
        expr: max by (job, group, topic) (klamm_consumer_lag_records) > 100000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.group }} is {{ $value }} records behind in {{ $labels.topic }}"
