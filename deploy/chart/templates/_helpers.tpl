{{- define "quarterdeck.labels" -}}
app.kubernetes.io/name: quarterdeck
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root, and the object's namespace and the suffix of its name, if it has them. */}}
{{- define "quarterdeck.metadata" -}}
metadata:
  name: {{ print .root.Release.Name (.suffix | default "") | quote }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "quarterdeck.labels" .root | nindent 4 }}
{{- end }}

{{/* Binds the role of the same name and namespace to the controller's account. */}}
{{- define "quarterdeck.binding" -}}
{{- $role := ternary "Role" "ClusterRole" (hasKey . "namespace") -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
{{ include "quarterdeck.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role }}
  name: {{ print .root.Release.Name (.suffix | default "") | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ .root.Release.Name | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
