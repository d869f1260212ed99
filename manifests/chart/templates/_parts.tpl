{{/* What the parts share. Each template takes (list $ PART); a part's values are under its name. */}}

{{- define "waterline.selector" -}}
app.kubernetes.io/name: waterline
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "waterline.labels" -}}
{{ include "waterline.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
{{- end -}}

{{- define "waterline.metadata" -}}
name: waterline-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "waterline.labels" . | nindent 2 }}
{{- end -}}

{{/* A mesh's sidecar would take over the API server's calls, and keep a Job from ending. */}}
{{- define "waterline.podMetadata" -}}
{{- $part := get (first .).Values (last .) -}}
{{- $labels := dict "sidecar.istio.io/inject" "false" "istio.io/dataplane-mode" "none" "kuma.io/sidecar-injection" "disabled" -}}
{{- $annotations := dict "linkerd.io/inject" "disabled" "consul.hashicorp.com/connect-inject" "false" -}}
{{- /* No part keeps data on its node, but Cluster Autoscaler takes such a volume for data. */ -}}
{{- range $part.extraVolumes -}}
{{- if or (hasKey . "emptyDir") (hasKey . "hostPath") -}}
{{- $_ := set $annotations "cluster-autoscaler.kubernetes.io/safe-to-evict" "true" -}}
{{- end -}}
{{- end -}}
labels:
  {{- mergeOverwrite $labels ($part.podLabels | default dict) (include "waterline.labels" . | fromYaml) | toYaml | nindent 2 }}
annotations:
  {{- mergeOverwrite $annotations ($part.podAnnotations | default dict) | toYaml | nindent 2 }}
{{- end -}}

{{- define "waterline.pod" -}}
{{- $values := (first .).Values -}}
{{- $part := get $values (last .) -}}
serviceAccountName: waterline-{{ last . }}
enableServiceLinks: false
{{- with $part.priorityClassName | default (ternary "waterline-critical" "" $values.priorityClasses.create) }}
priorityClassName: {{ quote . }}
{{- end }}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- range $key, $id := $values.podSecurityContext }}
  {{- if not (kindIs "invalid" $id) }}
  {{ $key }}: {{ int64 $id }}
  {{- end }}
  {{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" }}
{{- with get $part $key }}
{{ $key }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "waterline.spread" -}}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels:
        {{- include "waterline.selector" . | nindent 8 }}
{{- end -}}

{{- define "waterline.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "waterline.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "waterline.selector" . | nindent 6 }}
{{- end -}}

{{- define "waterline.container" -}}
{{- $root := first . -}}
{{- $part := get $root.Values (last .) -}}
{{- $image := $root.Values.image -}}
{{- $name := list (trimSuffix "/" ($image.registry | default "")) $image.repository | compact | join "/" -}}
{{- $tag := $image.tag | default $root.Chart.AppVersion -}}
name: {{ ternary "extender" (last .) (eq (last .) "scheduler") }}
image: {{ ternary (printf "%s:%s" $name $tag) (printf "%s@%s" $name $image.digest) (empty $image.digest) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
env:
  - name: POD_IP
    valueFrom:
      fieldRef: {fieldPath: status.podIP}
  {{- with $part.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
resources:
  {{- toYaml $part.resources | nindent 2 }}
{{ include "waterline.confinement" . }}
{{- end -}}

{{- define "waterline.confinement" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}

{{/*
Takes (list VALUES PORT READY_PATH); the port's name is its scheme. The parts are needed most when their node is
saturated, where an answer can take seconds and a restart minutes, so these defaults are patient.
*/}}
{{- define "waterline.probes" -}}
{{- $port := index . 1 -}}
{{- $probes := dict
  "startupProbe" (dict "periodSeconds" 2 "timeoutSeconds" 10 "failureThreshold" 450)
  "readinessProbe" (dict "periodSeconds" 10 "timeoutSeconds" 10 "failureThreshold" 3)
  "livenessProbe" (dict "periodSeconds" 30 "timeoutSeconds" 20 "failureThreshold" 6) -}}
{{- range $name, $timing := $probes -}}
{{- $path := ternary (last $) "/healthz" (eq $name "readinessProbe") -}}
{{- $_ := mergeOverwrite $timing (get (first $) $name | default dict) -}}
{{- $_ := set $timing "httpGet" (dict "path" $path "port" $port "scheme" (upper $port)) -}}
{{- end -}}
{{- toYaml $probes -}}
{{- end -}}

{{/* A part's ServiceAccount, bound to the ClusterRole and the Role of its name. */}}
{{- define "waterline.account" -}}
{{- $part := . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "waterline.metadata" . | nindent 2 }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: waterline-{{ last $part }}
  {{- if eq $kind "Role" }}
  namespace: {{ (first $part).Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "waterline.labels" $part | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: waterline-{{ last $part }}}
subjects:
  - {kind: ServiceAccount, name: waterline-{{ last $part }}, namespace: {{ (first $part).Release.Namespace | quote }}}
{{- end }}
{{- end -}}

{{/* Takes $. The cluster's version as Kubernetes tags its images: v1.31.0 for 1.31, v1.31.4 for v1.31.4-eks-2d5f260. */}}
{{- define "waterline.kubernetes" -}}
v{{ regexFind "[0-9]+(\\.[0-9]+){1,2}" .Capabilities.KubeVersion.Version | semver }}
{{- end -}}
