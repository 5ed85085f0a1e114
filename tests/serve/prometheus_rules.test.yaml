# Cases for `promtool test rules`. Each alert has one that fires and one that stays quiet.
rule_files: [../../rules/prometheus/runvitals.rules.yaml]
evaluation_interval: 1m

tests:
  - name: an incident fires at once, outlasts a restart, escalates and ends; a note never fires
    interval: 1m
    input_series:
      - series: runvitals_incident_active{instance="n:9779", run="ppo/a b", kind="kl_blowup", severity="warning"}
        values: 0 1 stale _ 1 0 0 0
      - series: runvitals_incident_active{instance="n:9779", run="ppo/a b", kind="kl_blowup", severity="critical"}
        values: 0 0 stale _ 0 1 1 0
      - series: runvitals_incident_active{instance="n:9779", run="ppo/a b", kind="loss_divergence", severity="info"}
        values: 1x7
    alert_rule_test:
      - {eval_time: 0m, alertname: RunvitalsIncident, exp_alerts: []}
      - eval_time: 1m
        alertname: RunvitalsIncident
        exp_alerts: &warning
          - exp_labels: {instance: "n:9779", run: ppo/a b, kind: kl_blowup, severity: warning}
            exp_annotations: &words
              summary: "ppo/a b: kl_blowup"
              description: The values, log lines and advice are at http://n:9779/run?name=ppo%2Fa+b
      - {eval_time: 3m, alertname: RunvitalsIncident, exp_alerts: *warning}
      - eval_time: 5m
        alertname: RunvitalsIncident
        exp_alerts:
          - exp_labels: {instance: "n:9779", run: ppo/a b, kind: kl_blowup, severity: critical}
            exp_annotations: *words
      - {eval_time: 7m, alertname: RunvitalsIncident, exp_alerts: []}

  - name: an incident is silent while it is muted
    interval: 1m
    input_series:
      - series: runvitals_incident_active{instance="n:9779", run="ppo/a b", kind="kl_blowup", severity="warning"}
        values: 1 1 stale 1
      - series: runvitals_incident_muted{instance="n:9779", run="ppo/a b", kind="kl_blowup", severity="warning"}
        values: 1 1 stale 0
    alert_rule_test:
      - {eval_time: 1m, alertname: RunvitalsIncident, exp_alerts: []}
      - {eval_time: 2m, alertname: RunvitalsIncident, exp_alerts: []}
      - {eval_time: 3m, alertname: RunvitalsIncident, exp_alerts: *warning}

  - name: a mute of one kind hides no other
    interval: 1m
    input_series:
      - series: runvitals_incident_active{instance="n:9779", run="ppo/a b", kind="kl_blowup", severity="warning"}
        values: 1 1
      - series: runvitals_incident_active{instance="n:9779", run="ppo/a b", kind="nonfinite", severity="warning"}
        values: 1 1
      - series: runvitals_incident_muted{instance="n:9779", run="ppo/a b", kind="nonfinite", severity="warning"}
        values: 1 1
    alert_rule_test:
      - {eval_time: 1m, alertname: RunvitalsIncident, exp_alerts: *warning}

  - name: a dead daemon, but not one missed scrape or another job
    interval: 1m
    input_series:
      - {series: 'up{job="ml/runvitals", instance="dead"}', values: 1 0x20}
      - {series: 'up{job="runvitals", instance="restarted"}', values: 1 1 1 0 1x20}
      - {series: 'up{job="node", instance="other"}', values: 0x20}
    alert_rule_test:
      - eval_time: 3m
        alertname: RunvitalsDown
        exp_alerts:
          - exp_labels: {job: ml/runvitals, instance: dead, severity: critical}
            exp_annotations:
              summary: runvitals on dead cannot be scraped
              description: If it is dead, nothing watches its runs. A wrong token looks the same.
      - {eval_time: 20m, alertname: RunvitalsAbsent, exp_alerts: []}

  - name: no daemon at all
    interval: 1m
    input_series:
      - {series: 'up{job="node", instance="other"}', values: 1x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: RunvitalsAbsent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Prometheus knows of no runvitals daemon
              description: No scrape job with runvitals in its name has a target.

  - name: a stuck, blind or lagging tailer, but not one that catches up
    interval: 1m
    input_series:
      - {series: 'runvitals_healthy{instance="a"}', values: 1 0x20}
      - {series: 'runvitals_healthy{instance="b"}', values: 1 1 1 0 1x20}
      - {series: 'runvitals_problems{instance="a", area="input"}', values: 1x20}
      - {series: 'runvitals_problems{instance="b", area="input"}', values: 1x4 0x20}
      - {series: 'runvitals_tail_lag_bytes{run="behind"}', values: 2000000+1000000x20}
      - {series: 'runvitals_tail_lag_bytes{run="backlog"}', values: 900000000-300000000x3 200x20}
    alert_rule_test:
      - eval_time: 3m
        alertname: RunvitalsStuck
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: runvitals on a has stopped reading
              description: Its poll loop is stuck. Look for a hung file system.
      - {eval_time: 3m, alertname: RunvitalsProblem, exp_alerts: []}
      - eval_time: 10m
        alertname: RunvitalsProblem
        exp_alerts:
          - exp_labels: {instance: a, area: input, severity: warning}
            exp_annotations:
              summary: runvitals on a has a problem with its input
              description: It is named at http://a/ and in the daemon's log.
      - {eval_time: 2m, alertname: RunvitalsLagging, exp_alerts: []}
      - eval_time: 10m
        alertname: RunvitalsLagging
        exp_alerts:
          - exp_labels: {run: behind, severity: warning}
            exp_annotations:
              summary: runvitals is 12MB behind on behind
              description: Alerts for this run come late. The file system is slow, or the daemon lacks CPU.

  - name: failing delivery, but not a retry that works
    interval: 1m
    input_series:
      - {series: 'runvitals_notifications_total{instance="a", receiver="down", outcome="retried"}', values: 0+1x30}
      - {series: 'runvitals_notifications_total{instance="a", receiver="down", outcome="sent"}', values: 4x30}
      - {series: 'runvitals_notifications_total{instance="a", receiver="flaky", outcome="retried"}', values: 0 1 2x30}
      - {series: 'runvitals_notifications_total{instance="a", receiver="flaky", outcome="sent"}', values: 0 0 0 1x30}
      - {series: 'runvitals_notifications_total{instance="a", receiver="flaky", outcome="failed"}', values: 0x30}
      - {series: 'runvitals_notifications_total{instance="a", receiver="revoked", outcome="failed"}', values: 0 1x30}
      - {series: 'runvitals_outbox_pending{instance="a"}', values: 0 3x30}
      - {series: 'runvitals_outbox_pending{instance="b"}', values: 1x10 0 1x20}
    alert_rule_test:
      - eval_time: 7m
        alertname: RunvitalsDeliveryFailing
        exp_alerts:
          - exp_labels: {instance: a, receiver: down, severity: critical}
            exp_annotations:
              summary: runvitals on a cannot reach down
              description: Messages are kept and retried. The daemon's log gives the error.
      - eval_time: 1m
        alertname: RunvitalsMessageLost
        exp_alerts:
          - exp_labels: {instance: a, receiver: revoked, severity: critical}
            exp_annotations:
              summary: runvitals on a gave up on a message to revoked
              description: The daemon's log gives the error. Try the receiver with `runvitals test-alert`.
      - {eval_time: 20m, alertname: RunvitalsMessageLost, exp_alerts: []}
      - eval_time: 21m
        alertname: RunvitalsOutboxBacklog
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: runvitals on a has 3 undelivered messages
              description: Its outbox has not been empty for 20 minutes.
