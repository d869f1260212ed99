{{- $part := list . "webhook" }}
{{- $webhook := .Values.webhook }}
{{- $secret := include "waterline.mountedSecret" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "waterline.metadata" $part | nindent 2 }}
spec:
  replicas: {{ int $webhook.replicas }}
  selector:
    matchLabels:
      {{- include "waterline.selector" $part | nindent 6 }}
  strategy:
    {{- if $webhook.hostNetwork }}
    # A node has the port once, so an extra replica might find no node.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  template:
    metadata:
      {{- include "waterline.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "waterline.pod" $part | nindent 6 }}
      {{- if $webhook.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      terminationGracePeriodSeconds: {{ trimSuffix "s" $webhook.shutdownDelay | int | add 25 }}
      {{- include "waterline.spread" $part | nindent 6 }}
      containers:
        - {{ include "waterline.container" $part | indent 10 | trim }}
          args:
            - webhook
            - --listen=[$(POD_IP)]:{{ int $webhook.port }}
            - --policy=/etc/waterline/policy/policy.yaml
            - --state-namespace={{ .Release.Namespace }}
            - --shutdown-delay={{ $webhook.shutdownDelay }}
            {{- if $secret }}
            - --tls-cert=/etc/waterline/tls/tls.crt
            - --tls-key=/etc/waterline/tls/tls.key
            {{- else }}
            - --service=waterline-webhook
            - --webhook-configuration=waterline
            {{- end }}
          ports:
            - {name: https, containerPort: {{ int $webhook.port }}}
          {{- include "waterline.probes" (list $webhook "https" "/readyz") | nindent 10 }}
          volumeMounts:
            - {name: policy, mountPath: /etc/waterline/policy, readOnly: true}
            {{- if $secret }}
            - {name: tls, mountPath: /etc/waterline/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: policy
          configMap: {name: waterline-policy}
        {{- if $secret }}
        - name: tls
          secret: {secretName: {{ quote $secret }}, defaultMode: 288}  # 0440
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "waterline.metadata" $part | nindent 2 }}
spec:
  selector:
    {{- include "waterline.selector" $part | nindent 4 }}
  ports:
    - {name: https, port: {{ int $webhook.port }}, targetPort: https}
---
{{ include "waterline.budget" $part }}
