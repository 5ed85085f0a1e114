apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [job.yaml]
images:
  - name: runvitals-train
    newName: registry.example.org/runvitals-train  # Where you pushed the image.
    newTag: 0.3.0
