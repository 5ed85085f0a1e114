version: 1
# The container runtime writes these logs, so their writer says nothing about the job.
processes: false
runs:
  # Containers named `trainer`, in any namespace. Each other container that matched would be
  # reported as blind, since its lines hold no training steps.
  - paths: ["/var/log/pods/*/trainer/*.log"]
    name: "{namespace}/{pod}"
receivers:
  - {type: slack, url_file: /run/secrets/runvitals/slack}
