# The Secret that the sidecar and the DaemonSet read. To keep the URL out of files under git:
#   kubectl create secret generic runvitals --from-file=slack=/path/to/the/url
apiVersion: v1
kind: Secret
metadata:
  name: runvitals
stringData:
  slack: https://hooks.slack.com/services/REPLACE/WITH/YOURS
