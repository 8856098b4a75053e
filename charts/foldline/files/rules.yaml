groups:
  - name: foldline
    rules:
      - record: foldline:wall_clock_seconds:median1d
        expr: histogram_quantile(0.5, sum by (namespace, le) (increase(foldline_wall_clock_seconds_bucket[1d])))
      - record: foldline:stage_seconds:mean1h
        expr: >
          sum by (namespace, stage) (rate(foldline_stage_seconds_sum[1h]))
          / sum by (namespace, stage) (rate(foldline_stage_seconds_count[1h]))
      - record: foldline:ready_pods
        expr: sum by (namespace, component) (foldline_ready)

      - alert: FoldlineMedianAboveTarget
        expr: foldline:wall_clock_seconds:median1d > on (namespace) max by (namespace) (foldline_target_seconds)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The last day's median prediction took {{ $value | humanizeDuration }}, and the target is 3 hours.
      - alert: FoldlineJobStuck
        expr: max by (namespace) (foldline_oldest_job_age_seconds) > 2 * max by (namespace) (foldline_target_seconds)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job was accepted {{ $value | humanizeDuration }} ago, and has not ended.
      - alert: FoldlineServiceDown
        # It was there in the last week, and has no ready pod now. Folding may rest at none while it has no work.
        expr: >
          max_over_time(foldline:ready_pods[1w])
          unless foldline:ready_pods > 0
          unless (
            sum by (namespace, component) (foldline_tasks{component="folding"}) == 0
            and on (namespace) foldline_folding_replicas_wanted == 0
          )
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.component }} service has no ready pod.
      - alert: FoldlineJobsFailing
        expr: >
          sum by (namespace) (increase(foldline_jobs_ended_total{state="failed"}[1h]))
          > 2 + 0.2 * sum by (namespace) (increase(foldline_jobs_ended_total[1h]))
        labels: {severity: warning}
        annotations:
          summary: More than a fifth of the last hour's jobs failed.
      - alert: FoldlineReplyOverdue
        expr: max by (namespace) (foldline_gateway_oldest_reply_age_seconds) > 12 * 3600
        labels: {severity: warning}
        annotations:
          summary: The gateway has owed a reply for {{ $value | humanizeDuration }}.
