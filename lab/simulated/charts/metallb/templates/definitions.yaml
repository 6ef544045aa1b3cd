{{- $kinds := dict "ipaddresspools" "IPAddressPool" "l2advertisements" "L2Advertisement" "bgppeers" "BGPPeer" }}
{{- $kinds = merge $kinds (dict "bgpadvertisements" "BGPAdvertisement" "bfdprofiles" "BFDProfile") }}
{{- $kinds = merge $kinds (dict "communities" "Community" "configurationstates" "ConfigurationState") }}
{{- $kinds = merge $kinds (dict "servicel2statuses" "ServiceL2Status" "servicebgpstatuses" "ServiceBGPStatus") }}
{{- range $plural, $kind := $kinds }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: {{ $plural }}.metallb.io, labels: {simulated: "true"}}
spec:
  group: metallb.io
  scope: Namespaced
  names: {plural: {{ $plural }}, kind: {{ $kind }}}
  versions:
    {{- range ternary (list "v1beta1" "v1beta2") (list "v1beta1") (eq $kind "BGPPeer") }}
    - name: {{ . }}
      served: true
      storage: {{ eq . "v1beta1" }}
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    {{- end }}
{{- end }}
