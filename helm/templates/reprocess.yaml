{{- define "crashmill.reprocess" -}}
args:
  - reprocess
  - --watch
  - {{ printf "--group=%s" .Values.kafka.group | quote }}
  {{- with .Values.redis.url }}
  - {{ printf "--redis=%s" . | quote }}
  {{- end }}
{{- end -}}
{{- if .Values.reprocess.enabled -}}
# It has no port to probe, and exits when it fails.
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "crashmill.metadata" (list . "reprocess") | nindent 2 }}
spec:
  # A second one would only repeat its work.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "crashmill.selector" (list . "reprocess") | nindent 6 }}
  template:
    {{- include "crashmill.pod" (list . "reprocess" (include "crashmill.reprocess" .)) | nindent 4 }}
{{- end }}
