apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: ztpflow
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ztpflow}
  podMetricsEndpoints:
    - port: health
      interval: 30s
      # Temporal's dashboards filter on the SDK's label namespace, which the pod's own would push aside.
      honorLabels: true
