{{- $settings := .Values.controllerManager }}
{{- $namespace := .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: kueue-controller-manager, namespace: {{ $namespace }}}
---
# Upstream's role is narrower.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kueue-manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: kueue-controller-manager, namespace: {{ $namespace }}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-viewer
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules: [{apiGroups: [kueue.x-k8s.io], resources: [workloads, localqueues], verbs: [get, list, watch]}]
---
apiVersion: v1
kind: Secret
metadata: {name: kueue-webhook-server-cert, namespace: {{ $namespace }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kueue-manager-config, namespace: {{ $namespace }}}
data: {config.yaml: {{ toJson .Values.managerConfig.controllerManagerConfigYaml }}}
---
apiVersion: v1
kind: Service
metadata: {name: kueue-webhook-service, namespace: {{ $namespace }}}
spec: {selector: {app: kueue}, ports: [{port: 443, targetPort: 9443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kueue-controller-manager, namespace: {{ $namespace }}}
spec:
  selector: {matchLabels: {app: kueue}}
  template:
    metadata:
      labels: {app: kueue}
      annotations: {config: {{ sha256sum .Values.managerConfig.controllerManagerConfigYaml | quote }}}
    spec:
      serviceAccountName: kueue-controller-manager
      priorityClassName: {{ $settings.manager.priorityClassName }}
      tolerations: {{ toJson $settings.tolerations }}
      containers:
        - name: manager
          image: {{ $settings.manager.image.repository }}:{{ $settings.manager.image.tag }}
          args: [--config=/config/config.yaml, --zap-log-level=2]
          resources: {{ toJson $settings.manager.resources }}
          livenessProbe: {httpGet: {path: /healthz, port: 8081}, initialDelaySeconds: 15, periodSeconds: 20}
          readinessProbe: {httpGet: {path: /readyz, port: 8081}, periodSeconds: 2}
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: cert, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
      volumes:
        - {name: config, configMap: {name: kueue-manager-config}}
        - {name: cert, secret: {secretName: kueue-webhook-server-cert}}
