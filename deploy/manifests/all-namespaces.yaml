# Generated from the chart by hack/manifests. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tunebridge
  namespace: tunebridge
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: tunebridge
    app.kubernetes.io/name: tunebridge
    app.kubernetes.io/version: 0.1.0
    tunebridge.dev/shard: ""
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: controller
      app.kubernetes.io/instance: tunebridge
      app.kubernetes.io/name: tunebridge
      tunebridge.dev/shard: ""
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tunebridge
  namespace: tunebridge
  labels:
    app.kubernetes.io/name: tunebridge
    app.kubernetes.io/instance: tunebridge
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tunebridge:tunebridge:approver
  labels:
    app.kubernetes.io/name: tunebridge
    app.kubernetes.io/instance: tunebridge
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
      - tunebridge.dev
    resources:
      - fleettunings
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - tunebridge.dev
    resources:
      - rolloutapprovals
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tunebridge:tunebridge
  labels:
    app.kubernetes.io/name: tunebridge
    app.kubernetes.io/instance: tunebridge
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
      - ""
    resources:
      - configmaps
    verbs:
      - list
      - watch
      - create
      - update
      - delete
  - apiGroups:
      - ""
    resources:
      - secrets
    verbs:
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - namespaces
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - get
      - create
  - apiGroups:
      - tunebridge.dev
    resources:
      - fleettunings
      - rolloutapprovals
    verbs:
      - list
      - watch
  - apiGroups:
      - tunebridge.dev
    resources:
      - fleettunings/status
    verbs:
      - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tunebridge:tunebridge
  labels:
    app.kubernetes.io/name: tunebridge
    app.kubernetes.io/instance: tunebridge
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tunebridge:tunebridge
subjects:
  - kind: ServiceAccount
    name: tunebridge
    namespace: tunebridge
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tunebridge-leader-election
  namespace: tunebridge
  labels:
    app.kubernetes.io/name: tunebridge
    app.kubernetes.io/instance: tunebridge
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - get
      - create
      - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tunebridge-leader-election
  namespace: tunebridge
  labels:
    app.kubernetes.io/name: tunebridge
    app.kubernetes.io/instance: tunebridge
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tunebridge-leader-election
subjects:
  - kind: ServiceAccount
    name: tunebridge
    namespace: tunebridge
---
apiVersion: v1
kind: Service
metadata:
  name: tunebridge
  namespace: tunebridge
  labels:
    app.kubernetes.io/name: tunebridge
    app.kubernetes.io/instance: tunebridge
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: tunebridge
    app.kubernetes.io/instance: tunebridge
    app.kubernetes.io/component: controller
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tunebridge
  namespace: tunebridge
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: tunebridge
    app.kubernetes.io/name: tunebridge
    app.kubernetes.io/version: 0.1.0
    tunebridge.dev/shard: ""
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: controller
      app.kubernetes.io/instance: tunebridge
      app.kubernetes.io/name: tunebridge
      tunebridge.dev/shard: ""
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: tunebridge
        app.kubernetes.io/name: tunebridge
        app.kubernetes.io/version: 0.1.0
        tunebridge.dev/shard: ""
    spec:
      serviceAccountName: tunebridge
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: tunebridge:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --discover=secrets
            - --mode=auto
            - --prune=all
            - --target-namespace=openshift-cluster-node-tuning-operator
            - --nodepool-label=hypershift.openshift.io/nodePool
            - --prune-delay=0s
            - --prune-window=1h
            - --adoption-delay=5m
            - --leader-elect
            - --log-level=info
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
          env:
            - name: UV_THREADPOOL_SIZE
              value: "64"
            - name: LD_PRELOAD
              value: libjemalloc.so.2
            - name: MALLOC_CONF
              value: narenas:1,dirty_decay_ms:0,thp:never
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
          startupProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            timeoutSeconds: 5
          resources:
            limits:
              memory: 768Mi
            requests:
              cpu: 100m
              memory: 448Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          terminationMessagePolicy: FallbackToLogsOnError
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: controller
              app.kubernetes.io/instance: tunebridge
              app.kubernetes.io/name: tunebridge
              tunebridge.dev/shard: ""
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: controller
              app.kubernetes.io/instance: tunebridge
              app.kubernetes.io/name: tunebridge
              tunebridge.dev/shard: ""
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tunebridge-approver.tunebridge
  labels:
    app.kubernetes.io/name: tunebridge
    app.kubernetes.io/instance: tunebridge
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups:
          - tunebridge.dev
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - rolloutapprovals
  validations:
    - expression: object.spec.approver == request.userInfo.username ||
        (request.operation == 'UPDATE' && object.spec == oldObject.spec)
      reason: Forbidden
      messageExpression: "'spec.approver must be your own name, ' + request.userInfo.username"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tunebridge-approver.tunebridge
  labels:
    app.kubernetes.io/name: tunebridge
    app.kubernetes.io/instance: tunebridge
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: tunebridge-approver.tunebridge
  validationActions:
    - Deny
