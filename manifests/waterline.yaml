# Rendered from manifests/chart by `make manifests`: do not edit. See docs/install.md.
apiVersion: v1
kind: Namespace
metadata:
  name: waterline-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Source: waterline/templates/priority-classes.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: waterline-critical
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: priority-class
    app.kubernetes.io/version: "0.2.0"
  annotations:
    # A workload that names a missing class can create no pods.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
value: 1000000
preemptionPolicy: PreemptLowerPriority
description: Preempts other workloads. Only for namespaces that the operator names.
---
# Source: waterline/templates/priority-classes.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: waterline-standard
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: priority-class
    app.kubernetes.io/version: "0.2.0"
  annotations:
    # A workload that names a missing class can create no pods.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
value: 0
preemptionPolicy: PreemptLowerPriority
description: Ranks with pods that have no class.
---
# Source: waterline/templates/priority-classes.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: waterline-batch
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: priority-class
    app.kubernetes.io/version: "0.2.0"
  annotations:
    # A workload that names a missing class can create no pods.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
value: -5
preemptionPolicy: Never
description: Gives way to other workloads, and never preempts.

---
# Source: waterline/templates/scheduler.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: waterline-scheduler
  namespace: "waterline-system"
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: "0.2.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: waterline
      app.kubernetes.io/component: scheduler

---
# Source: waterline/templates/webhook.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: waterline-webhook
  namespace: "waterline-system"
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.2.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: waterline
      app.kubernetes.io/component: webhook

---
# Source: waterline/templates/descheduler-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: waterline-descheduler
  namespace: "waterline-system"
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: descheduler
    app.kubernetes.io/version: "0.2.0"
---
# Source: waterline/templates/scheduler-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: waterline-scheduler
  namespace: "waterline-system"
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: "0.2.0"
---
# Source: waterline/templates/webhook-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: waterline-webhook
  namespace: "waterline-system"
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.2.0"
---
# Source: waterline/templates/policy.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: waterline-policy
  namespace: "waterline-system"
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: policy
    app.kubernetes.io/version: "0.2.0"
data:
  policy.yaml: |
    admission:
      critical:
        namespaces: []
      priorityClassName: waterline-standard
      schedulerLease: waterline-system/waterline-scheduler
      schedulerName: waterline-scheduler
    apiVersion: waterline/v1
    kind: Policy

---
# Source: waterline/templates/scheduler.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: waterline-scheduler
  namespace: "waterline-system"
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: "0.2.0"
data:
  scheduler.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    extenders:
    - filterVerb: filter
      httpTimeout: 1s
      ignorable: true
      nodeCacheCapable: true
      preemptVerb: preempt
      prioritizeVerb: prioritize
      urlPrefix: http://127.0.0.1:8888
      weight: 20
    kind: KubeSchedulerConfiguration
    leaderElection:
      leaderElect: true
      leaseDuration: 15s
      resourceName: waterline-scheduler
      resourceNamespace: waterline-system
    percentageOfNodesToScore: 100
    podMaxBackoffSeconds: 2
    profiles:
    - plugins:
        score:
          disabled:
          - name: NodeResourcesBalancedAllocation
          - name: ImageLocality
          enabled:
          - name: NodeResourcesFit
            weight: 1
          - name: NodeAffinity
            weight: 200
          - name: InterPodAffinity
            weight: 200
          - name: TaintToleration
            weight: 300
          - name: PodTopologySpread
            weight: 200
      schedulerName: waterline-scheduler
---
# Source: waterline/templates/descheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: waterline-descheduler
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: descheduler
    app.kubernetes.io/version: "0.2.0"
rules:
  # `get` is for judging a move afresh just before its eviction.
  - {apiGroups: [""], resources: [nodes, pods, namespaces], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list, watch]}
  - {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [list]}
  # How many replicas any other owner of pods should have.
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  - {apiGroups: ["*"], resources: ["*/scale"], verbs: [get]}
  # Whether such an owner opts out of evictions. Other kinds go in `descheduler.extraRules`.
  - {apiGroups: [batch], resources: [cronjobs], verbs: [get]}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get]}
  - {apiGroups: [apps.kruise.io], resources: [clonesets, statefulsets], verbs: [get]}
  # Whether an autoscaler divides by a default request.
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  # Whether a replacement would be admitted, as far as that is known without a dry run.
  - {apiGroups: [""], resources: [limitranges, resourcequotas], verbs: [list]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [get]}
  # Whether a webhook is installed to steer replacements.
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list, watch]}
  # Whether a scheduler is alive. The policy may name a Lease in any namespace.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # In a dry run, to see that the API server reaches the webhook. A PodTemplate runs nothing.
  - {apiGroups: [""], resources: [podtemplates], verbs: [create]}
  # Consolidation's taint, which must still come off once consolidation is switched off. `waterline-taint` guards this.
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
---
# Source: waterline/templates/descheduler-rbac.yaml
# Taking default requests back from pods whose autoscaler came later. `waterline-resize` guards this.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: waterline-withdrawal
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: descheduler
    app.kubernetes.io/version: "0.2.0"
