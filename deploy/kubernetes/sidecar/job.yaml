# A training Job with runvitals as a native sidecar (Kubernetes 1.29 or later).
# Put your own image in `trainer`, and your command in place of `python -u train.py`.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        runvitals: metrics
    spec:
      restartPolicy: Never
      # The sidecar sees whether the trainer lives, as long as both run as one user and group.
      shareProcessNamespace: true
      automountServiceAccountToken: false
      # A Service named runvitals would set RUNVITALS_* variables of its own.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: runvitals
          image: runvitals
          # This makes it a sidecar: it gets SIGTERM when the trainer has exited, reads the last
          # lines, delivers its alerts, and lets the Job finish.
          restartPolicy: Always
          args: [watch, /logs/train.log, --name, $(JOB), --final-on-exit]
          env:
            - name: JOB
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: RUNVITALS_LABELS
              value: namespace=$(NAMESPACE)
            - name: RUNVITALS_SLACK
              valueFrom:
                # Optional, because a missing Secret would otherwise keep the trainer from starting.
                secretKeyRef: {name: runvitals, key: slack, optional: true}
          ports:
            - {name: runvitals, containerPort: 9779}
          # No startup or readiness probe: a startup probe would delay the trainer, and a
          # readiness probe its Services.
          livenessProbe:
            httpGet: {path: /healthz, port: runvitals}
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 10
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: logs, mountPath: /logs, readOnly: true}
            - {name: runvitals-state, mountPath: /var/lib/runvitals}
            - {name: runvitals-tmp, mountPath: /tmp}
      containers:
        - name: trainer
          image: registry.example.org/your-trainer:1.0
          command:
            - bash
            - -c
            - |
              exec > >(tee -a /logs/train.log) 2>&1
              tee=$!
              (trap - INT QUIT; exec python -u train.py) &
              trainer=$!
              trap 'trap "" TERM; deleted=1; kill $trainer' TERM
              wait $trainer
              status=$?
              if [ -n "$deleted" ]; then
                wait $trainer
                status=$?
                # Once more, or the steps that it took while stopping would pass for a recovery.
                printf '\nrunvitals: the pod is being deleted\n'
              fi
              # The container ends with this shell, so tee must have written the last lines.
              exec >&- 2>&-
              wait $tee
              exit $status
          lifecycle:
            preStop:
              exec:
                # With `env`, it is one write, which a progress bar cannot cut into.
                command:
                  - bash
                  - -c
                  - |
                    env printf '\nrunvitals: the pod is being deleted\n' >> /logs/train.log
          env:
            # The image does not know user 10001, and PyTorch needs a name and a place for caches.
            - {name: USER, value: trainer}
            - {name: HOME, value: /home/job}
          resources:
            limits: {nvidia.com/gpu: 1}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: logs, mountPath: /logs}
            - {name: home, mountPath: /home/job}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: logs, emptyDir: {}}
        - {name: home, emptyDir: {}}
        # Data loader workers and NCCL need more than a container's usual 64 MiB.
        - {name: shm, emptyDir: {medium: Memory}}
        - {name: runvitals-state, emptyDir: {}}
        - {name: runvitals-tmp, emptyDir: {}}
