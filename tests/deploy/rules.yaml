# For `promtool test rules`.
rule_files: [../../charts/foldline/files/rules.yaml]
evaluation_interval: 1m
tests:
  - name: one job in three is within 3 hours in `slow`, and two in `quick`
    interval: 1m
    input_series:
      - {series: 'foldline_wall_clock_seconds_bucket{namespace="slow", le="10800.0"}', values: 0+1x60}
      - {series: 'foldline_wall_clock_seconds_bucket{namespace="slow", le="14400.0"}', values: 0+3x60}
      - {series: 'foldline_wall_clock_seconds_bucket{namespace="slow", le="+Inf"}', values: 0+3x60}
      - {series: 'foldline_wall_clock_seconds_bucket{namespace="quick", le="10800.0"}', values: 0+2x60}
      - {series: 'foldline_wall_clock_seconds_bucket{namespace="quick", le="14400.0"}', values: 0+3x60}
      - {series: 'foldline_wall_clock_seconds_bucket{namespace="quick", le="+Inf"}', values: 0+3x60}
      - {series: 'foldline_target_seconds{namespace="slow"}', values: 10800x60}
      - {series: 'foldline_target_seconds{namespace="quick"}', values: 10800x60}
    promql_expr_test:
      - expr: round(foldline:wall_clock_seconds:median1d)
        eval_time: 30m
        exp_samples: [{labels: '{namespace="slow"}', value: 11700}, {labels: '{namespace="quick"}', value: 8100}]
    alert_rule_test:
      - {alertname: FoldlineMedianAboveTarget, eval_time: 10m}
      - alertname: FoldlineMedianAboveTarget
        eval_time: 30m
        exp_alerts:
          - exp_labels: {namespace: slow, severity: warning}
            exp_annotations: {summary: "The last day's median prediction took 3h 15m 0s, and the target is 3 hours."}

  - name: a job passes six hours
    interval: 1m
    input_series:
      - {series: foldline_oldest_job_age_seconds, values: 21000+60x30}
      - {series: foldline_target_seconds, values: 10800x30}
    alert_rule_test:
      - {alertname: FoldlineJobStuck, eval_time: 14m}
      - alertname: FoldlineJobStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A job was accepted 6h 10m 0s ago, and has not ended."}

  - name: geometry's pod goes, search's never warms, accuracy keeps one, and folding rests at none
    interval: 1m
    input_series:
      - {series: 'foldline_ready{component="geometry"}', values: 1x5 stale}
      - {series: 'foldline_ready{component="search"}', values: 0x30}
      - {series: 'foldline_ready{component="accuracy", pod="a"}', values: 1x5 stale}
      - {series: 'foldline_ready{component="accuracy", pod="b"}', values: 1x30}
      - {series: 'foldline_ready{component="folding"}', values: 1x5 stale}
      - {series: 'foldline_tasks{component="folding"}', values: 0x30}
      - {series: foldline_folding_replicas_wanted, values: 1x5 0x25}
    alert_rule_test:
      - alertname: FoldlineServiceDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {component: geometry, severity: critical}
            exp_annotations: {summary: The geometry service has no ready pod.}
          - exp_labels: {component: search, severity: critical}
            exp_annotations: {summary: The search service has no ready pod.}

  - name: half of the jobs fail
    interval: 1m
    input_series:
      - {series: 'foldline_jobs_ended_total{state="failed"}', values: 0+1x30}
      - {series: 'foldline_jobs_ended_total{state="succeeded"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: FoldlineJobsFailing, eval_time: 2m}
      - alertname: FoldlineJobsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "More than a fifth of the last hour's jobs failed."}

  - name: a reply is owed for twelve hours
    interval: 1m
    input_series:
      - {series: foldline_gateway_oldest_reply_age_seconds, values: 42600+60x30}
    alert_rule_test:
      - {alertname: FoldlineReplyOverdue, eval_time: 10m}
      - alertname: FoldlineReplyOverdue
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The gateway has owed a reply for 12h 10m 0s."}
