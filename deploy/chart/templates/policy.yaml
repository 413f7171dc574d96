apiVersion: v1
kind: ConfigMap
{{ include "quarterdeck.metadata" (dict "root" . "namespace" .Release.Namespace "suffix" "-policy") }}
data:
  policy.yaml: |
    {{- merge (deepCopy .Values.policy) (dict "apiVersion" "quarterdeck/v1" "kind" "Policy") | toYaml | nindent 4 }}
