# One daemon on each node reads the pods' own logs, so training Jobs need no change.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: runvitals
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: runvitals
  template:
    metadata:
      labels:
        app.kubernetes.io/name: runvitals
        runvitals: metrics
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        supplementalGroups: [0]  # The group root may read containerd's logs, and write the state.
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # The kubelet makes the state folder for root alone to write, and ignores fsGroup there.
        - name: open-state
          image: runvitals
          command: [chmod, "0770", /var/lib/runvitals]
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {cpu: "1", memory: 64Mi}
          securityContext:
            runAsNonRoot: false
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/runvitals}
      containers:
        - name: runvitals
          image: runvitals
          args: [watch, --config, /etc/runvitals/config.yaml]
          env:
            # Incident ids depend on it, so they outlast the pod.
            - name: RUNVITALS_INSTANCE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - {name: runvitals, containerPort: 9779}
          startupProbe:
            httpGet: {path: /healthz, port: runvitals}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: runvitals}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: runvitals}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 4
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            - {name: config, mountPath: /etc/runvitals, readOnly: true}
            - {name: secret, mountPath: /run/secrets/runvitals, readOnly: true}
            - {name: state, mountPath: /var/lib/runvitals}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: pod-logs, hostPath: {path: /var/log/pods, type: Directory}}
        - {name: config, configMap: {name: runvitals}}
        - {name: secret, secret: {secretName: runvitals, defaultMode: 0440}}
        # On the node, so that the next pod knows what has been sent.
        - {name: state, hostPath: {path: /var/lib/runvitals-daemonset, type: DirectoryOrCreate}}
        - {name: tmp, emptyDir: {}}
