{{- $part := list . "scheduler" }}
{{- $scheduler := .Values.scheduler }}
{{- if $scheduler.enabled }}
{{- $verbs := printf "127.0.0.1:%d" (int $scheduler.extenderPort) }}
{{- if ne 3 (list $scheduler.port $scheduler.extenderPort 10259 | toStrings | uniq | len) }}
{{- fail "scheduler.port and scheduler.extenderPort must differ from each other and from kube-scheduler's 10259" }}
{{- end }}
{{- $config := .Files.Get "files/scheduler.yaml" | fromYaml }}
{{- $_ := set (first $config.extenders) "urlPrefix" (printf "http://%s" $verbs) }}
{{- $election := dict "leaderElect" true "resourceNamespace" .Release.Namespace "resourceName" "waterline-scheduler" "leaseDuration" "15s" }}
{{- $_ := set $config "leaderElection" $election }}
{{- $image := $scheduler.kubeScheduler.image }}
{{- $tag := $image.tag | default (include "waterline.kubernetes" .) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "waterline.metadata" $part | nindent 2 }}
data:
  scheduler.yaml: |
    {{- toYaml $config | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "waterline.metadata" $part | nindent 2 }}
spec:
  replicas: {{ int $scheduler.replicas }}
  selector:
    matchLabels:
      {{- include "waterline.selector" $part | nindent 6 }}
  template:
    metadata:
      {{- include "waterline.podMetadata" $part | nindent 6 }}
        # kube-scheduler reads its configuration only when it starts.
        checksum/scheduler: {{ toYaml $config | sha256sum | quote }}
    spec:
      {{- include "waterline.pod" $part | nindent 6 }}
      schedulerName: default-scheduler
      {{- include "waterline.spread" $part | nindent 6 }}
      containers:
        - name: scheduler
          image: {{ printf "%s:%s" $image.repository $tag | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [kube-scheduler]
          args:
            - --config=/etc/waterline/scheduler/scheduler.yaml
            - --bind-address=$(POD_IP)
            # Spares it a permission in kube-system, which only client certificates need.
            - --authentication-skip-lookup
            {{- if not (include "waterline.hasAdmissionPolicies" .) }}
            # The extender may not wake pods here, so they are retried by the clock.
            - --pod-max-in-unschedulable-pods-duration=10s
            {{- end }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          resources:
            {{- toYaml $scheduler.kubeScheduler.resources | nindent 12 }}
          {{- include "waterline.confinement" . | nindent 10 }}
          ports:
            - {name: https, containerPort: 10259}
          {{- /* It has /readyz only from Kubernetes 1.31. */}}
          {{- include "waterline.probes" (list $scheduler.kubeScheduler "https" "/healthz") | nindent 10 }}
          volumeMounts:
            - {name: scheduler, mountPath: /etc/waterline/scheduler, readOnly: true}
        - {{ include "waterline.container" $part | indent 10 | trim }}
          args:
            - extender
            - --listen={{ $verbs }}
            - --probe-listen=[$(POD_IP)]:{{ int $scheduler.port }}
            - --policy=/etc/waterline/policy/policy.yaml
            - --state-namespace={{ .Release.Namespace }}
          ports:
            - {name: http, containerPort: {{ int $scheduler.port }}}
          {{- include "waterline.probes" (list $scheduler "http" "/readyz") | nindent 10 }}
          volumeMounts:
            - {name: policy, mountPath: /etc/waterline/policy, readOnly: true}
            {{- with $scheduler.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: scheduler
          configMap: {name: waterline-scheduler}
        - name: policy
          configMap: {name: waterline-policy}
        {{- with $scheduler.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
---
{{ include "waterline.budget" $part }}
{{- end }}
