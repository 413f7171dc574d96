---
# Source: quarterdeck/templates/namespace.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: "quarterdeck"
  labels:
    pod-security.kubernetes.io/enforce: restricted

---
# Source: quarterdeck/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "quarterdeck"
  namespace: "quarterdeck"
  labels:
    app.kubernetes.io/name: quarterdeck
    app.kubernetes.io/instance: "quarterdeck"
---
# Source: quarterdeck/templates/policy.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: "quarterdeck-policy"
  namespace: "quarterdeck"
  labels:
    app.kubernetes.io/name: quarterdeck
    app.kubernetes.io/instance: "quarterdeck"
data:
  policy.yaml: |
    apiVersion: quarterdeck/v1
    kind: Policy

---
# Source: quarterdeck/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "quarterdeck"
  labels:
    app.kubernetes.io/name: quarterdeck
    app.kubernetes.io/instance: "quarterdeck"
rules:
  - apiGroups: [""]
    resources:
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - replicationcontrollers
      - resourcequotas
      - serviceaccounts
      - services
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, storageclasses]
    verbs: [list, watch]
  # Those of add-ons, where they are installed.
  - apiGroups: [cilium.io]
    resources:
      - ciliumbgpadvertisements
      - ciliumbgpclusterconfigs
      - ciliumbgppeeringpolicies
      - ciliuml2announcementpolicies
    verbs: [list, watch]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances, virtualmachines]
    verbs: [list, watch]
  - apiGroups: [longhorn.io]
    resources: [replicas, settings]
    verbs: [list, watch]
  - apiGroups: [metallb.io]
    resources: [bgpadvertisements, ipaddresspools, l2advertisements]
    verbs: [list, watch]
  - apiGroups: [upgrade.cattle.io]
    resources: [plans]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
---
# Source: quarterdeck/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "quarterdeck"
  labels:
    app.kubernetes.io/name: quarterdeck
    app.kubernetes.io/instance: "quarterdeck"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "quarterdeck"
subjects:
  - kind: ServiceAccount
    name: "quarterdeck"
    namespace: "quarterdeck"
---
# Source: quarterdeck/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "quarterdeck-journal"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: quarterdeck
    app.kubernetes.io/instance: "quarterdeck"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [quarterdeck]
    verbs: [list, watch, get, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [quarterdeck-controller]
    verbs: [get, update, delete]
  # A request to create has no name, so no role can limit it to one.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
# Source: quarterdeck/templates/rbac.yaml
# The Events of nodes belong in the namespace default.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "quarterdeck-events"
  namespace: "default"
  labels:
    app.kubernetes.io/name: quarterdeck
    app.kubernetes.io/instance: "quarterdeck"
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
# Source: quarterdeck/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "quarterdeck-journal"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: quarterdeck
    app.kubernetes.io/instance: "quarterdeck"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "quarterdeck-journal"
subjects:
  - kind: ServiceAccount
    name: "quarterdeck"
    namespace: "quarterdeck"
---
# Source: quarterdeck/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "quarterdeck-events"
  namespace: "default"
  labels:
    app.kubernetes.io/name: quarterdeck
    app.kubernetes.io/instance: "quarterdeck"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "quarterdeck-events"
subjects:
  - kind: ServiceAccount
    name: "quarterdeck"
    namespace: "quarterdeck"

---
# Source: quarterdeck/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: "quarterdeck-metrics"
  namespace: "quarterdeck"
  labels:
    app.kubernetes.io/name: quarterdeck
    app.kubernetes.io/instance: "quarterdeck"
spec:
  clusterIP: None
  # The metrics of a replica that is not ready say why.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: quarterdeck
    app.kubernetes.io/instance: "quarterdeck"
  ports:
    - name: http
      port: 9477
      targetPort: http

---
# Source: quarterdeck/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "quarterdeck"
  namespace: "quarterdeck"
  labels:
    app.kubernetes.io/name: quarterdeck
    app.kubernetes.io/instance: "quarterdeck"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: quarterdeck
      app.kubernetes.io/instance: "quarterdeck"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: quarterdeck
        app.kubernetes.io/instance: "quarterdeck"
    spec:
      serviceAccountName: "quarterdeck"
      priorityClassName: "system-cluster-critical"
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - key: "node-role.kubernetes.io/control-plane"
          operator: Exists
        - key: "node-role.kubernetes.io/master"
          operator: Exists
        - key: "node-role.kubernetes.io/etcd"
          operator: Exists
        - key: "CriticalAddonsOnly"
          operator: Exists
      affinity:
        # Only preferred, so that both replicas run on a single node.
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: quarterdeck
                    app.kubernetes.io/instance: "quarterdeck"
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: "quarterdeck:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - controller
            - --policy=/etc/quarterdeck/policy.yaml
            - --listen=:9477
          env:
            # Each thread keeps memory of its own, and by default there is one for each of the node's processors.
            - name: TOKIO_WORKER_THREADS
              value: "2"
          ports:
            - name: http
              containerPort: 9477
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            timeoutSeconds: 5
          resources:
            limits:
              memory: 384Mi
            requests:
              cpu: 10m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: policy
              mountPath: /etc/quarterdeck
              readOnly: true
      volumes:
        - name: policy
          configMap:
            name: "quarterdeck-policy"
