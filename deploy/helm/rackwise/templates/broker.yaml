{{- if include "rackwise.hasBroker" . -}}
{{- $self := list . "broker" -}}
{{- $name := print (include "rackwise.name" .) "-broker" -}}
{{- $broker := .Values.nodeDataBroker -}}
{{- $infiniband := eq .Values.provider.name "infiniband-k8s" -}}
{{- $text := merge (dict "version" 1 "provider" .Values.provider) (pick $broker "healthzPort" "refreshInterval") | toYaml -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "rackwise.metadata" $self | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rackwise.metadata" $self | nindent 2 }}
data:
  broker.yaml: |
    {{- $text | nindent 4 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "rackwise.metadata" $self | nindent 2 }}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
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
      hostNetwork: {{ $broker.hostNetwork }}
      {{- include "rackwise.pod" (list . $broker) | nindent 6 }}
      containers:
        - name: broker
          {{- include "rackwise.image" . | nindent 10 }}
          args: [kube, broker, -c, /etc/rackwise/config/broker.yaml]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          readinessProbe:
            httpGet: {path: /healthz, port: {{ $broker.healthzPort }}}
          resources: {{ toJson $broker.resources }}
          securityContext:
            {{- if $infiniband }}
            # ibnetdiscover needs the host's /dev/infiniband/umad*.
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
            {{- else }}
            {{- include "rackwise.confined" . | nindent 12 }}
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/rackwise/config}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}

{{- $rule := dict "apiGroups" (list "") "resources" (list "nodes") "verbs" (list "get" "patch") }}
{{- include "rackwise.grant" (list . "broker" "nodes" "" (list $rule)) }}

{{- $accelerator := dig "accelerator" dict (.Values.provider.params | default dict) }}
{{- if and $infiniband (eq (toString $accelerator.source) "nvidia-smi") }}
{{- $namespace := dig "nvidiaSmi" "gpuOperatorNamespace" "gpu-operator" $accelerator }}
{{- $daemonSet := dig "nvidiaSmi" "devicePluginDaemonSet" "nvidia-device-plugin-daemonset" $accelerator }}
{{- include "rackwise.grant" (list . "broker" "nvidia-smi" $namespace (include "rackwise.execRules" $daemonSet | fromYamlArray)) }}
{{- end }}
{{- end }}
