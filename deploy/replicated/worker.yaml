apiVersion: apps/v1
kind: Deployment
metadata:
  name: ztpflow-worker
spec:
  replicas: 2
  # An older worker cannot replay what a newer one has begun, so the two never run together.
  strategy:
    type: Recreate
  selector:
    matchLabels: {app.kubernetes.io/name: ztpflow, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ztpflow, app.kubernetes.io/component: worker}
    spec:
      serviceAccountName: ztpflow
      # OpenShift picks the user and the volumes' group. Elsewhere, add fsGroup: 65532.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      # Service links would set ZTPFLOW_* variables of their own.
      enableServiceLinks: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: ztpflow, app.kubernetes.io/component: worker}
      containers:
        - name: ztpflow
          image: ztpflow
          args:
            - worker
            - --config=/etc/ztpflow/config/ztpflow.yaml
            - --health-listen=:8082
            - --data-dir=/data
            - --require-approval
          envFrom:
            # ZTPFLOW_APPROVAL_KEY, ZTPFLOW_GIT_TOKEN and TEMPORAL_API_KEY.
            - secretRef: {name: ztpflow}
          env:
            - {name: GOMEMLIMIT, value: 3500MiB}
          ports:
            - {name: health, containerPort: 8082}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "4", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/ztpflow/config, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: ztpflow}}
        - {name: data, emptyDir: {sizeLimit: 10Gi}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ztpflow-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: ztpflow, app.kubernetes.io/component: worker}