rules:
  - {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
---
# Source: waterline/templates/guards/dry-run.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: waterline-dry-run
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: descheduler
    app.kubernetes.io/version: "0.2.0"
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create]}
---
# Source: waterline/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: waterline-scheduler
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: "0.2.0"
rules:
  - {apiGroups: [""], resources: [nodes, pods, namespaces], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [list, watch]}
  - {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [list]}
  # Waking refused pods. The ValidatingAdmissionPolicy waterline-wake holds this to one annotation.
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
---
# Source: waterline/templates/webhook-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: waterline-webhook
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.2.0"
rules:
  # What decides whether a change could get a pod refused, leave it no node, or alter its autoscaling.
  - {apiGroups: [""], resources: [namespaces, nodes, limitranges, resourcequotas], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  # Whether a scheduler is alive.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
  # Keeping caBundle right.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [waterline]
    verbs: [get, list, watch, patch]
---
# Source: waterline/templates/descheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: waterline-descheduler
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: descheduler
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: waterline-descheduler}
subjects:
  - {kind: ServiceAccount, name: waterline-descheduler, namespace: "waterline-system"}
---
# Source: waterline/templates/descheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: waterline-withdrawal
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: descheduler
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: waterline-withdrawal}
subjects:
  - {kind: ServiceAccount, name: waterline-descheduler, namespace: "waterline-system"}

---
# Source: waterline/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: waterline-scheduler
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: waterline-scheduler}
subjects:
  - {kind: ServiceAccount, name: waterline-scheduler, namespace: "waterline-system"}
---
# Source: waterline/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: waterline-kube-scheduler
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
  - {kind: ServiceAccount, name: waterline-scheduler, namespace: "waterline-system"}
---
# Source: waterline/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: waterline-volume-scheduler
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
  - {kind: ServiceAccount, name: waterline-scheduler, namespace: "waterline-system"}
---
# Source: waterline/templates/webhook-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: waterline-webhook
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: waterline-webhook}
subjects:
  - {kind: ServiceAccount, name: waterline-webhook, namespace: "waterline-system"}
---
# Source: waterline/templates/descheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: waterline-descheduler
  namespace: "waterline-system"
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: descheduler
    app.kubernetes.io/version: "0.2.0"
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [waterline-ledger], verbs: [watch]}
  # The ledger, and the checkpoints of history, whose number grows with the cluster.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create, update, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [waterline-descheduler, waterline-history], verbs: [update]}
  # RBAC cannot limit `create` to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
---
# Source: waterline/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: waterline-scheduler
  namespace: "waterline-system"
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: "0.2.0"
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [waterline-ledger], verbs: [watch]}
  # The checkpoints of history, whose number grows with the cluster.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, create, update, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [waterline-scheduler, waterline-history], verbs: [get, update]}
  # RBAC cannot limit `create` to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}

---
# Source: waterline/templates/webhook-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: waterline-webhook
  namespace: "waterline-system"
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.2.0"
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [waterline-ledger], verbs: [list, watch]}
  # Each replica has a Lease with a random name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch, delete]}
  # RBAC cannot limit `create` to a name.
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [waterline-webhook-tls], verbs: [get, list, watch, update]}

---
# Source: waterline/templates/descheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: waterline-descheduler
  namespace: "waterline-system"
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: descheduler
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: waterline-descheduler}
subjects:
  - {kind: ServiceAccount, name: waterline-descheduler, namespace: "waterline-system"}
---
# Source: waterline/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: waterline-scheduler
  namespace: "waterline-system"
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: waterline-scheduler}
subjects:
  - {kind: ServiceAccount, name: waterline-scheduler, namespace: "waterline-system"}
---
# Source: waterline/templates/webhook-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: waterline-webhook
  namespace: "waterline-system"
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: waterline-webhook}
subjects:
  - {kind: ServiceAccount, name: waterline-webhook, namespace: "waterline-system"}
---
# Source: waterline/templates/webhook.yaml
apiVersion: v1
kind: Service
metadata:
  name: waterline-webhook
  namespace: "waterline-system"
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: webhook
  ports:
    - {name: https, port: 8443, targetPort: https}
---
# Source: waterline/templates/descheduler.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: waterline-descheduler
  namespace: "waterline-system"
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: descheduler
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: waterline
      app.kubernetes.io/component: descheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/component: descheduler
        app.kubernetes.io/name: waterline
        app.kubernetes.io/version: 0.2.0
        istio.io/dataplane-mode: none
        kuma.io/sidecar-injection: disabled
        sidecar.istio.io/inject: "false"
      annotations:
        consul.hashicorp.com/connect-inject: "false"
        linkerd.io/inject: disabled
    spec:
      serviceAccountName: waterline-descheduler
      enableServiceLinks: false
      priorityClassName: "waterline-critical"
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 65532
        runAsGroup: 65532
        runAsUser: 65532
      containers:
        - name: descheduler
          image: "waterline:0.2.0"
          imagePullPolicy: IfNotPresent
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 200m
              memory: 192Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - deschedule
            - --policy=/etc/waterline/policy/policy.yaml
            - --state-namespace=waterline-system
            - --listen=[$(POD_IP)]:8080
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /healthz
              port: http
              scheme: HTTP
            periodSeconds: 30
            timeoutSeconds: 20
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /readyz
              port: http
              scheme: HTTP
            periodSeconds: 10
            timeoutSeconds: 10
          startupProbe:
            failureThreshold: 450
            httpGet:
              path: /healthz
              port: http
              scheme: HTTP
            periodSeconds: 2
            timeoutSeconds: 10
          volumeMounts:
            - {name: policy, mountPath: /etc/waterline/policy, readOnly: true}
      volumes:
        - name: policy
          configMap: {name: waterline-policy}

