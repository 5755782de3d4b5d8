{{- range $name, $values := dict "filter" .Values.filter "prioritize" .Values.prioritize "queue-policy" .Values.queuePolicy }}
{{- if has $name (include "moorage.workers" $ | fromJsonArray) }}
  {{- $service := dict "root" $ "name" $name "values" $values "redis" true "settings" true "drains" true "headless" true }}
  {{- $more := dict "secrets" (dict "MOORAGE_SECRET" "worker-secret") "minReadySeconds" $.Values.pods.workerMinReadySeconds }}
  {{- include "moorage.service" (merge $service $more) }}
{{- end }}
{{- end }}
