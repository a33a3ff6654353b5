{{- if .Values.disruptionBudget.enabled }}
{{- range ternary (list "worker" "intake") (list "worker") .Values.intake.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "crashmill.metadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: {{ $.Values.disruptionBudget.maxUnavailable }}
  # While Kafka is down no worker is ready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "crashmill.selector" (list $ .) | nindent 6 }}
{{- end }}
{{- end }}
