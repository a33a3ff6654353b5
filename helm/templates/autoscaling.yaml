{{- if .Values.autoscaling.enabled }}
{{- $kafka := .Values.kafka }}
{{- $name := printf "%s-worker" (include "crashmill.name" .) }}
{{- $hasSecrets := or $kafka.sasl.mechanism $kafka.tls.caSecret $kafka.tls.clientSecret }}
{{- $mechanisms := dict "" "none" "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512" -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "crashmill.metadata" (list . "worker") | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ $name }}
  minReplicaCount: {{ int .Values.autoscaling.minReplicas }}
  maxReplicaCount: {{ int .Values.autoscaling.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Each change rebalances the group, so shrink slowly.
        scaleDown:
          stabilizationWindowSeconds: 600
          policies:
            - {type: Pods, value: 1, periodSeconds: 120}
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: {{ quote $kafka.brokers }}
        consumerGroup: {{ quote $kafka.group }}
        topic: {{ printf "%s.raw" $kafka.topicPrefix | quote }}
        lagThreshold: {{ int .Values.autoscaling.lagThreshold | quote }}
        offsetResetPolicy: earliest
        # The oldest protocol that Kafka 4 speaks.
        version: 2.1.0
        sasl: {{ get $mechanisms $kafka.sasl.mechanism }}
        tls: {{ ternary "enable" "disable" $kafka.tls.enabled }}
      {{- if $hasSecrets }}
      authenticationRef:
        name: {{ $name }}
      {{- end }}
{{- if $hasSecrets }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "crashmill.metadata" (list . "worker") | nindent 2 }}
spec:
  secretTargetRef:
    {{- if $kafka.sasl.mechanism }}
    - {parameter: username, name: {{ quote $kafka.sasl.secret }}, key: username}
    - {parameter: password, name: {{ quote $kafka.sasl.secret }}, key: password}
    {{- end }}
    {{- with $kafka.tls.caSecret }}
    - {parameter: ca, name: {{ quote . }}, key: ca.crt}
    {{- end }}
    {{- with $kafka.tls.clientSecret }}
    - {parameter: cert, name: {{ quote . }}, key: tls.crt}
    - {parameter: key, name: {{ quote . }}, key: tls.key}
    {{- end }}
{{- end }}
{{- end }}