---
# Source: waterline/templates/scheduler.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: waterline-scheduler
  namespace: "waterline-system"
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: waterline
      app.kubernetes.io/component: scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/component: scheduler
        app.kubernetes.io/name: waterline
        app.kubernetes.io/version: 0.2.0
        istio.io/dataplane-mode: none
        kuma.io/sidecar-injection: disabled
        sidecar.istio.io/inject: "false"
      annotations:
        consul.hashicorp.com/connect-inject: "false"
        linkerd.io/inject: disabled
        # kube-scheduler reads its configuration only when it starts.
        checksum/scheduler: "311a66416ee5ee4eddff8f329b940d892299485c5715797e448fe66a10849e41"
    spec:
      serviceAccountName: waterline-scheduler
      enableServiceLinks: false
      priorityClassName: "waterline-critical"
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 65532
        runAsGroup: 65532
        runAsUser: 65532
      schedulerName: default-scheduler
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: waterline
              app.kubernetes.io/component: scheduler
      containers:
        - name: scheduler
          image: "registry.k8s.io/kube-scheduler:v1.30.0"
          imagePullPolicy: IfNotPresent
          command: [kube-scheduler]
          args:
            - --config=/etc/waterline/scheduler/scheduler.yaml
            - --bind-address=$(POD_IP)
            # Spares it a permission in kube-system, which only client certificates need.
            - --authentication-skip-lookup
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: https, containerPort: 10259}
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /healthz
              port: https
              scheme: HTTPS
            periodSeconds: 30
            timeoutSeconds: 20
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /healthz
              port: https
              scheme: HTTPS
            periodSeconds: 10
            timeoutSeconds: 10
          startupProbe:
            failureThreshold: 450
            httpGet:
              path: /healthz
              port: https
              scheme: HTTPS
            periodSeconds: 2
            timeoutSeconds: 10
          volumeMounts:
            - {name: scheduler, mountPath: /etc/waterline/scheduler, readOnly: true}
        - name: extender
          image: "waterline:0.2.0"
          imagePullPolicy: IfNotPresent
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 192Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - extender
            - --listen=127.0.0.1:8888
            - --probe-listen=[$(POD_IP)]:8080
            - --policy=/etc/waterline/policy/policy.yaml
            - --state-namespace=waterline-system
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /healthz
              port: http
              scheme: HTTP
            periodSeconds: 30
            timeoutSeconds: 20
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /readyz
              port: http
              scheme: HTTP
            periodSeconds: 10
            timeoutSeconds: 10
          startupProbe:
            failureThreshold: 450
            httpGet:
              path: /healthz
              port: http
              scheme: HTTP
            periodSeconds: 2
            timeoutSeconds: 10
          volumeMounts:
            - {name: policy, mountPath: /etc/waterline/policy, readOnly: true}
      volumes:
        - name: scheduler
          configMap: {name: waterline-scheduler}
        - name: policy
          configMap: {name: waterline-policy}
---
# Source: waterline/templates/webhook.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: waterline-webhook
  namespace: "waterline-system"
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: waterline
      app.kubernetes.io/component: webhook
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels:
        app.kubernetes.io/component: webhook
        app.kubernetes.io/name: waterline
        app.kubernetes.io/version: 0.2.0
        istio.io/dataplane-mode: none
        kuma.io/sidecar-injection: disabled
        sidecar.istio.io/inject: "false"
      annotations:
        consul.hashicorp.com/connect-inject: "false"
        linkerd.io/inject: disabled
    spec:
      serviceAccountName: waterline-webhook
      enableServiceLinks: false
      priorityClassName: "waterline-critical"
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 65532
        runAsGroup: 65532
        runAsUser: 65532
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/component: webhook
                  app.kubernetes.io/name: waterline
              topologyKey: topology.kubernetes.io/zone
            weight: 50
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: waterline
              app.kubernetes.io/component: webhook
      containers:
        - name: webhook
          image: "waterline:0.2.0"
          imagePullPolicy: IfNotPresent
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - webhook
            - --listen=[$(POD_IP)]:8443
            - --policy=/etc/waterline/policy/policy.yaml
            - --state-namespace=waterline-system
            - --shutdown-delay=5s
            - --service=waterline-webhook
            - --webhook-configuration=waterline
          ports:
            - {name: https, containerPort: 8443}
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /healthz
              port: https
              scheme: HTTPS
            periodSeconds: 30
            timeoutSeconds: 20
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /readyz
              port: https
              scheme: HTTPS
            periodSeconds: 10
            timeoutSeconds: 10
          startupProbe:
            failureThreshold: 450
            httpGet:
              path: /healthz
              port: https
              scheme: HTTPS
            periodSeconds: 2
            timeoutSeconds: 10
          volumeMounts:
            - {name: policy, mountPath: /etc/waterline/policy, readOnly: true}
      volumes:
        - name: policy
          configMap: {name: waterline-policy}
