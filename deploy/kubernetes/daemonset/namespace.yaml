apiVersion: v1
kind: Namespace
metadata:
  name: runvitals
  labels:
    # Only this level admits a hostPath volume.
    pod-security.kubernetes.io/enforce: privileged
