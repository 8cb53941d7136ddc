# Alert rules for the output of `peakflow metrics`. The times suit a lab that is checked at least once a day.
groups:
  - name: peakflow
    rules:
      - alert: GpuHardwareFault
        expr: peakflow_open_findings{kind=~"hardware|failure"} > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.machine }}: {{ $labels.UUID }} has a finding of the kind {{ $labels.kind }}"
          description: "`peakflow check --machine {{ $labels.machine }}` gives the cause and what to do."
      - alert: GpuSlowOrSilent
        expr: peakflow_open_findings{kind!~"hardware|failure"} > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.machine }}: {{ $labels.UUID }} has a finding of the kind {{ $labels.kind }}"
          description: "`peakflow check --machine {{ $labels.machine }}` gives the cause and what to do."
      - alert: GpuNotMeasured
        expr: time() - peakflow_last_measured_timestamp_seconds > 14 * 86400
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.machine }}: {{ $labels.UUID }} has not been measured for two weeks"
      - alert: PeakflowNotChecking
        expr: time() - peakflow_check_timestamp_seconds > 2 * 86400 or peakflow_check_complete == 0 or absent(peakflow_check_complete)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "peakflow's metrics are old, incomplete or gone, so the other alerts may be silent"
