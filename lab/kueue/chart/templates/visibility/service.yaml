# As in upstream's chart, no value turns this off. Without a running server, it keeps namespaces from ending.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta2.visibility.kueue.x-k8s.io}
spec:
  group: visibility.kueue.x-k8s.io
  version: v1beta2
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {name: kueue-visibility-server, namespace: {{ .Release.Namespace }}}