---
# Source: waterline/templates/webhook-configurations.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: waterline
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.2.0"
webhooks:
  - name: mutate.waterline.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 2
    clientConfig:
      service:
        name: waterline-webhook
        namespace: "waterline-system"
        port: 8443
        path: /mutate
    namespaceSelector:
      matchExpressions:
        - key: "waterline-injection"
          operator: In
          values: ["enabled"]
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","waterline-system"]
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
      # Never changed. The descheduler creates one in a dry run, to see that the API server reaches the webhook.
      - {apiGroups: [""], apiVersions: [v1], resources: [podtemplates], operations: [CREATE], scope: Namespaced}
---
# Source: waterline/templates/webhook-configurations.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: waterline
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.2.0"
webhooks:
  - name: validate.waterline.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 2
    clientConfig:
      service:
        name: waterline-webhook
        namespace: "waterline-system"
        port: 8443
        path: /validate
    namespaceSelector:
      matchExpressions:
        - key: "waterline-injection"
          operator: In
          values: ["enabled"]
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","waterline-system"]
    # Never Fail: a webhook that is down would block updates, and the removal of the opt-in label.
    failurePolicy: Ignore
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE], scope: Cluster}
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets, replicasets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [jobs, cronjobs]
        operations: [CREATE, UPDATE]
        scope: Namespaced

---
# Source: waterline/templates/guards/dry-run.yaml
# Helm orders objects by kind, roles before policies, but keeps the order of a List. So the role is bound only after
# its guard exists, and on an uninstall it is deleted before its guard.
apiVersion: v1
kind: List
metadata:
  name: waterline-dry-run
items:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: waterline-dry-run
      labels:
        app.kubernetes.io/name: waterline
        app.kubernetes.io/component: descheduler
        app.kubernetes.io/version: "0.2.0"
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
          - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
      matchConditions:
        - name: by-waterline-descheduler
          expression: request.userInfo.username == 'system:serviceaccount:waterline-system:waterline-descheduler'
      validations:
        - expression: has(request.dryRun) && request.dryRun
          reason: Forbidden
          message: Waterline's descheduler may create this only in a dry run
        - expression: >-
            !(request.namespace in ["kube-system","waterline-system"]) && has(namespaceObject.metadata.labels) && namespaceObject.metadata.labels[?"waterline-injection"] == optional.of("enabled")
          reason: Forbidden
          message: Waterline's descheduler may try this only in namespaces that have opted in
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: waterline-dry-run
      labels:
        app.kubernetes.io/name: waterline
        app.kubernetes.io/component: descheduler
        app.kubernetes.io/version: "0.2.0"
    spec:
      policyName: waterline-dry-run
      validationActions: [Deny]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: waterline-dry-run
      labels:
        app.kubernetes.io/name: waterline
        app.kubernetes.io/component: descheduler
        app.kubernetes.io/version: "0.2.0"
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: waterline-dry-run}
    subjects:
      - {kind: ServiceAccount, name: waterline-descheduler, namespace: "waterline-system"}

---
# Source: waterline/templates/guards/critical.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: waterline-critical
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: critical-guard
    app.kubernetes.io/version: "0.2.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    - name: names-the-critical-class
      expression: has(object.spec.priorityClassName) && object.spec.priorityClassName == 'waterline-critical'
  validations:
    - expression: "request.namespace.matches('^(waterline-system)$')"
      reason: Forbidden
      messageExpression: >-
        'namespace ' + request.namespace + ' may not use the priority class waterline-critical: use waterline-standard,
        or have the namespace added to priorityClasses.criticalNamespaces in the values of Waterline'
---
# Source: waterline/templates/guards/descheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: waterline-eviction
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  matchConditions:
    - name: by-waterline
      expression: request.userInfo.username in ['system:serviceaccount:waterline-system:waterline-descheduler']
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  validations:
    - expression: >-
        !(request.namespace in ["kube-system","waterline-system"]) && has(namespaceObject.metadata.labels) && namespaceObject.metadata.labels[?"waterline-injection"] == optional.of("enabled")
      reason: Forbidden
      message: Waterline's descheduler may evict only in namespaces that have opted in
    - expression: "!dyn(object).?deleteOptions.?gracePeriodSeconds.hasValue()"
      reason: Forbidden
      message: Waterline's descheduler may not change a pod's grace period
