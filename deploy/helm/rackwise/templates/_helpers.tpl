{{- define "rackwise.name" -}}
{{- (contains "rackwise" .Release.Name | ternary .Release.Name (print .Release.Name "-rackwise")) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{/* The templates that take a list get the top context and then a component's name. */}}
{{- define "rackwise.selector" -}}
app.kubernetes.io/name: rackwise
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "rackwise.metadata" -}}
name: {{ include "rackwise.name" (first .) }}{{ if ne (last .) "server" }}-{{ last . }}{{ end }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "rackwise.selector" . | nindent 2 }}
{{- end -}}

{{- define "rackwise.tokenSecret" -}}
{{- .Values.server.tokenSecret | default (include "rackwise.name" .) -}}
{{- end -}}

{{- define "rackwise.hasBroker" -}}
{{- $enabled := toString .Values.nodeDataBroker.enabled -}}
{{- $needed := has .Values.provider.name (list "aws" "gcp" "oci" "nebius" "lambdai" "infiniband-k8s") -}}
{{- if or (eq $enabled "true") (and (eq $enabled "auto") $needed) }}true{{ end -}}
{{- end -}}

{{- define "rackwise.trigger" -}}
{{- $params := .Values.engine.params | default dict -}}
{{- $trigger := dict "nodeSelector" ($params.nodeSelector | default dict) -}}
{{- if eq .Values.engine.name "slinky" -}}
{{- $trigger = merge $trigger (dict "podSelector" $params.podSelector "podNamespace" $params.namespace) -}}
{{- end -}}
{{- .Values.nodeObserver.trigger | default $trigger | toYaml -}}
{{- end -}}

{{- define "rackwise.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end -}}

{{- define "rackwise.env" -}}
- {name: KUBE_QPS, value: {{ .Values.kubeClient.qps | quote }}}
- {name: KUBE_BURST, value: {{ .Values.kubeClient.burst | quote }}}
{{- if include "rackwise.hasBroker" . }}
- {name: NODE_DATA_BROKER_NAME, value: {{ include "rackwise.name" . }}-broker}
- {name: NODE_DATA_BROKER_NAMESPACE, value: {{ .Release.Namespace | quote }}}
{{- end }}
{{- end -}}

{{- define "rackwise.confined" -}}
runAsNonRoot: true
readOnlyRootFilesystem: true
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
{{- end -}}

{{/* Takes the top context and a component's values. */}}
{{- define "rackwise.pod" -}}
securityContext:
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson (first .).Values.imagePullSecrets }}
nodeSelector: {{ toJson (last .).nodeSelector }}
tolerations: {{ toJson (last .).tolerations }}
{{- end -}}

{{/* Takes the top context, a component, a purpose, a namespace ("" for the cluster) and rules. */}}
{{- define "rackwise.grant" -}}
{{- $top := index . 0 -}}
{{- $account := include "rackwise.metadata" (list $top (index . 1)) | fromYaml -}}
{{- $name := printf "%s-%s-%s" $top.Release.Namespace $account.name (index . 2) -}}
{{- $namespace := index . 3 -}}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" -}}
{{- $metadata := dict "name" $name "labels" $account.labels -}}
{{- if $namespace }}{{ $metadata = set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml (index . 4) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account.name | quote }}, namespace: {{ $account.namespace | quote }}}
{{- end -}}

{{/* Takes a DaemonSet's name. A WebSocket exec is a get, and on newer clusters a create as well. */}}
{{- define "rackwise.execRules" -}}
- {apiGroups: [apps], resources: [daemonsets], resourceNames: [{{ quote . }}], verbs: [get]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
{{- end -}}
