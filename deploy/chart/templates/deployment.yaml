apiVersion: apps/v1
kind: Deployment
{{ include "quarterdeck.metadata" (dict "root" . "namespace" .Release.Namespace) }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "quarterdeck.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "quarterdeck.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      tolerations:
        {{- $keys := list "node-role.kubernetes.io/control-plane" "node-role.kubernetes.io/master" "node-role.kubernetes.io/etcd" "CriticalAddonsOnly" }}
        {{- with .Values.policy.taint }}
        {{- $keys = append $keys (regexFind "^[^=:]+" .) }}
        {{- end }}
        {{- range uniq $keys }}
        - key: {{ quote . }}
          operator: Exists
        {{- end }}
        {{- with .Values.tolerations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      affinity:
        # Only preferred, so that both replicas run on a single node.
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "quarterdeck.labels" . | nindent 20 }}
      securityContext:
        runAsNonRoot: true
        {{- /* OpenShift gives each namespace a range of users, and refuses any other. */}}
        {{- if and .Values.user (not (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
        runAsUser: {{ int64 .Values.user }}
        runAsGroup: {{ int64 .Values.user }}
        {{- end }}
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - controller
            - --policy=/etc/quarterdeck/policy.yaml
            - --listen=:{{ .Values.port }}
            {{- if .Values.audit }}
            - --audit
            {{- end }}
          env:
            # Each thread keeps memory of its own, and by default there is one for each of the node's processors.
            - name: TOKIO_WORKER_THREADS
              value: "2"
          ports:
            - name: http
              containerPort: {{ .Values.port }}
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
            {{- toYaml .Values.resources | nindent 12 }}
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
            name: {{ print .Release.Name "-policy" | quote }}
