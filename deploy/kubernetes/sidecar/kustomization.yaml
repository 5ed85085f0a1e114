apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [job.yaml]
# With the Prometheus Operator:
# components: [../podmonitor]
images:
  - name: runvitals
    newName: registry.example.org/runvitals  # Where you pushed the image.
    newTag: 0.3.0