---
# Source: waterline/templates/guards/descheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: waterline-surge
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  matchConditions:
    - name: by-waterline
      expression: request.userInfo.username in ['system:serviceaccount:waterline-system:waterline-descheduler']
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  variables:
    # The mark of a detached pod is "TEMPLATE-HASH/DEPLOYMENT-UID".
    - {name: newMark, expression: "object.metadata.?annotations[?'waterline.io/cut-loose'].orValue('')"}
    - {name: newHash, expression: "object.metadata.?labels[?'pod-template-hash'].orValue('')"}
    - {name: newOwners, expression: "object.metadata.?ownerReferences.orValue([])"}
    - {name: oldMark, expression: "oldObject.metadata.?annotations[?'waterline.io/cut-loose'].orValue('')"}
    - {name: oldHash, expression: "oldObject.metadata.?labels[?'pod-template-hash'].orValue('')"}
    - {name: oldOwners, expression: "oldObject.metadata.?ownerReferences.orValue([])"}
    - {name: added, expression: "variables.newOwners.filter(owner, !(owner in variables.oldOwners))"}
    - {name: removed, expression: "variables.oldOwners.filter(owner, !(owner in variables.newOwners))"}
    - name: detaches
      expression: >-
        variables.oldHash != '' && variables.newHash == '' && variables.newMark.startsWith(variables.oldHash + '/')
        && size(variables.removed) == 0 && variables.added.all(owner, owner.kind == 'Deployment'
        && !owner.?controller.orValue(false) && variables.newMark.endsWith('/' + owner.uid))
    - name: reattaches
      expression: >-
        variables.newMark == '' && variables.oldMark.startsWith(variables.newHash + '/')
        && size(variables.added) == 0 && variables.removed.all(owner, variables.oldMark.endsWith('/' + owner.uid))
    - name: repeats
      expression: >-
        variables.newMark == variables.oldMark && variables.newHash == variables.oldHash
        && size(variables.added) == 0 && size(variables.removed) == 0
  validations:
    - expression: >-
        object.spec == oldObject.spec
        && dyn(object.metadata).all(k, k in ["labels","annotations","ownerReferences","managedFields","generation","resourceVersion"] || k in dyn(oldObject.metadata)) && dyn(oldObject.metadata).all(k, k in ["labels","annotations","ownerReferences","managedFields","generation","resourceVersion"] || dyn(object.metadata)[?k] == dyn(oldObject.metadata)[?k])
        && dyn(object.metadata.?labels.orValue({})).all(k, k in ["pod-template-hash"] || k in dyn(oldObject.metadata.?labels.orValue({}))) && dyn(oldObject.metadata.?labels.orValue({})).all(k, k in ["pod-template-hash"] || dyn(object.metadata.?labels.orValue({}))[?k] == dyn(oldObject.metadata.?labels.orValue({}))[?k])
        && dyn(object.metadata.?annotations.orValue({})).all(k, k in ["waterline.io/cut-loose"] || k in dyn(oldObject.metadata.?annotations.orValue({}))) && dyn(oldObject.metadata.?annotations.orValue({})).all(k, k in ["waterline.io/cut-loose"] || dyn(object.metadata.?annotations.orValue({}))[?k] == dyn(oldObject.metadata.?annotations.orValue({}))[?k])
        && (variables.detaches || variables.reattaches || variables.repeats)
      reason: Forbidden
      message: Waterline's descheduler may patch a pod only to detach it from its ReplicaSet, or to undo that
    # Undoing must still work once the namespace has lost its label.
    - expression: >-
        variables.detaches ? !(request.namespace in ["kube-system","waterline-system"]) && has(namespaceObject.metadata.labels) && namespaceObject.metadata.labels[?"waterline-injection"] == optional.of("enabled") : !(request.namespace in ["kube-system","waterline-system"])
      reason: Forbidden
      message: Waterline's descheduler may detach pods only in namespaces that have opted in
---
# Source: waterline/templates/guards/descheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: waterline-resize
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  matchConditions:
    - name: by-waterline
      expression: request.userInfo.username in ['system:serviceaccount:waterline-system:waterline-descheduler']
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/resize], operations: [UPDATE]}
  variables:
    - {name: injected, expression: "oldObject.metadata.?annotations[?'waterline.io/injected'].orValue('').split(',')"}
    - {name: after, expression: "object.spec.containers + object.spec.?initContainers.orValue([])"}
    - {name: before, expression: "oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])"}
    # A container with default requests alone may also get a CPU limit, which keeps its pod's QoS class.
    - name: withdraws
      expression: >-
        variables.after.all(new, variables.before.exists(old, old.name == new.name
        && (old.resources == new.resources
        || ['cpu', 'memory'].exists(name, 'requests.' + name + ':' + old.name in variables.injected)
        && ['cpu', 'memory'].all(name, old.resources.?requests[?name] == new.resources.?requests[?name]
        || new.resources.?requests[?name].orValue('') == '0'
        && (!old.resources.?requests[?name].hasValue() || 'requests.' + name + ':' + old.name in variables.injected))
        && (old.resources.?limits == new.resources.?limits
        || !has(old.resources.limits) && new.resources.limits.all(name, name == 'cpu')
        && new.resources.requests.all(name, new.resources.requests[name] == '0')))))
  validations:
    - expression: >-
        !(request.namespace in ["kube-system","waterline-system"]) && has(namespaceObject.metadata.labels) && namespaceObject.metadata.labels[?"waterline-injection"] == optional.of("enabled")
      reason: Forbidden
      message: Waterline's descheduler may resize pods only in namespaces that have opted in
    - expression: >-
        object.spec.?resources == oldObject.spec.?resources
        && variables.after.map(each, each.?resizePolicy) == variables.before.map(each, each.?resizePolicy)
        && (variables.withdraws)
      reason: Forbidden
      message: >-
        Waterline's descheduler may resize a pod only to set the webhook's default requests to 0
