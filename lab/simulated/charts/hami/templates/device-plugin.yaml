{{- $name := printf "%s-device-plugin" (include "fullname" .) }}
{{- $plugin := .Values.devicePlugin }}
{{- if $plugin.enabled }}
{{ include "account" (list $name .Release.Namespace) }}
rules: [{apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch, patch]}]
{{- if and $plugin.createRuntimeClass $plugin.runtimeClassName }}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: {{ $plugin.runtimeClassName }}
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
handler: nvidia
{{- end }}
{{- if not $plugin.nodeConfiguration.externalConfigName }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}, namespace: {{ .Release.Namespace }}}
data:
  config.json: {{ toJson $plugin.nodeConfiguration.config }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}-monitor, namespace: {{ .Release.Namespace }}}
spec:
  type: {{ $plugin.service.type }}
  selector: {app.kubernetes.io/component: hami-device-plugin}
  ports:
    - port: {{ $plugin.service.httpPort }}
      {{- if eq $plugin.service.type "NodePort" }}
      nodePort: {{ $plugin.service.httpPort }}
      {{- end }}
---
{{- $settings := pick $plugin "deviceSplitCount" "deviceMemoryScaling" "deviceCoreScaling" }}
{{- $settings = merge $settings (dict "resourceName" .Values.resourceName "waitForToolkit" $plugin.gpuOperatorToolkitReady.enabled) }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {app.kubernetes.io/component: hami-device-plugin, simulated: "true"}
spec:
  selector: {matchLabels: {app.kubernetes.io/component: hami-device-plugin}}
  template:
    metadata:
      labels: {app.kubernetes.io/component: hami-device-plugin, hami.io/webhook: ignore}
      annotations: {{ toJson $plugin.podAnnotations }}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: system-node-critical
      {{- with $plugin.runtimeClassName }}
      runtimeClassName: {{ . }}
      {{- end }}
      nodeSelector: {{ toJson $plugin.nvidiaNodeSelector }}
      tolerations: {{ toJson $plugin.tolerations }}
      containers:
        - name: device-plugin
          image: {{ include "image" (list . $plugin.image .Values.global.imageTag) }}
          env: [{{ include "nodeName" . }}, {name: SETTINGS, value: {{ toJson $settings | toJson }}}]
          # Upstream's is privileged too. The toolkit goes by this one capability.
          securityContext: {capabilities: {add: [SYS_ADMIN]}}
          volumeMounts:
            - {name: sockets, mountPath: /var/lib/kubelet/device-plugins}
            - {name: validations, mountPath: /run/nvidia/validations}
            - {name: nodes, mountPath: /config}
      volumes:
        - {name: sockets, hostPath: {path: {{ toJson $plugin.pluginPath }}}}
        - {name: validations, hostPath: {path: {{ toJson $plugin.gpuOperatorToolkitReady.hostPath }}, type: DirectoryOrCreate}}
        - {name: nodes, configMap: {name: {{ $plugin.nodeConfiguration.externalConfigName | default $name }}}}
{{- end }}
