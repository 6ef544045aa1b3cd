{{- $operator := .Values.operator }}
{{- $image := printf "%s/%s:%s" $operator.repository $operator.image ($operator.version | default .Chart.AppVersion) }}
{{ include "account" (list "gpu-operator" .Release.Namespace) }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: ["*"]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [create, delete]}
  - {apiGroups: [nvidia.com], resources: ["*"], verbs: ["*"]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-operator
  namespace: {{ .Release.Namespace }}
  labels: {simulated: "true"}
spec:
  selector: {matchLabels: {app: gpu-operator}}
  template:
    metadata: {labels: {app: gpu-operator}}
    spec:
      serviceAccountName: gpu-operator
      {{- pick $operator "nodeSelector" "tolerations" "priorityClassName" | toYaml | nindent 6 }}
      containers:
        - name: gpu-operator
          image: {{ $image }}
          env: [{name: NVIDIA_VISIBLE_DEVICES, value: void}]
{{- if .Values.nfd.enabled }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}-node-feature-discovery-worker
  namespace: {{ .Release.Namespace }}
  labels: {simulated: "true"}
spec:
  selector: {matchLabels: {app: node-feature-discovery}}
  template:
    metadata: {labels: {app: node-feature-discovery}}
    spec:
      serviceAccountName: gpu-operator
      {{- pick (get .Values "node-feature-discovery").worker "nodeSelector" "tolerations" | toYaml | nindent 6 }}
      containers:
        - name: worker
          image: {{ $image }}
          command: [nfd-worker]
          env: [{{ include "nodeName" . }}, {name: NVIDIA_VISIBLE_DEVICES, value: void}]
{{- end }}
