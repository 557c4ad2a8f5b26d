{{- $selector := include "databus.selector" (list $ "api") }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "databus.name" $ }}
  labels: {{- $selector | nindent 4 }}
spec:
  type: {{ .Values.api.serviceType }}
  selector: {{- $selector | nindent 4 }}
  ports:
    - { name: {{ ternary "http" "https" (empty .Values.api.tlsSecret) }}, port: 7070, targetPort: http }
