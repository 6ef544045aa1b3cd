{{- $name := printf "%s-scheduler" (include "fullname" .) }}
{{- $scheduler := .Values.scheduler }}
{{ include "account" (list $name .Release.Namespace) }}
rules: [{apiGroups: [""], resources: [pods], verbs: [patch]}]
{{- range $role := list "kube-scheduler" "volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $name }}-{{ $role }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:{{ $role }}"}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace }}}]
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}, namespace: {{ .Release.Namespace }}}
data:
  config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    leaderElection: {leaderElect: false}
    profiles: [{schedulerName: {{ .Values.schedulerName }}}]
    extenders:
      - urlPrefix: https://127.0.0.1:9443
        filterVerb: filter
        bindVerb: bind
        nodeCacheCapable: true
        httpTimeout: 30s
        enableHTTPS: true
        tlsConfig: {insecure: true}
        managedResources:
          {{- range $key := list "resourceName" "resourceMem" "resourceMemPercentage" "resourceCores" "resourcePriority" }}
          - {name: {{ get $.Values $key }}, ignoredByScheduler: true}
          {{- end }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}, namespace: {{ .Release.Namespace }}}
spec:
  type: {{ $scheduler.service.type }}
  selector: {app.kubernetes.io/component: hami-scheduler}
  ports:
    - port: {{ $scheduler.service.httpPort }}
      targetPort: 9443
      {{- if eq $scheduler.service.type "NodePort" }}
      nodePort: {{ $scheduler.service.schedulerPort }}
      {{- end }}
---
{{- $settings := pick .Values "resourceName" "resourceMem" "resourceMemPercentage" "resourceCores" "schedulerName" }}
{{- $settings = merge $settings $scheduler.defaultSchedulerPolicy }}
{{- $_ := set $settings "runtimeClassName" .Values.devicePlugin.runtimeClassName }}
{{- $_ = set $settings "overwriteEnv" (eq (toString $scheduler.overwriteEnv) "true") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {app.kubernetes.io/component: hami-scheduler, simulated: "true"}
spec:
  selector: {matchLabels: {app.kubernetes.io/component: hami-scheduler}}
  template:
    metadata:
      labels: {app.kubernetes.io/component: hami-scheduler, hami.io/webhook: ignore}
      annotations: {{ toJson $scheduler.podAnnotations }}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: system-node-critical
      {{- pick $scheduler "nodeSelector" "tolerations" | toYaml | nindent 6 }}
      containers:
        - name: kube-scheduler
          {{- $version := regexFind "^v[0-9.]+" .Capabilities.KubeVersion.Version }}
          image: {{ include "image" (list . $scheduler.kubeScheduler.image $version) }}
          command: [kube-scheduler, --config=/config/config.yaml, --secure-port=0]
          volumeMounts: [{name: settings, mountPath: /config}]
        - name: vgpu-scheduler-extender
          image: {{ include "image" (list . $scheduler.extender.image .Values.global.imageTag) }}
          command: [scheduler]
          env:
            - {name: SETTINGS, value: {{ toJson $settings | toJson }}}
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
          startupProbe: {tcpSocket: {port: 9443}, periodSeconds: 1, failureThreshold: 120}
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes:
        - {name: settings, configMap: {name: {{ $name }}}}
        - {name: tls, secret: {secretName: {{ $name }}-tls}}
