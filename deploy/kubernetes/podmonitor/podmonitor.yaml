# Add the labels that your Prometheus's podMonitorSelector asks for.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: runvitals
spec:
  selector:
    matchLabels:
      runvitals: metrics
  podMetricsEndpoints:
    - port: runvitals
      path: /metrics
      interval: 15s
      # A run's namespace and pod are the trainer's, not those of the DaemonSet's pod.
      honorLabels: true
