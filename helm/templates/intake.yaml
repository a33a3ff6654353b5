{{- define "crashmill.intake" -}}
args:
  - serve
  - --listen=0.0.0.0:8080
  - --spool=/var/lib/crashmill/spool
  - --spool-size={{ int .Values.intake.spool.mebibytes }}
  {{- if .Values.intake.grpc }}
  - --grpc=0.0.0.0:8081
  {{- end }}
ports:
  - {name: http, containerPort: 8080}
  {{- if .Values.intake.grpc }}
  - {name: grpc, containerPort: 8081}
  {{- end }}
{{ include "crashmill.probes" . }}
# Requests keep coming until every node has seen that the pod is leaving.
lifecycle:
  preStop:
    exec:
      command: [sleep, "5"]
volumeMounts:
  - {name: spool, mountPath: /var/lib/crashmill/spool}
{{- end -}}
{{- if .Values.intake.enabled -}}
{{- /* Kubernetes refuses any change to a claim template, so one that exists keeps its size. */ -}}
{{- $size := .Values.intake.spool.volumeSize | default "2048Mi" -}}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace (printf "%s-intake" (include "crashmill.name" .)) -}}
{{- $size = (first .spec.volumeClaimTemplates).spec.resources.requests.storage -}}
{{- end -}}
# A StatefulSet, because a spool must outlive its pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "crashmill.metadata" (list . "intake") | nindent 2 }}
spec:
  replicas: {{ int .Values.intake.replicas }}
  serviceName: {{ include "crashmill.name" . }}-intake
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "crashmill.selector" (list . "intake") | nindent 6 }}
  template:
    {{- include "crashmill.pod" (list . "intake" (include "crashmill.intake" .)) | nindent 4 }}
  volumeClaimTemplates:
    - metadata:
        name: spool
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.intake.spool.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ $size }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "crashmill.metadata" (list . "intake") | nindent 2 }}
spec:
  type: {{ .Values.intake.serviceType }}
  selector:
    {{- include "crashmill.selector" (list . "intake") | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
    {{- if .Values.intake.grpc }}
    - {name: grpc, port: 8081, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    {{- end }}
{{- end }}
