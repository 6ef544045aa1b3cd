{{- if .Values.frrk8s.enabled }}{{ fail "The lab has no FRR-K8s." }}{{ end }}
{{ include "account" (list "metallb" .Release.Namespace) }}
rules:
  - {apiGroups: [metallb.io], resources: ["*"], verbs: ["*"]}
  - {apiGroups: [""], resources: [services, nodes, namespaces, pods, secrets, configmaps], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [services/status, events, secrets], verbs: [create, update, patch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: metallb-controller, namespace: {{ .Release.Namespace }}}
spec:
  selector: {matchLabels: {app: metallb-controller}}
  template:
    metadata: {labels: {app: metallb-controller}}
    spec:
      serviceAccountName: metallb
      tolerations: {{ toJson .Values.controller.tolerations }}
      containers:
        - name: controller
          image: quay.io/metallb/controller:{{ .Chart.AppVersion }}
          args: [--webhook-mode=disabled, --port=9120]
          env:
            - {name: METALLB_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: METALLB_ML_SECRET_NAME, value: memberlist}
            - {name: METALLB_DEPLOYMENT, value: metallb-controller}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: metallb-speaker, namespace: {{ .Release.Namespace }}}
spec:
  selector: {matchLabels: {app: metallb-speaker}}
  template:
    metadata: {labels: {app: metallb-speaker}}
    spec:
      serviceAccountName: metallb
      hostNetwork: true
      tolerations: {{ toJson .Values.speaker.tolerations }}
      volumes: [{name: memberlist, secret: {secretName: memberlist}}]
      containers:
        - name: speaker
          image: quay.io/metallb/speaker:{{ .Chart.AppVersion }}
          args: [--port=9120, --ignore-exclude-lb={{ .Values.speaker.ignoreExcludeLB }}]
          volumeMounts: [{name: memberlist, mountPath: /etc/memberlist}]
          env:
            - {name: METALLB_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: METALLB_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: METALLB_HOST, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            - {name: METALLB_ML_BIND_ADDR, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: METALLB_ML_BIND_PORT, value: "7946"}
            - {name: METALLB_ML_LABELS, value: app=metallb-speaker}
            - {name: METALLB_ML_SECRET_KEY_PATH, value: /etc/memberlist}
