apiVersion: 1
providers:
  - name: runvitals
    folder: runvitals
    type: file
    options:
      path: /var/lib/grafana/dashboards
