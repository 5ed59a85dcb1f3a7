{{- $self := list . "server" -}}
{{- $name := include "rackwise.name" . -}}
{{- $server := .Values.server -}}
{{- $config := dict "version" 1 "provider" .Values.provider.name "engine" .Values.engine.name -}}
{{- $_ := set $config "providerParams" .Values.provider.params -}}
{{- $_ := set $config "engineParams" .Values.engine.params -}}
{{- $_ := set $config "http" (dict "host" "0.0.0.0" "port" $server.port "ssl" (not (empty $server.tlsSecret))) -}}
{{- $_ := set $config "auth" (dict "tokenFile" "/etc/rackwise/token/token") -}}
{{- if $server.tlsSecret -}}
{{- $_ := set $config "ssl" (dict "cert" "/etc/rackwise/tls/tls.crt" "key" "/etc/rackwise/tls/tls.key") -}}
{{- end -}}
{{- if .Values.config.credentialsSecret -}}
{{- $_ := set $config "credentialsPath" "/etc/rackwise/credentials/credentials.yaml" -}}
{{- end -}}
{{- $text := mergeOverwrite $config (omit .Values.config "credentialsSecret") | toYaml -}}
{{- $secrets := dict "token" (include "rackwise.tokenSecret" .) "tls" $server.tlsSecret "credentials" .Values.config.credentialsSecret -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "rackwise.metadata" $self | nindent 2 }}
  annotations: {{ toJson $server.serviceAccountAnnotations }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rackwise.metadata" $self | nindent 2 }}
data:
  server.yaml: |
    {{- $text | nindent 4 }}
{{- if not $server.tokenSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "rackwise.metadata" $self | nindent 2 }}
data:
  token: {{ lookup "v1" "Secret" .Release.Namespace $name | dig "data" "token" (randAlphaNum 48 | b64enc) | quote }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "rackwise.metadata" $self | nindent 2 }}
spec:
  selector:
    {{- include "rackwise.selector" $self | nindent 4 }}
  ports:
    - {name: api, port: {{ $server.port }}, targetPort: api}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "rackwise.metadata" $self | nindent 2 }}
spec:
  # Results live in memory, and two servers with different settings would undo each other's writes.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "rackwise.selector" $self | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "rackwise.selector" $self | nindent 8 }}
      annotations:
        checksum/config: {{ sha256sum $text | quote }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "rackwise.pod" (list . $server) | nindent 6 }}
      containers:
        - name: server
          {{- include "rackwise.image" . | nindent 10 }}
          args: [serve, -c, /etc/rackwise/config/server.yaml{{ if $server.livePage }}, --cluster, kube{{ end }}]
          env:
            {{- include "rackwise.env" . | nindent 12 }}
            {{- if eq .Values.engine.name "nfd" }}
            - {name: NFD_NAMESPACE, value: {{ .Values.nfdNamespace | quote }}}
            {{- end }}
          ports:
            - {name: api, containerPort: {{ $server.port }}}
          {{- $health := dict "path" "/healthz" "port" "api" "scheme" (empty $server.tlsSecret | ternary "HTTP" "HTTPS") | toJson }}
          readinessProbe: {httpGet: {{ $health }}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {{ $health }}, timeoutSeconds: 5, failureThreshold: 12}
          resources: {{ toJson $server.resources }}
          securityContext:
            {{- include "rackwise.confined" . | nindent 12 }}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            - {name: config, mountPath: /etc/rackwise/config}
            {{- range $volume, $secret := $secrets }}{{ if $secret }}
            - {name: {{ $volume }}, mountPath: /etc/rackwise/{{ $volume }}}
            {{- end }}{{ end }}
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: config, configMap: {name: {{ $name }}}}
        {{- range $volume, $secret := $secrets }}{{ if $secret }}
        - {name: {{ $volume }}, secret: {secretName: {{ quote $secret }}, defaultMode: 0440}}
        {{- end }}{{ end }}
