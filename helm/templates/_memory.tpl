{{/* A Kubernetes quantity, such as 250m or 1.5Gi, as a plain number. */}}
{{- define "crashmill.quantity" -}}
{{- $text := include "crashmill.text" . }}
{{- $unit := regexFind "[a-zA-Z]*$" $text }}
{{- $factors := dict "" 1 "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- mulf (trimSuffix $unit $text) (get $factors $unit) }}
{{- end }}

{{/*
Takes the values and a component. Gives its `resources`, and the MiB to `convert` one file in.
Kubernetes kills a whole container that passes its limit, so all conversions must fit at once.
*/}}
{{- define "crashmill.memory" -}}
{{- $values := first . }}
{{- $component := last . }}
{{- $own := get $values $component }}
{{- $resources := deepCopy ($own.resources | default dict) }}
{{- $requests := $resources.requests | default dict }}
{{- $limits := $resources.limits | default dict }}
{{- $base := 1024 }}
{{- $conversions := 0 }}
{{- if or $values.sources $values.env.CRASHMILL_SOURCE (contains "--source" (toJson $own.extraArgs)) }}
{{- $conversions = 8 }}
{{- end }}
{{- if eq $component "intake" }}
{{- $base = 1536 }}
{{- $cpus := include "crashmill.quantity" ($requests.cpu | default 0) | ceil | max 2 | toString }}
{{- $_ := set $limits "cpu" ($limits.cpu | default $cpus) }}
{{- $conversions = include "crashmill.quantity" $limits.cpu | ceil | add $conversions }}
{{- end }}
{{- $convert := int $values.convertMemory }}
{{- if eq $component "groups" }}
{{- $conversions = 0 }}
{{- end }}
{{- if not $limits.memory }}
{{- $requested := divf (include "crashmill.quantity" ($requests.memory | default 0)) 1048576 | ceil }}
{{- $_ := set $limits "memory" (printf "%dMi" (max $conversions 1 | mul $convert | add $base | max $requested)) }}
{{- else if $conversions }}
{{- $limit := divf (include "crashmill.quantity" $limits.memory) 1048576 | floor }}
{{- $convert = div (sub $limit $base) $conversions | min $convert }}
{{- if lt $convert (min 64 $values.convertMemory) }}
{{- fail (printf "%s.resources.limits.memory leaves no room to convert debug files: remove it, or give at least %dMi" $component (mul 64 $conversions | add $base)) }}
{{- end }}
{{- end }}
{{- dict "resources" (set $resources "limits" $limits) "convert" $convert | toYaml }}
{{- end }}
