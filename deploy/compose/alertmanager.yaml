# Alerts show on Alertmanager's own page and go nowhere else, since the runs are simulated.
route:
  receiver: nobody
  group_by: [instance, run]
  group_wait: 5s
receivers:
  - name: nobody
