{{- $cluster := dict "root" . }}
{{- $journal := dict "root" . "namespace" "kube-system" "suffix" "-journal" }}
{{- $events := dict "root" . "namespace" "default" "suffix" "-events" -}}
apiVersion: v1
kind: ServiceAccount
{{ include "quarterdeck.metadata" (dict "root" . "namespace" .Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "quarterdeck.metadata" $cluster }}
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
  {{- if not .Values.audit }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
  {{- end }}
---
{{ include "quarterdeck.binding" $cluster }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "quarterdeck.metadata" $journal }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [quarterdeck]
    verbs: [list, watch{{ if not .Values.audit }}, get, update{{ end }}]
  {{- if not .Values.audit }}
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
  {{- end }}
---
{{ include "quarterdeck.binding" $journal }}
---
# The Events of nodes belong in the namespace default.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "quarterdeck.metadata" $events }}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
{{ include "quarterdeck.binding" $events }}
