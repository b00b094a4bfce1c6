{{- range .Values.sites }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .name | quote }}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: pull-secret
  namespace: {{ .name | quote }}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: {{ $.Values.secretStore }}}
  target:
    template:
      type: kubernetes.io/dockerconfigjson
  data:
    - secretKey: .dockerconfigjson
      remoteRef: {key: fleet/pull-secret}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: bmc-secret
  namespace: {{ .name | quote }}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: {{ $.Values.secretStore }}}
  data:
    - secretKey: username
      remoteRef: {key: sites/{{ .name }}/bmc, property: username}
    - secretKey: password
      remoteRef: {key: sites/{{ .name }}/bmc, property: password}
---
apiVersion: siteconfig.open-cluster-management.io/v1alpha1
kind: ClusterInstance
metadata:
  name: {{ .name | quote }}
  namespace: {{ .name | quote }}
spec:
  clusterName: {{ .name | quote }}
  baseDomain: {{ $.Values.baseDomain }}
  clusterImageSetNameRef: openshift-{{ $.Values.release }}
  pullSecretRef: {name: pull-secret}
  sshPublicKey: {{ $.Values.sshPublicKey | quote }}
  extraLabels:
    ManagedCluster:
      {{- merge (dict "site" .name) (.labels | default dict) $.Values.labels | toYaml | nindent 6 }}
  clusterNetwork: [{cidr: 10.128.0.0/14, hostPrefix: 23}]
  serviceNetwork: [{cidr: 172.30.0.0/16}]
  machineNetwork: [{cidr: {{ .network | quote }}}]
  templateRefs: [{name: ai-cluster-templates-v1, namespace: open-cluster-management}]
  nodes:
    - hostName: du1.{{ .name }}.{{ $.Values.baseDomain }}
      role: master
      bmcAddress: redfish-virtualmedia://{{ .bmc }}/redfish/v1/Systems/1
      bmcCredentialsName: {name: bmc-secret}
      bootMACAddress: {{ .mac | quote }}
      templateRefs: [{name: ai-node-templates-v1, namespace: open-cluster-management}]
{{- end }}
