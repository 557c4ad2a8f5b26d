{{- define "databus.name" -}}
{{- $prefix := ternary "" "-databus" (contains "databus" .Release.Name) -}}
{{- print .Release.Name $prefix | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{/* Takes the root and a role. */}}
{{- define "databus.selector" -}}
app.kubernetes.io/name: databus
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}
