apiVersion: v1
kind: Service
{{ include "quarterdeck.metadata" (dict "root" . "namespace" .Release.Namespace "suffix" "-metrics") }}
spec:
  clusterIP: None
  # The metrics of a replica that is not ready say why.
  publishNotReadyAddresses: true
  selector:
    {{- include "quarterdeck.labels" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.port }}
      targetPort: http
