{{- range $role := list "router" "api" }}
{{- $own := index $.Values $role }}
{{- $name := print (include "databus.name" $) "-" $role }}
{{- $selector := include "databus.selector" (list $ $role) }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $own.tlsSecret) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- $selector | nindent 4 }}
spec:
  replicas: {{ $own.replicas }}
  # Time for the consumer group to settle before the next pod goes.
  minReadySeconds: 10
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
      annotations: {{- toYaml $own.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "databus.name" $ }}
      terminationGracePeriodSeconds: {{ $own.drainSeconds }}
      # They would put variables such as DATABUS_API_PORT in the environment.
      enableServiceLinks: false
      imagePullSecrets: {{- toYaml $.Values.image.pullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml $own.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml $own.tolerations | nindent 8 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: {{ $role }}
          image: {{ $.Values.image.repository }}:{{ $own.tag | default $.Values.image.tag | default $.Chart.AppVersion }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: {{- prepend $own.args $role | toYaml | nindent 12 }}
          envFrom: {{- toYaml $.Values.envFrom | nindent 12 }}
          env:
            - { name: DATABUS_LISTEN, value: "0.0.0.0:7070" }
            - { name: DATABUS_DATABASE_FILE, value: /etc/databus/secrets/database }
            - { name: DATABUS_ADMIN_TOKEN_FILE, value: /etc/databus/secrets/admin-token }
            - { name: DATABUS_METRICS_TOKEN_FILE, value: /etc/databus/secrets/metrics-token }
            - { name: XDG_CACHE_HOME, value: /tmp/cache }
            {{- if $own.tlsSecret }}
            - { name: DATABUS_TLS_CERTIFICATE, value: /etc/databus/tls/tls.crt }
            - { name: DATABUS_TLS_KEY, value: /etc/databus/tls/tls.key }
            {{- end }}
            {{- with $.Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - { name: http, containerPort: 7070 }
          startupProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if and (eq $role "api") (semverCompare ">=1.30-0" $.Capabilities.KubeVersion.Version) }}
          # Requests keep coming until the Service has dropped the pod.
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          {{- end }}
          resources: {{- toYaml $own.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secrets, mountPath: /etc/databus/secrets, readOnly: true }
            - { name: scratch, mountPath: /tmp }
            {{- if $own.tlsSecret }}
            - { name: tls, mountPath: /etc/databus/tls, readOnly: true }
            {{- end }}
            {{- with $.Values.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: secrets
          secret: { secretName: {{ $.Values.secret | quote }} }
        - name: scratch
          emptyDir: {}
        {{- with $own.tlsSecret }}
        - name: tls
          secret: { secretName: {{ quote . }} }
        {{- end }}
        {{- with $.Values.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- $selector | nindent 4 }}
spec:
  maxUnavailable: {{ $own.maxUnavailable }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
