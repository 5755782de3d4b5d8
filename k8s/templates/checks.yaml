{{- /* Values that the schema cannot rule out. */ -}}
{{- $tls := .Values.gateway.tls }}
{{- $redis := .Values.redis }}
{{- if ne (empty $tls.existingSecret) (empty $tls.existingClientSecret) }}
  {{- fail "gateway.tls: give both existingSecret and existingClientSecret, or neither" }}
{{- end }}
{{- if ne $tls.enabled (hasPrefix "https:" (include "moorage.gatewayUrl" .)) }}
  {{- fail "gateway.url must begin with https:// exactly when gateway.tls is enabled" }}
{{- end }}
{{- range $name := list "staticPod" "secondScheduler" "volcano" "openLocal" }}
  {{- if and (get $.Values $name).enabled (not $.Values.extender.enabled) }}
    {{- fail (print $name ".enabled needs extender.enabled") }}
  {{- end }}
{{- end }}
{{- if $redis.url }}
  {{- /* Not in the schema, whose message would quote the password. */}}
  {{- if regexMatch "://[^/]*:.*@|[?&]password=" $redis.url }}
    {{- fail "redis.url must hold no password: put it in a Secret, and name that in redis.passwordSecret" }}
  {{- end }}
  {{- if not (regexMatch "^rediss?([+]sentinel://[^/]+/|://)[^/]" $redis.url) }}
    {{- fail "redis.url: expected redis://HOST:PORT or redis+sentinel://HOST:PORT,HOST:PORT/NAME, or rediss for TLS" }}
  {{- end }}
  {{- if not (or $redis.passwordSecret .Values.existingSecret) }}
    {{- fail "redis.url needs redis.passwordSecret: a Secret with the key redis-password" }}
  {{- end }}
{{- end }}
{{- $secured := ternary $redis.tls.enabled (hasPrefix "rediss" $redis.url) (empty $redis.url) }}
{{- if and (or $redis.tls.enabled $redis.tls.existingSecret) (not $secured) }}
  {{- fail "redis.tls needs a redis.url that begins with rediss, or redis.tls.enabled for the bundled Redis" }}
{{- end }}
{{- if and $redis.tls.clientCertificate (not (and $redis.url $redis.tls.existingSecret)) }}
  {{- fail "redis.tls.clientCertificate needs redis.url and redis.tls.existingSecret" }}
{{- end }}
{{- range .Files.Get "bounds.yaml" | fromYamlArray }}
  {{- $section := $.Values }}
  {{- range splitList "." .section }}{{ $section = get $section . | default dict }}{{ end }}
  {{- $nanoseconds := list }}
  {{- range .sides }}
    {{- $given := ternary (get $section .key) .default (hasKey $section .key) }}
    {{- $zero := toDate "2006-01-02Z07" "1970-01-01Z" }}
    {{- $nanoseconds = append $nanoseconds (mustDateModify (toString $given) $zero).UnixNano }}
  {{- end }}
  {{- $value := first $nanoseconds }}
  {{- $limit := last $nanoseconds }}
  {{- if not (get (dict "gt" (gt $value $limit) "ge" (ge $value $limit) "lt" (lt $value $limit) "le" (le $value $limit)) .relation) }}
    {{- fail (print .section ": " .fault) }}
  {{- end }}
{{- end }}
