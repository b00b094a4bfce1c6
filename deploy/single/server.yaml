apiVersion: apps/v1
kind: Deployment
metadata:
  name: ztpflow
spec:
  # The SQLite database takes one writer.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {app.kubernetes.io/name: ztpflow, app.kubernetes.io/component: server}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ztpflow, app.kubernetes.io/component: server}
    spec:
      serviceAccountName: ztpflow
      # OpenShift picks the user and the volumes' group. Elsewhere, add fsGroup: 65532.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      # Service links would set ZTPFLOW_* variables of their own.
      enableServiceLinks: false
      containers:
        - name: ztpflow
          image: ztpflow
          args:
            - serve
            - --config=/etc/ztpflow/config/ztpflow.yaml
            - --health-listen=:8082
            - --data-dir=/data
            - --listen=:8443
            - --webhook-listen=:8444
            - --hub-tokens
            - --require-approval
            - --tls-cert=/etc/ztpflow/tls/tls.crt
            - --tls-key=/etc/ztpflow/tls/tls.key
          envFrom:
            # ZTPFLOW_GIT_TOKEN and ZTPFLOW_WEBHOOK_SECRET.
            - secretRef: {name: ztpflow, optional: true}
          env:
            - {name: GOMEMLIMIT, value: 3500MiB}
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
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "4", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/ztpflow/config, readOnly: true}
            - {name: tls, mountPath: /etc/ztpflow/tls, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: ztpflow}}
        - {name: tls, secret: {secretName: ztpflow-tls}}
        - {name: data, persistentVolumeClaim: {claimName: ztpflow}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: ztpflow
  annotations:
    # OpenShift then makes and renews that Secret. Elsewhere, make it yourself.
    service.beta.openshift.io/serving-cert-secret-name: ztpflow-tls
spec:
  selector: {app.kubernetes.io/name: ztpflow, app.kubernetes.io/component: server}
  ports:
    - {name: api, port: 8443, targetPort: api}
    - {name: webhook, port: 8444, targetPort: webhook}
