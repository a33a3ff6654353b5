{{- if .Values.rules -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "crashmill.metadata" (list . "rules") | nindent 2 }}
data:
  rules.txt: {{ toJson .Values.rules }}
{{- end }}
