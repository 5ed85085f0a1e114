# Alerting rules for Prometheus 2.26 or later. Name the scrape job so that it contains "runvitals".
groups:
  - name: runvitals-runs
    rules:
      # One rule covers every kind of incident, your custom rules included, and the alert has the
      # incident's own `kind` and `severity`. Notes (severity "info") never fire. No rule looks at a
      # run's status: "crashed" and "stalled" come with an incident, and "finished", "stopped" and
      # "ended" are not failures.
      # Looking back five minutes keeps the alert firing while the daemon restarts.
      - alert: RunvitalsIncident
        expr: >-
          last_over_time(runvitals_incident_active{severity!="info"}[5m]) == 1
          unless last_over_time(runvitals_incident_muted[5m]) == 1
        annotations:
          summary: "{{ $labels.run }}: {{ $labels.kind }}"
          description: "The values, log lines and advice are at http://{{ $labels.instance }}/run?name={{ $labels.run | urlquery }}"

  - name: runvitals-daemon
    rules:
      - alert: RunvitalsDown
        expr: up{job=~".*runvitals.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "runvitals on {{ $labels.instance }} cannot be scraped"
          description: "If it is dead, nothing watches its runs. A wrong token looks the same."

      # Remove this rule if runvitals runs only beside jobs, and there are times without one.
      - alert: RunvitalsAbsent
        expr: absent(up{job=~".*runvitals.*"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Prometheus knows of no runvitals daemon"
          description: "No scrape job with runvitals in its name has a target."

      - alert: RunvitalsStuck
        expr: runvitals_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "runvitals on {{ $labels.instance }} has stopped reading"
          description: "Its poll loop is stuck. Look for a hung file system."

      # A run whose log cannot be read or understood raises RunvitalsIncident, of kind "blind".
      - alert: RunvitalsProblem
        expr: runvitals_problems{area!="delivery"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "runvitals on {{ $labels.instance }} has a problem with its {{ $labels.area }}"
          description: "It is named at http://{{ $labels.instance }}/ and in the daemon's log."

      - alert: RunvitalsLagging
        expr: runvitals_tail_lag_bytes > 1e6
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "runvitals is {{ $value | humanize }}B behind on {{ $labels.run }}"
          description: "Alerts for this run come late. The file system is slow, or the daemon lacks CPU."

      - alert: RunvitalsDeliveryFailing
        expr: >-
          sum without (outcome) (increase(runvitals_notifications_total{outcome="retried"}[15m])) > 0
          unless
          sum without (outcome) (increase(runvitals_notifications_total{outcome="sent"}[15m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "runvitals on {{ $labels.instance }} cannot reach {{ $labels.receiver }}"
          description: "Messages are kept and retried. The daemon's log gives the error."

      - alert: RunvitalsMessageLost
        expr: >-
          sum without (outcome)
          (increase(runvitals_notifications_total{outcome="failed"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "runvitals on {{ $labels.instance }} gave up on a message to {{ $labels.receiver }}"
          description: "The daemon's log gives the error. Try the receiver with `runvitals test-alert`."

      - alert: RunvitalsOutboxBacklog
        expr: runvitals_outbox_pending > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "runvitals on {{ $labels.instance }} has {{ $value }} undelivered messages"
          description: "Its outbox has not been empty for 20 minutes."
