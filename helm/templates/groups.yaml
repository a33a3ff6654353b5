{{- define "crashmill.groups" -}}
{{- $groups := .Values.groups }}
{{- $brokers := printf "--brokers=%s" .Values.kafka.brokers }}
args:
  - groups
  - ingest
  - --db=/var/lib/crashmill/groups/groups.db
  - {{ quote $brokers }}
  - {{ printf "--topic-prefix=%s" .Values.kafka.topicPrefix | quote }}
  - --retention={{ int $groups.retentionDays }}
  - --log-format=json
  {{- with $groups.pageUrl }}
  - {{ printf "--page-url=%s" . | quote }}
  {{- end }}
volumeMounts:
  - {name: groups, mountPath: /var/lib/crashmill/groups}
sidecar:
  name: page
  args:
    - groups
    - serve
    - --db=/var/lib/crashmill/groups/groups.db
    - --listen=0.0.0.0:8090
    - {{ quote $brokers }}
    - {{ printf "--topic-prefix=%s" .Values.kafka.topicPrefix | quote }}
    - {{ printf "--store=%s" (.Values.store.url | default "/var/lib/crashmill/store") | quote }}
    - --log-format=json
    {{- with $groups.pageUrl }}
    - {{ printf "--page-url=%s" . | quote }}
    {{- end }}
  extraArgs: {{ toJson $groups.pageArgs }}
  ports:
    - {name: http, containerPort: 8090}
  {{- include "crashmill.probes" . | nindent 2 }}
{{- end -}}
{{- if .Values.groups.enabled -}}
# SQLite needs both processes on one machine and one disk, so they share a pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "crashmill.metadata" (list . "groups") | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ include "crashmill.name" . }}-groups
  selector:
    matchLabels:
      {{- include "crashmill.selector" (list . "groups") | nindent 6 }}
  template:
    {{- include "crashmill.pod" (list . "groups" (include "crashmill.groups" .)) | nindent 4 }}
  volumeClaimTemplates:
    - metadata:
        name: groups
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.groups.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote .Values.groups.volumeSize }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "crashmill.metadata" (list . "groups") | nindent 2 }}
spec:
  selector:
    {{- include "crashmill.selector" (list . "groups") | nindent 4 }}
  ports:
    - {name: page, port: 8090, targetPort: http}
{{- end }}
