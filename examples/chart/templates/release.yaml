apiVersion: hive.openshift.io/v1
kind: ClusterImageSet
metadata:
  name: openshift-{{ .Values.release }}
spec:
  releaseImage: {{ .Values.releaseImage }}:{{ .Values.release }}-x86_64
