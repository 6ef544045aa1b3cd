{{- $name := include "fullname" . }}
{{- $class := .Values.storageClass }}
{{- $provisioner := $class.provisionerName | default (printf "cluster.local/%s" $name) }}
{{ include "account" (list $name .Release.Namespace) }}
rules:
  - {apiGroups: [""], resources: [nodes, persistentvolumeclaims, configmaps, pods/log], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [""], resources: [persistentvolumes, pods], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list, watch]}
{{- if $class.create }}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: {{ toJson $class.name }}
  labels: {simulated: "true"}
  annotations: {storageclass.kubernetes.io/is-default-class: {{ quote $class.defaultClass }}}
provisioner: {{ $provisioner }}
reclaimPolicy: {{ $class.reclaimPolicy }}
volumeBindingMode: {{ $class.volumeBindingMode }}
allowVolumeExpansion: true
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Values.configmap.name }}, namespace: {{ .Release.Namespace }}}
data:
  config.json: {{ dict "nodePathMap" .Values.nodePathMap | toJson | toJson }}
  setup: {{ toJson .Values.configmap.setup }}
  teardown: {{ toJson .Values.configmap.teardown }}
  {{- with .Values.configmap.helperPod }}
  helperPod.yaml: |
    {"metadata": {"name": {{ toJson .name }}},
     "spec": {"priorityClassName": {{ toJson .priorityClassName }}, "tolerations": {{ toJson .tolerations }},
       "containers": [{"name": "helper", "imagePullPolicy": "IfNotPresent",
         "image": "{{ $.Values.helperImage.repository }}:{{ $.Values.helperImage.tag }}"}]}}
  {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {simulated: "true"}
spec:
  replicas: {{ .Values.replicaCount }}
  selector: {matchLabels: {app.kubernetes.io/name: local-path-provisioner}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: local-path-provisioner}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ $name }}
      {{- pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" | toYaml | nindent 6 }}
      containers:
        - name: local-path-provisioner
          image: {{ .Values.image.repository }}:{{ .Values.image.tag }}
          args: [start, --config=/etc/config/config.json]
          env:
            - {name: PROVISIONER_NAME, value: {{ toJson $provisioner }}}
            - {name: POD_NAMESPACE, value: {{ .Release.Namespace }}}
            - {name: SERVICE_ACCOUNT_NAME, value: {{ $name }}}
            - {name: CONFIGMAP_NAME, value: {{ .Values.configmap.name }}}
          volumeMounts: [{name: settings, mountPath: /etc/config}]
      volumes: [{name: settings, configMap: {name: {{ .Values.configmap.name }}}}]
