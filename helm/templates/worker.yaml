{{- define "crashmill.worker" -}}
args:
  - worker
  - {{ printf "--group=%s" .Values.kafka.group | quote }}
  - --threads={{ int .Values.worker.threads }}
  - --metrics=0.0.0.0:9400
  {{- with .Values.redis.url }}
  - {{ printf "--redis=%s" . | quote }}
  {{- end }}
  {{- if .Values.worker.exactlyOnce }}
  - --exactly-once
  {{- end }}
ports:
  - {name: http, containerPort: 9400}
{{ include "crashmill.probes" . }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "crashmill.metadata" (list . "worker") | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.worker.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "crashmill.selector" (list . "worker") | nindent 6 }}
  template:
    {{- include "crashmill.pod" (list . "worker" (include "crashmill.worker" .)) | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "crashmill.metadata" (list . "worker") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "crashmill.selector" (list . "worker") | nindent 4 }}
  ports:
    - {name: http, port: 9400, targetPort: http}