---
# Source: waterline/templates/guards/descheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: waterline-taint
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  matchConditions:
    - name: by-waterline
      expression: request.userInfo.username in ['system:serviceaccount:waterline-system:waterline-descheduler']
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
  variables:
    - {name: after, expression: "object.spec.?taints.orValue([])"}
    - {name: before, expression: "oldObject.spec.?taints.orValue([])"}
  validations:
    # The status is a subresource, on which the account has no permission.
    - expression: >-
        variables.after.filter(taint, taint.key != 'waterline.io/consolidation')
        == variables.before.filter(taint, taint.key != 'waterline.io/consolidation')
        && dyn(object.spec).all(k, k in ["taints"] || k in dyn(oldObject.spec)) && dyn(oldObject.spec).all(k, k in ["taints"] || dyn(object.spec)[?k] == dyn(oldObject.spec)[?k])
        && dyn(object.metadata).all(k, k in ["managedFields","generation","resourceVersion"] || k in dyn(oldObject.metadata)) && dyn(oldObject.metadata).all(k, k in ["managedFields","generation","resourceVersion"] || dyn(object.metadata)[?k] == dyn(oldObject.metadata)[?k])
      reason: Forbidden
      message: Waterline's descheduler may change nothing on a node but the taint waterline.io/consolidation
    - expression: variables.after.all(taint, taint in variables.before)
      reason: Forbidden
      message: Waterline's descheduler may only remove its taint, as the chart's policy has no consolidation section
---
# Source: waterline/templates/guards/descheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: waterline-probe
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  matchConditions:
    - name: by-waterline
      expression: request.userInfo.username in ['system:serviceaccount:waterline-system:waterline-descheduler']
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [podtemplates], operations: [CREATE]}
  validations:
    - expression: has(request.dryRun) && request.dryRun
      reason: Forbidden
      message: Waterline's descheduler may create this only in a dry run
    - expression: >-
        !(request.namespace in ["kube-system","waterline-system"]) && has(namespaceObject.metadata.labels) && namespaceObject.metadata.labels[?"waterline-injection"] == optional.of("enabled")
      reason: Forbidden
      message: Waterline's descheduler may try this only in namespaces that have opted in
---
# Source: waterline/templates/guards/descheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: waterline-events
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  matchConditions:
    - name: by-waterline
      expression: request.userInfo.username in ['system:serviceaccount:waterline-system:waterline-descheduler']
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [events], operations: [CREATE]}
  validations:
    # In any namespace, as a move can end after the label is gone.
    - expression: >-
        [object.?reportingComponent, object.?source.?component].all(name, name == optional.of('waterline-descheduler'))
      reason: Forbidden
      message: Waterline's descheduler may report Events only under its own name

---
# Source: waterline/templates/guards/scheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: waterline-wake
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  matchConditions:
    - name: by-waterline
      expression: request.userInfo.username in ['system:serviceaccount:waterline-system:waterline-scheduler']
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
  validations:
    # The status is a subresource, on which the account has no permission.
    - expression: >-
        object.spec == oldObject.spec && dyn(object.metadata).all(k, k in ["annotations","managedFields","generation","resourceVersion"] || k in dyn(oldObject.metadata)) && dyn(oldObject.metadata).all(k, k in ["annotations","managedFields","generation","resourceVersion"] || dyn(object.metadata)[?k] == dyn(oldObject.metadata)[?k]) && dyn(object.metadata.?annotations.orValue({})).all(k, k in ["waterline.io/woken"] || k in dyn(oldObject.metadata.?annotations.orValue({}))) && dyn(oldObject.metadata.?annotations.orValue({})).all(k, k in ["waterline.io/woken"] || dyn(object.metadata.?annotations.orValue({}))[?k] == dyn(oldObject.metadata.?annotations.orValue({}))[?k])
      reason: Forbidden
      message: Waterline's scheduler may change nothing on a node but the annotation waterline.io/woken
