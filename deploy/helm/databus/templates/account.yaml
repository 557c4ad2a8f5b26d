apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "databus.name" $ }}
  annotations: {{- toYaml .Values.serviceAccount.annotations | nindent 4 }}
automountServiceAccountToken: false
