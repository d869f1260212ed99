{{/* The policy in force: the values' over the chart's own. Templates read this, never .Values.policy. */}}
{{- define "waterline.policy" -}}
{{- $given := .Values.policy | default dict -}}
{{- $own := dict "apiVersion" "waterline/v1" "kind" "Policy" -}}
{{- if .Values.priorityClasses.create -}}
{{- $critical := dict "namespaces" (.Values.priorityClasses.criticalNamespaces | default list) -}}
{{- $_ := set $own "admission" (dict "priorityClassName" "waterline-standard" "critical" $critical) -}}
{{- end -}}
{{- /* The Lease says nothing of a scheduler that the values name instead. */ -}}
{{- $named := dig "schedulerName" "waterline-scheduler" ($given.admission | default dict) | include "waterline.text" -}}
{{- if and .Values.scheduler.enabled (eq $named "waterline-scheduler") -}}
{{- $scheduler := dict "schedulerName" $named "schedulerLease" (printf "%s/waterline-scheduler" .Release.Namespace) -}}
{{- $_ := merge $own (dict "admission" $scheduler) -}}
{{- end -}}
{{- if and .Values.priorityClasses.criticalNamespaces (dig "critical" "namespaces" nil ($given.admission | default dict)) -}}
{{- fail "priorityClasses.criticalNamespaces and policy.admission.critical.namespaces are both set: keep one" -}}
{{- end -}}
{{- if eq .Release.Namespace "kube-system" -}}
{{- fail "install Waterline in a namespace of its own: in kube-system its permissions would reach the control plane's Leases" -}}
{{- end -}}
{{- toYaml (mergeOverwrite $own (deepCopy $given)) -}}
{{- end -}}

{{/* Takes a scalar of the policy, and gives the text that Waterline reads. toString would write 20240101 as a float. */}}
{{- define "waterline.text" -}}
{{- if kindIs "string" . }}{{ trim . }}{{ else }}{{ toJson . }}{{ end -}}
{{- end -}}

{{/* One key of the policy, in lower case. Takes (list $ SECTION... KEY). */}}
{{- define "waterline.choice" -}}
{{- $section := include "waterline.policy" (first .) | fromYaml -}}
{{- range rest . | initial -}}
{{- $section = get $section . | default dict -}}
{{- end -}}
{{- get $section (last .) | toString | trim | lower -}}
{{- end -}}

{{/* Not empty if that key is a flag that is on. */}}
{{- define "waterline.isOn" -}}
{{- if has (include "waterline.choice" .) (list "true" "yes" "on" "1") }}yes{{ end -}}
{{- end -}}

{{/* Leaving out kube-system and Waterline's own namespace lets a cluster start with no webhook running. */}}
{{- define "waterline.namespaceSelector" -}}
{{- $optIn := (include "waterline.policy" . | fromYaml).optIn | default dict -}}
matchExpressions:
  - key: {{ $optIn.label | default "waterline-injection" | trim | quote }}
    operator: In
    values: [{{ ternary $optIn.value "enabled" (hasKey $optIn "value") | include "waterline.text" | quote }}]
  - key: kubernetes.io/metadata.name
    operator: NotIn
    values: {{ list "kube-system" .Release.Namespace | toJson }}
{{- end -}}
