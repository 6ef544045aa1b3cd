{{/* Takes the root, an image's values and the tag to use when it has none. */}}
{{- define "image" -}}
{{- $image := index . 1 -}}
{{ (first .).Values.global.imageRegistry | default $image.registry }}/{{ $image.repository }}:{{ $image.tag | default (last .) }}
{{- end -}}
