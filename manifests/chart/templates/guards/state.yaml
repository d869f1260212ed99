{{- /* RBAC knows no prefixes and cannot limit `create` to a name, so either part could rewrite the policy. */}}
{{- if and (or .Values.scheduler.enabled .Values.descheduler.enabled) (include "waterline.hasAdmissionPolicies" .) }}
{{ include "waterline.guard" (list . "state" "scheduler" "descheduler") }}
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE, DELETE]}
  validations:
    - expression: >-
        request.name.startsWith('waterline-history-')
        || request.name == 'waterline-ledger' && request.userInfo.username.endsWith(':waterline-descheduler')
        {{- if include "waterline.scalesOut" . }}
        || request.name == 'waterline-scale-out' && request.userInfo.username.endsWith(':waterline-descheduler')
        {{- end }}
      reason: Forbidden
      message: Waterline's components may write no ConfigMaps but those that hold their own state
{{ include "waterline.guard" (list . "leases" "scheduler" "descheduler") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [CREATE]}
      # The role system:kube-scheduler includes the default scheduler's Lease and candidates.
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], resourceNames: [kube-scheduler], operations: [UPDATE]}
      - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], resources: [leasecandidates], operations: [CREATE, UPDATE, DELETE]}
  validations:
    - expression: >-
        request.resource.resource == 'leases' && request.namespace == {{ toJson .Release.Namespace }}
        && request.name in ['waterline-history', request.userInfo.username.split(':')[3]]
      reason: Forbidden
      message: Waterline's components may write no Leases but their own and waterline-history
{{- end }}
