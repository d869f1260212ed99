{{/* Takes $. Not empty if the descheduler may make placeholders, which it never may without a guard. */}}
{{- define "waterline.scalesOut" -}}
{{- $on := include "waterline.isOn" (list . "scheduling" "scaleOut" "enabled") -}}
{{- if and $on .Values.descheduler.enabled (not .Values.descheduler.dryRun) (include "waterline.hasAdmissionPolicies" .) }}yes{{ end -}}
{{- end -}}

{{/*
Takes $. CEL: the pod is a placeholder. It runs one idle image with no command, token, volume or privilege, for
minutes, behind no Service of Waterline's. Fields are listed by what is allowed, so a future one is refused.
*/}}
{{- define "waterline.isPlaceholder" -}}
{{- $image := (include "waterline.policy" . | fromYaml).scheduling.scaleOut.image | default "registry.k8s.io/pause:3.10" | trim -}}
{{- $spec := list "containers" "nodeSelector" "affinity" "tolerations" "restartPolicy" "activeDeadlineSeconds"
  "terminationGracePeriodSeconds" "automountServiceAccountToken" "enableServiceLinks" "securityContext" "dnsPolicy"
  "priorityClassName" "priority" "preemptionPolicy" "schedulerName" "serviceAccountName" "serviceAccount" "imagePullSecrets" -}}
{{- $container := list "name" "image" "imagePullPolicy" "resources" "securityContext" "terminationMessagePath" "terminationMessagePolicy" -}}
request.namespace == {{ toJson .Release.Namespace }}
&& object.metadata.?labels[?'waterline.io/state'] == optional.of('placeholder')
&& !('app.kubernetes.io/name' in object.metadata.labels) && !has(object.metadata.finalizers)
&& object.metadata.name.startsWith('waterline-placeholder-')
&& object.metadata.?ownerReferences.orValue([]).all(owner, owner.kind == 'PriorityClass')
&& dyn(object.spec).all(k, k in {{ toJson $spec }})
&& object.spec.?priorityClassName == optional.of('waterline-placeholder')
&& object.spec.?serviceAccountName.orValue('default') == 'default'
&& !object.spec.?automountServiceAccountToken.orValue(true)
&& object.spec.?activeDeadlineSeconds.orValue(301) <= 300
&& object.spec.?securityContext.?runAsNonRoot.orValue(false)
&& dyn(object.spec.securityContext).all(k, k in ['runAsNonRoot', 'runAsUser', 'fsGroup', 'seLinuxOptions', 'seccompProfile'])
&& !object.spec.securityContext.?seLinuxOptions.?type.hasValue()
&& object.spec.securityContext.?seccompProfile.?type == optional.of('RuntimeDefault')
&& size(object.spec.containers) == 1
&& object.spec.containers.all(c, c.image == {{ toJson $image }} && dyn(c).all(k, k in {{ toJson $container }})
&& !c.?securityContext.?allowPrivilegeEscalation.orValue(true) && !c.securityContext.?capabilities.?add.hasValue()
&& dyn(c.securityContext).all(k, k in ['allowPrivilegeEscalation', 'readOnlyRootFilesystem', 'capabilities', 'runAsUser']))
{{- end -}}