---
# Source: waterline/templates/guards/scheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: waterline-pod-status
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  matchConditions:
    - name: by-waterline
      expression: request.userInfo.username in ['system:serviceaccount:waterline-system:waterline-scheduler']
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/status], operations: [UPDATE]}
  validations:
    # A write to the status can change labels too. The kubelet's fields are named, as newer schedulers add their own.
    - expression: >-
        dyn(object.metadata).all(k, k in ["managedFields","generation","resourceVersion"] || k in dyn(oldObject.metadata)) && dyn(oldObject.metadata).all(k, k in ["managedFields","generation","resourceVersion"] || dyn(object.metadata)[?k] == dyn(oldObject.metadata)[?k])
        && object.status.?phase == oldObject.status.?phase
        && object.status.?podIP == oldObject.status.?podIP
        && object.status.?podIPs == oldObject.status.?podIPs
        && object.status.?hostIP == oldObject.status.?hostIP
        && object.status.?hostIPs == oldObject.status.?hostIPs
        && object.status.?containerStatuses == oldObject.status.?containerStatuses
        && object.status.?initContainerStatuses == oldObject.status.?initContainerStatuses
        && object.status.?conditions.orValue([]).filter(each, each.type == 'Ready')
        == oldObject.status.?conditions.orValue([]).filter(each, each.type == 'Ready')
      reason: Forbidden
      message: Waterline's scheduler may not change a pod's metadata, or what its kubelet reports
---
# Source: waterline/templates/guards/scheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: waterline-preemption
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  matchConditions:
    - name: by-waterline
      expression: request.userInfo.username in ['system:serviceaccount:waterline-system:waterline-scheduler']
  # The API server cannot match a request whose namespace is gone. This selector and Ignore let such pods be deleted.
  failurePolicy: Ignore
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: Exists}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
  validations:
    - expression: oldObject.spec.?priority.orValue(0) < 2000000000
      reason: Forbidden
      message: Waterline's scheduler may not preempt a system-critical pod
---
# Source: waterline/templates/guards/scheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: waterline-volumes
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  matchConditions:
    - name: by-waterline
      expression: request.userInfo.username in ['system:serviceaccount:waterline-system:waterline-scheduler']
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [persistentvolumes, persistentvolumeclaims], operations: [UPDATE]}
  validations:
    - expression: >-
        request.resource.resource != 'persistentvolumeclaims'
        || object.spec == oldObject.spec && dyn(object.metadata).all(k, k in ["annotations","managedFields","generation","resourceVersion"] || k in dyn(oldObject.metadata)) && dyn(oldObject.metadata).all(k, k in ["annotations","managedFields","generation","resourceVersion"] || dyn(object.metadata)[?k] == dyn(oldObject.metadata)[?k]) && dyn(object.metadata.?annotations.orValue({})).all(k, k in ["volume.kubernetes.io/selected-node"] || k in dyn(oldObject.metadata.?annotations.orValue({}))) && dyn(oldObject.metadata.?annotations.orValue({})).all(k, k in ["volume.kubernetes.io/selected-node"] || dyn(object.metadata.?annotations.orValue({}))[?k] == dyn(oldObject.metadata.?annotations.orValue({}))[?k])
      reason: Forbidden
      message: Waterline's scheduler may change nothing in a claim but its selected node
    - expression: >-
        request.resource.resource != 'persistentvolumes'
        || dyn(object.spec).all(k, k in ["claimRef"] || k in dyn(oldObject.spec)) && dyn(oldObject.spec).all(k, k in ["claimRef"] || dyn(object.spec)[?k] == dyn(oldObject.spec)[?k])
        && dyn(object.metadata).all(k, k in ["annotations","managedFields","generation","resourceVersion"] || k in dyn(oldObject.metadata)) && dyn(oldObject.metadata).all(k, k in ["annotations","managedFields","generation","resourceVersion"] || dyn(object.metadata)[?k] == dyn(oldObject.metadata)[?k]) && dyn(object.metadata.?annotations.orValue({})).all(k, k in ["pv.kubernetes.io/bound-by-controller"] || k in dyn(oldObject.metadata.?annotations.orValue({}))) && dyn(oldObject.metadata.?annotations.orValue({})).all(k, k in ["pv.kubernetes.io/bound-by-controller"] || dyn(object.metadata.?annotations.orValue({}))[?k] == dyn(oldObject.metadata.?annotations.orValue({}))[?k])
        && dyn(oldObject.spec).?claimRef.orValue({}).all(k, !(k in ['namespace', 'name', 'uid'])
        || dyn(object.spec).?claimRef[?k] == dyn(oldObject.spec).claimRef[?k])
      reason: Forbidden
      message: Waterline's scheduler may change nothing in a volume but to bind a free one

---
# Source: waterline/templates/guards/state.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: waterline-state
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  matchConditions:
    - name: by-waterline
      expression: request.userInfo.username in ['system:serviceaccount:waterline-system:waterline-scheduler', 'system:serviceaccount:waterline-system:waterline-descheduler']
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: "waterline-system"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE, DELETE]}
  validations:
    - expression: >-
        request.name.startsWith('waterline-history-')
        || request.name == 'waterline-ledger' && request.userInfo.username.endsWith(':waterline-descheduler')
      reason: Forbidden
      message: Waterline's components may write no ConfigMaps but those that hold their own state
