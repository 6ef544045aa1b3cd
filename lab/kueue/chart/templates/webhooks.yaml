{{- $selector := (fromYaml .Values.managerConfig.controllerManagerConfigYaml).managedJobsNamespaceSelector }}
{{- $own := "kueue.x-k8s.io" }}
{{- $kinds := list (list "batch" "v1" "job") (list "" "v1" "pod") }}
{{- range list "clusterqueue" "resourceflavor" "workload" }}
{{- $kinds = append $kinds (list $own "v1beta2" .) }}
{{- end }}
{{- range $verb, $kind := dict "mutate" "Mutating" "validate" "Validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata: {name: kueue-{{ lower $kind }}-webhook-configuration}
webhooks:
{{- range ternary $kinds (append $kinds (list $own "v1beta2" "cohort")) (eq $verb "mutate") }}
{{- $group := first . }}
  - name: {{ $verb }}-{{ last . }}.kb.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service:
        name: kueue-webhook-service
        namespace: {{ $.Release.Namespace }}
        path: /{{ $verb }}-{{ replace "." "-" $group }}-{{ index . 1 }}-{{ last . }}
    {{- if ne $group $own }}
    namespaceSelector: {{ toJson $selector }}
    {{- end }}
    rules:
      - apiGroups: [{{ quote $group }}]
        apiVersions: [{{ index . 1 }}]
        resources: [{{ last . }}s]
        operations: {{ ternary "[CREATE]" "[CREATE, UPDATE]" (eq $verb "mutate") }}
{{- end }}
{{- end }}
