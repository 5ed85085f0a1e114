# Fine-tunes the forecaster on a team's own logs. The claim `training-logs` is yours to supply.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: runvitals-model
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: runvitals-retrain
spec:
  backoffLimit: 1
  activeDeadlineSeconds: 14400
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: train
          image: runvitals-train
          args: [train, /logs, --fine-tune, --device, cuda, --output, /model/forecaster.npz]
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 16Gi, nvidia.com/gpu: 1}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: logs, mountPath: /logs, readOnly: true}
            - {name: model, mountPath: /model}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: logs, persistentVolumeClaim: {claimName: training-logs, readOnly: true}}
        - {name: model, persistentVolumeClaim: {claimName: runvitals-model}}
        - {name: tmp, emptyDir: {}}
