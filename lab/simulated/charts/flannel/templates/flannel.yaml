{{- $flannel := .Values.flannel }}
{{ include "account" (list "flannel" .Release.Namespace) }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kube-flannel-cfg, namespace: {{ .Release.Namespace }}}
data:
  {{- if not $flannel.skipCNIConfigInstallation }}
  cni-conf.json: {{ toJson $flannel.cniConf }}
  {{- end }}
  {{- $backend := dict "Type" $flannel.backend "Port" ($flannel.backendPort | default 8472) "VNI" ($flannel.vni | default 1) "MTU" $flannel.mtu }}
  net-conf.json: {{ dict "Network" .Values.podCidr "Backend" $backend | toJson | toJson }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kube-flannel-ds
  namespace: {{ .Release.Namespace }}
  labels: {app: flannel, simulated: "true"}
spec:
  selector: {matchLabels: {app: flannel}}
  template:
    metadata: {labels: {app: flannel, tier: node}}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      serviceAccountName: flannel
      tolerations: {{ toJson $flannel.tolerations }}
      nodeSelector: {{ toJson $flannel.nodeSelector }}
      containers:
        - name: kube-flannel
          image: {{ $flannel.image.repository }}:{{ $flannel.image.tag }}
          args: {{ toJson $flannel.args }}
          env: [{{ include "nodeName" . }}]
          securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}
          startupProbe: {exec: {command: [test, -e, /run/flannel/ready]}, periodSeconds: 2, failureThreshold: 150}
          volumeMounts:
            - {name: run, mountPath: /run/flannel}
            - {name: cni, mountPath: /etc/cni/net.d}
            - {name: settings, mountPath: /etc/kube-flannel}
      volumes:
        - {name: run, emptyDir: {}}
        - {name: cni, hostPath: {path: {{ toJson $flannel.cniConfDir }}}}
        - {name: settings, configMap: {name: kube-flannel-cfg}}
