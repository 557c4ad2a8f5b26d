{{- if .Values.podMonitor.enabled }}
{{- range $role := list "router" "api" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "databus.name" $ }}-{{ $role }}
  labels: {{- toYaml $.Values.podMonitor.labels | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "databus.selector" (list $ $role) | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: {{ $.Values.podMonitor.interval }}
      authorization:
        credentials: { name: {{ $.Values.secret | quote }}, key: metrics-token }
      {{- if (index $.Values $role).tlsSecret }}
      scheme: https
      tlsConfig: {{- toYaml $.Values.podMonitor.tlsConfig | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
