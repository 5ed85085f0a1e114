global:
  scrape_interval: 5s
  evaluation_interval: 5s
rule_files: [runvitals.rules.yaml]
alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]
scrape_configs:
  - job_name: runvitals
    static_configs: [{targets: ["runvitals:9779"]}]
