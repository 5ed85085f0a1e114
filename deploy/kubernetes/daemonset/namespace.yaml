apiVersion: v1
kind: Namespace
metadata:
  name: runvitals
  labels:
    # Only this level admits a hostPath volume. In all else the pods meet "restricted".
    pod-security.kubernetes.io/enforce: privileged