---
# Source: waterline/templates/guards/state.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: waterline-leases
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  matchConditions:
    - name: by-waterline
      expression: request.userInfo.username in ['system:serviceaccount:waterline-system:waterline-scheduler', 'system:serviceaccount:waterline-system:waterline-descheduler']
  matchConstraints:
    resourceRules:
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [CREATE]}
      # The role system:kube-scheduler includes the default scheduler's Lease and candidates.
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], resourceNames: [kube-scheduler], operations: [UPDATE]}
      - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], resources: [leasecandidates], operations: [CREATE, UPDATE, DELETE]}
  validations:
    - expression: >-
        request.resource.resource == 'leases' && request.namespace == "waterline-system"
        && request.name in ['waterline-history', request.userInfo.username.split(':')[3]]
      reason: Forbidden
      message: Waterline's components may write no Leases but their own and waterline-history

---
# Source: waterline/templates/guards/webhook.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: waterline-webhook-state
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  matchConditions:
    - name: by-waterline
      expression: request.userInfo.username in ['system:serviceaccount:waterline-system:waterline-webhook']
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: "waterline-system"}
    resourceRules:
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [CREATE, UPDATE, DELETE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE]}
  validations:
    - expression: request.resource.resource != 'leases' || request.name.startsWith('waterline-webhook-')
      reason: Forbidden
      message: Waterline's webhook may write no Leases but those of its replicas
    # Kubernetes would fill a Secret of the type service-account-token with another account's token.
    - expression: >-
        request.resource.resource != 'secrets' || request.name == 'waterline-webhook-tls' && dyn(object).type == 'Opaque'
      reason: Forbidden
      message: Waterline's webhook may create no Secret but the Opaque waterline-webhook-tls
---
# Source: waterline/templates/guards/webhook.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: waterline-ca-bundle
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  matchConditions:
    - name: by-waterline
      expression: request.userInfo.username in ['system:serviceaccount:waterline-system:waterline-webhook']
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
        resourceNames: [waterline]
        operations: [UPDATE]
  validations:
    - expression: >-
        dyn(object.metadata).all(k, k in ["managedFields","generation","resourceVersion"] || k in dyn(oldObject.metadata)) && dyn(oldObject.metadata).all(k, k in ["managedFields","generation","resourceVersion"] || dyn(object.metadata)[?k] == dyn(oldObject.metadata)[?k])
        && size(object.?webhooks.orValue([])) == size(oldObject.webhooks)
        && object.webhooks.all(new, oldObject.webhooks.exists(old,
        dyn(new).all(k, k in ["clientConfig"] || k in dyn(old)) && dyn(old).all(k, k in ["clientConfig"] || dyn(new)[?k] == dyn(old)[?k])
        && dyn(new.clientConfig).all(k, k in ["caBundle"] || k in dyn(old.clientConfig)) && dyn(old.clientConfig).all(k, k in ["caBundle"] || dyn(new.clientConfig)[?k] == dyn(old.clientConfig)[?k])))
      reason: Forbidden
      message: Waterline's webhook may change nothing in its configurations but caBundle

---
# Source: waterline/templates/guards/critical.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: waterline-critical
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: critical-guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: waterline-critical
  validationActions: [Deny]

---
# Source: waterline/templates/guards/descheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: waterline-eviction
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: waterline-eviction
  validationActions: [Deny]
---
# Source: waterline/templates/guards/descheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: waterline-surge
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: waterline-surge
  validationActions: [Deny]
---
# Source: waterline/templates/guards/descheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: waterline-resize
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: waterline-resize
  validationActions: [Deny]
---
# Source: waterline/templates/guards/descheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: waterline-taint
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: waterline-taint
  validationActions: [Deny]
---
# Source: waterline/templates/guards/descheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: waterline-probe
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: waterline-probe
  validationActions: [Deny]
---
# Source: waterline/templates/guards/descheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: waterline-events
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: waterline-events
  validationActions: [Deny]
---
# Source: waterline/templates/guards/scheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: waterline-wake
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: waterline-wake
  validationActions: [Deny]
---
# Source: waterline/templates/guards/scheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: waterline-pod-status
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: waterline-pod-status
  validationActions: [Deny]
---
# Source: waterline/templates/guards/scheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: waterline-preemption
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: waterline-preemption
  validationActions: [Deny]
---
# Source: waterline/templates/guards/scheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: waterline-volumes
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: waterline-volumes
  validationActions: [Deny]
---
# Source: waterline/templates/guards/state.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: waterline-state
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: waterline-state
  validationActions: [Deny]
---
# Source: waterline/templates/guards/state.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: waterline-leases
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: waterline-leases
  validationActions: [Deny]
---
# Source: waterline/templates/guards/webhook.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: waterline-webhook-state
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: waterline-webhook-state
  validationActions: [Deny]
---
# Source: waterline/templates/guards/webhook.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: waterline-ca-bundle
  labels:
    app.kubernetes.io/name: waterline
    app.kubernetes.io/component: guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: waterline-ca-bundle
  validationActions: [Deny]
