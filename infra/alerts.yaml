# Example Prometheus rules for the metrics at /metrics. Fit the thresholds to your own streams.
groups:
  - name: continuum
    rules:
      - alert: ContinuumDown
        expr: absent(continuum_stuck)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No process is giving metrics, so the log's retention is running against the archive.
      - alert: ContinuumStuck
        expr: continuum_stuck > 0
        labels: { severity: page }
        annotations:
          summary: Work is failing or getting nowhere. /healthz says which.
      - alert: ContinuumRecordsLost
        expr: max by (stream) (continuum_stream_holes{kind="lost"}) > 0
        labels: { severity: page }
        annotations:
          summary: The log dropped records of {{ $labels.stream }} before they were archived.
      - alert: ContinuumBacklogGrowing
        expr: continuum_stream_backlog_offsets > 100000 and deriv(continuum_stream_backlog_offsets[10m]) > 0
        for: 10m
        labels: { severity: page }
        annotations:
          summary: The backlog of {{ $labels.stream }} is growing.
      # This is zero for a quiet stream. To be told when one that should never be quiet is, alert on stream_lag_seconds.
      - alert: ContinuumReadingBehind
        expr: max by (stream) (continuum_stream_read_lag_seconds) > 600
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Reading of {{ $labels.stream }} is over ten minutes behind its log, or the log can't be reached.
      - alert: ContinuumStreamFailing
        expr: max by (stream) (continuum_stream_failing_seconds) > 300
        labels: { severity: page }
        annotations:
          summary: Reading or archiving {{ $labels.stream }} is failing. "continuum status" has the error.
      - alert: ContinuumJobFailing
        expr: max by (job_name) (continuum_job_failing_seconds) > 300
        labels: { severity: page }
        annotations:
          summary: Job {{ $labels.job_name }} is failing. "continuum status" has the error.
      - alert: ContinuumResultsBehind
        expr: max by (job_name) (continuum_job_lag_seconds) > 600
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.job_name }} lacks records that were read over ten minutes ago."
      - alert: ContinuumJoinStalled
        expr: max by (job_name, join) (continuum_join_pending_records{reason="stalled"}) > 0
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: One side of join {{ $labels.join }} in {{ $labels.job_name }} has fallen behind the other.
      - alert: ContinuumRejects
        expr: max by (stream) (increase(continuum_stream_records_total{outcome="rejected"}[10m])) > 0
        labels: { severity: ticket }
        annotations:
          summary: Messages of {{ $labels.stream }} don't decode.
      - alert: ContinuumSinkFailing
        expr: max by (job_name, sink) (continuum_sink_failing_seconds) > 300
        labels: { severity: page }
        annotations:
          summary: Sink {{ $labels.sink }} of {{ $labels.job_name }} is failing. Its changes are being kept.
      - alert: ContinuumSinkRejects
        expr: max by (job_name, sink) (continuum_sink_rejected_rows) > 0
        labels: { severity: ticket }
        annotations:
          summary: Sink {{ $labels.sink }} of {{ $labels.job_name }} has refused rows. "continuum rejects" lists them.
      - alert: ContinuumRefreshSlow
        expr: histogram_quantile(0.99, sum by (job_name, le) (rate(continuum_refresh_duration_seconds_bucket[10m]))) > 10
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: Refreshes of {{ $labels.job_name }} take over ten seconds.
