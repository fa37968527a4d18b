# Run by `promtool test rules deploy/alerts.test.yml`.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="k", instance="a"}', values: 1+0x20 }
      - { series: 'up{job="k", instance="b"}', values: 1 1 0+0x18 }
      - { series: 'up{job="other", instance="c"}', values: 0+0x20 }
      - { series: 'klamm_ready{job="k", instance="a"}', values: 1+0x20 }
      - { series: 'klamm_ready{job="k", instance="b"}', values: 1 1 stale }
      - { series: 'klamm_controller_active{job="k", instance="a"}', values: 0+0x20 }
      - { series: 'klamm_controller_active{job="k", instance="b"}', values: 1 1 stale }
      - { series: 'klamm_under_replicated_partitions{job="k", instance="a"}', values: 0 0 3+0x18 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 1m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="KlammNodeDown", instance="b"}', value: 1 }
          - { labels: '{alertname="KlammNoActiveController"}', value: 1 }
          - { labels: '{alertname="KlammUnderReplicated"}', value: 1 }
