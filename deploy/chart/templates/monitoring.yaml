{{- if .Values.monitoring.enabled }}
{{- $metadata := include "quarterdeck.metadata" (dict "root" . "namespace" .Release.Namespace) }}
{{- with .Values.monitoring.labels }}
{{- $metadata = print $metadata (toYaml . | nindent 4) }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ $metadata }}
spec:
  selector:
    matchLabels:
      {{- include "quarterdeck.labels" . | nindent 6 }}
  endpoints:
    - port: http
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ $metadata }}
spec:
  {{- .Files.Get "alerts.yaml" | trim | nindent 2 }}
{{- end }}
