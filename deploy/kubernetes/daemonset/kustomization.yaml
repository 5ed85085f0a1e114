apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: runvitals
resources: [namespace.yaml, daemonset.yaml]
# With the Prometheus Operator:
# components: [../podmonitor]
configMapGenerator:
  - name: runvitals
    files: [config.yaml]
    options:
      # The daemon reloads a changed file, which keeps its state; a new name would replace the pods.
      disableNameSuffixHash: true
images:
  - name: runvitals
    newName: registry.example.org/runvitals  # Where you pushed the image.
    newTag: 0.3.0
