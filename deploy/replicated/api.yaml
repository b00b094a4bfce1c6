apiVersion: apps/v1
kind: Deployment
metadata:
  name: ztpflow-api
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: ztpflow, app.kubernetes.io/component: api}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ztpflow, app.kubernetes.io/component: api}
    spec:
      serviceAccountName: ztpflow-api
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
            matchLabels: {app.kubernetes.io/name: ztpflow, app.kubernetes.io/component: api}
      containers:
        - name: ztpflow
          image: ztpflow
          args:
            - api
            - --config=/etc/ztpflow/config/ztpflow.yaml
            - --health-listen=:8082
            - --listen=:8443
            - --webhook-listen=:8444
            - --hub-tokens
            - --require-approval
            - --tls-cert=/etc/ztpflow/tls/tls.crt
            - --tls-key=/etc/ztpflow/tls/tls.key
          env:
            - {name: GOMEMLIMIT, value: 900MiB}
            # Key by key, since the Secret also has Git's tokens, which these pods do not need.
            - {name: ZTPFLOW_APPROVAL_KEY, valueFrom: {secretKeyRef: {name: ztpflow, key: ZTPFLOW_APPROVAL_KEY}}}
            - {name: ZTPFLOW_WEBHOOK_SECRET, valueFrom: {secretKeyRef: {name: ztpflow, key: ZTPFLOW_WEBHOOK_SECRET, optional: true}}}
            - {name: ZTPFLOW_NOTIFY_URL, valueFrom: {secretKeyRef: {name: ztpflow, key: ZTPFLOW_NOTIFY_URL, optional: true}}}
            - {name: ZTPFLOW_NOTIFY_SECRET, valueFrom: {secretKeyRef: {name: ztpflow, key: ZTPFLOW_NOTIFY_SECRET, optional: true}}}
            - {name: TEMPORAL_API_KEY, valueFrom: {secretKeyRef: {name: ztpflow, key: TEMPORAL_API_KEY, optional: true}}}
          ports:
            - {name: api, containerPort: 8443}
            - {name: webhook, containerPort: 8444}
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
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/ztpflow/config, readOnly: true}
            - {name: tls, mountPath: /etc/ztpflow/tls, readOnly: true}
      volumes:
        - {name: config, configMap: {name: ztpflow}}
        - {name: tls, secret: {secretName: ztpflow-tls}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ztpflow-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: ztpflow, app.kubernetes.io/component: api}
---
apiVersion: v1
kind: Service
metadata:
  name: ztpflow
  annotations:
    # OpenShift then makes and renews that Secret. Elsewhere, make it yourself.
    service.beta.openshift.io/serving-cert-secret-name: ztpflow-tls
spec:
  selector: {app.kubernetes.io/name: ztpflow, app.kubernetes.io/component: api}
  ports:
    - {name: api, port: 8443, targetPort: api}
    - {name: webhook, port: 8444, targetPort: webhook}
