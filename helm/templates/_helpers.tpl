{{/* It always holds "crashmill", by which the alerts know their jobs. */}}
{{- define "crashmill.name" -}}
{{- $release := .Release.Name | trunc 32 | trimSuffix "-" -}}
{{- ternary $release (printf "%s-crashmill" $release) (contains "crashmill" $release) -}}
{{- end }}

{{/* These two take the root, and perhaps a component, as a list. */}}
{{- define "crashmill.selector" -}}
app.kubernetes.io/name: crashmill
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- range rest . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "crashmill.metadata" -}}
{{- $root := first . -}}
name: {{ prepend (rest .) (include "crashmill.name" $root) | join "-" }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "crashmill.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{/* Helm reads numbers as floats, and would print a million as 1e+06. */}}
{{- define "crashmill.text" -}}
{{- if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end -}}
{{- end }}

{{/* One variable, not -X flags, so that Kubernetes fills in the password and no command line shows it. */}}
{{- define "crashmill.kafkaProperties" -}}
{{- if .sasl.mechanism }}
security.protocol={{ ternary "sasl_ssl" "sasl_plaintext" .tls.enabled }}
sasl.mechanism={{ .sasl.mechanism }}
sasl.username=$(KAFKA_USERNAME)
sasl.password=$(KAFKA_PASSWORD)
{{- else if .tls.enabled }}
security.protocol=ssl
{{- end }}
{{- if .tls.caSecret }}
ssl.ca.location=/etc/crashmill/kafka-ca/ca.crt
{{- end }}
{{- if .tls.clientSecret }}
ssl.certificate.location=/etc/crashmill/kafka-client/tls.crt
ssl.key.location=/etc/crashmill/kafka-client/tls.key
{{- end }}
{{- range $key, $value := .properties }}
{{ $key }}={{ include "crashmill.text" $value }}
{{- end }}
{{- end }}

{{/* What the commands that symbolicate must agree on. */}}
{{- define "crashmill.args" -}}
- {{ printf "--brokers=%s" .Values.kafka.brokers | quote }}
- {{ printf "--topic-prefix=%s" .Values.kafka.topicPrefix | quote }}
- --partitions={{ int .Values.kafka.partitions }}
- {{ printf "--store=%s" (.Values.store.url | default "/var/lib/crashmill/store") | quote }}
- --store-cache=/tmp/store
- --log-format=json
{{- range .Values.sources }}
- {{ printf "--source=%s" . | quote }}
{{- end }}
{{- if .Values.rules }}
- --rules=/etc/crashmill/rules/rules.txt
{{- end }}
{{- end }}

{{/*
Takes the root, a component, and its container's own part as YAML. That part may hold a `sidecar`:
a second container, which shares the first one's variables and volumes. Each then has all its own flags.
*/}}
{{- define "crashmill.pod" -}}
{{- $root := index . 0 }}
{{- $component := index . 1 }}
{{- $values := $root.Values }}
{{- $own := index . 2 | fromYaml }}
{{- $name := include "crashmill.name" $root }}
{{- $kafka := $values.kafka }}
{{- $memory := include "crashmill.memory" (list $values $component) | fromYaml }}
{{- $image := printf "%s:%s" $values.image.repository ($values.image.tag | default $root.Chart.AppVersion) }}
{{- $user := $values.podSecurityContext.runAsUser }}
{{- $secrets := dict "kafka-ca" $kafka.tls.caSecret "kafka-client" $kafka.tls.clientSecret -}}
metadata:
  labels:
    {{- include "crashmill.selector" (list $root $component) | nindent 4 }}
  annotations:
    checksum/rules: {{ sha256sum $values.rules | quote }}
    {{- with $values.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  automountServiceAccountToken: false
  # The variables that name Services would start with CRASHMILL_, as flags do.
  enableServiceLinks: false
  terminationGracePeriodSeconds: 60
  securityContext:
    {{- toYaml $values.podSecurityContext | nindent 4 }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $key, $value := pick $values "nodeSelector" "tolerations" "affinity" }}
  {{- with $value }}
  {{ $key }}:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "crashmill.selector" (list $root $component) | nindent 10 }}
  {{- if and $values.store.setOwner $user (not $values.store.url) }}
  initContainers:
    - name: set-owner
      image: {{ quote $image }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      # A file server may refuse root, and still let the pods write.
      command: [sh, -c, 'chown --from=0 "$0" "$1" || true', "{{ int $user }}", /var/lib/crashmill/store]
      resources:
        {{- toYaml $memory.resources | nindent 8 }}
      securityContext:
        runAsNonRoot: false
        runAsUser: 0
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL], add: [CHOWN]}
      volumeMounts:
        - {name: store, mountPath: /var/lib/crashmill/store}
  {{- end }}
  containers:
    {{- range $each := compact (list $own $own.sidecar) }}
    - name: {{ $each.name | default $component }}
      image: {{ quote $image }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      command: [crashmill]
      args:
        {{- toYaml $each.args | nindent 8 }}
        {{- if not $own.sidecar }}
        {{- include "crashmill.args" $root | nindent 8 }}
        - --convert-memory={{ int $memory.convert }}
        {{- end }}
        {{- range $each.extraArgs | default (ternary list (get $values $component).extraArgs (hasKey $each "name")) }}
        - {{ include "crashmill.text" . | quote }}
        {{- end }}
      {{- with omit $each "name" "args" "extraArgs" "volumeMounts" "sidecar" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- with $values.existingSecret }}
      envFrom:
        - secretRef:
            name: {{ quote . }}
      {{- end }}
      env:
        - name: TMPDIR
          value: /tmp
        {{- if not $values.env.CRASHMILL_USER_KEY }}
        # Named here too, so that no pod starts without it.
        - name: CRASHMILL_USER_KEY
          valueFrom:
            secretKeyRef:
              name: {{ required "existingSecret must name a Secret that has CRASHMILL_USER_KEY; `openssl rand -hex 24` makes a key" $values.existingSecret | quote }}
              key: CRASHMILL_USER_KEY
        {{- end }}
        {{- if $kafka.sasl.mechanism }}
        {{- range list "username" "password" }}
        - name: KAFKA_{{ upper . }}
          valueFrom:
            secretKeyRef:
              name: {{ required "kafka.sasl.mechanism needs kafka.sasl.secret" $kafka.sasl.secret | quote }}
              key: {{ . }}
        {{- end }}
        {{- end }}
        {{- with include "crashmill.kafkaProperties" $kafka | trim }}
        - name: CRASHMILL_X
          value: {{ quote . }}
        {{- end }}
        {{- range $key, $value := $values.env }}
        - name: {{ quote $key }}
          value: {{ include "crashmill.text" $value | quote }}
        {{- end }}
      resources:
        {{- toYaml $memory.resources | nindent 8 }}
      securityContext:
        {{- toYaml $values.securityContext | nindent 8 }}
      volumeMounts:
        - {name: scratch, mountPath: /tmp}
        {{- if not $values.store.url }}
        - {name: store, mountPath: /var/lib/crashmill/store}
        {{- end }}
        {{- if $values.rules }}
        - {name: rules, mountPath: /etc/crashmill/rules, readOnly: true}
        {{- end }}
        {{- range $volume, $secret := $secrets }}
        {{- if $secret }}
        - {name: {{ $volume }}, mountPath: /etc/crashmill/{{ $volume }}, readOnly: true}
        {{- end }}
        {{- end }}
        {{- with concat ($own.volumeMounts | default list) $values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- end }}
  volumes:
    - name: scratch
      emptyDir: {}
    {{- if not $values.store.url }}
    - name: store
      persistentVolumeClaim:
        claimName: {{ $values.store.existingClaim | default (printf "%s-store" $name) | quote }}
    {{- end }}
    {{- if $values.rules }}
    - name: rules
      configMap:
        name: {{ $name }}-rules
    {{- end }}
    {{- range $volume, $secret := $secrets }}
    {{- if $secret }}
    - name: {{ $volume }}
      secret:
        secretName: {{ quote $secret }}
        defaultMode: 288 # 0440
    {{- end }}
    {{- end }}
    {{- with $values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{/* Liveness ignores Kafka: a restart would not bring it back. */}}
{{- define "crashmill.probes" -}}
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}
