{{- $service := printf "%s-scheduler" (include "fullname" .) }}
{{- $webhook := .Values.scheduler.admissionWebhook }}
{{- /* Upstream makes the certificate in hook Jobs. Like them, this keeps the one that exists. */}}
{{- $tls := (lookup "v1" "Secret" .Release.Namespace (printf "%s-tls" $service)).data }}
{{- if not $tls }}
{{- $made := genSelfSignedCert $service nil (list (printf "%s.%s.svc" $service .Release.Namespace)) 3650 }}
{{- $tls = dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata: {name: {{ $service }}-tls, namespace: {{ .Release.Namespace }}}
data: {{ toJson $tls }}
{{- if $webhook.enabled }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "fullname" . }}-webhook
  labels: {simulated: "true"}
webhooks:
  - name: vgpu.hami.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ $webhook.failurePolicy }}
    clientConfig:
      caBundle: {{ get $tls "tls.crt" }}
      service: {name: {{ $service }}, namespace: {{ .Release.Namespace }}, path: /webhook, port: {{ .Values.scheduler.service.httpPort }}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    objectSelector:
      matchExpressions: [{key: hami.io/webhook, operator: NotIn, values: [ignore]}]
    namespaceSelector:
      matchExpressions:
        - {key: hami.io/webhook, operator: NotIn, values: [ignore]}
        {{- with $webhook.whitelistNamespaces }}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson . }}}
        {{- end }}
{{- end }}
