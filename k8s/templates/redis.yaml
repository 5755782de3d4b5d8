{{- if not .Values.redis.url }}
{{- $it := list . "redis" }}
{{- $tls := include "moorage.redisSecret" . }}
{{- include "moorage.serviceAccount" $it }}
---
# Not a StatefulSet, which would wait for a dead node. Redis keeps nothing that cannot be rebuilt.
apiVersion: apps/v1
kind: Deployment
{{ include "moorage.metadata" $it }}
spec:
  replicas: 1
  strategy: {type: Recreate}  # Two at once would each grant the same room.
  selector:
    matchLabels: {{- include "moorage.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{ include "moorage.podLabels" $it }}
      annotations: {{ toJson .Values.pods.annotations }}
    spec:
      serviceAccountName: {{ include "moorage.nameOf" $it }}
      automountServiceAccountToken: false
      {{- include "moorage.podBasics" (list . 65532) | nindent 6 }}
      {{- include "moorage.placement" $it | nindent 6 }}
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          # The password goes in by standard input, and as a hash, which needs no quoting.
          command:
            - sh
            - -ec
            - |
              hash=`printf %s "$REDISCLI_AUTH" | sha256sum | cut -c 1-64`
              exec redis-server - "$@" <<END
              user default on #$hash ~* &* +@all
              save ""
              maxmemory {{ .Values.redis.maxMemory }}
              maxmemory-policy noeviction
              END
            - redis
          {{- if $tls }}
          args: [--port, "0", --tls-port, "6379", --tls-auth-clients, "no", --tls-cert-file, /etc/moorage/redis/tls.crt, --tls-key-file, /etc/moorage/redis/tls.key]
          {{- end }}
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.redis.passwordSecret | default (include "moorage.credentials" .) | quote }}
                  key: redis-password
          ports:
            - {name: redis, containerPort: 6379}
          {{- range $probe, $period := dict "livenessProbe" 20 "readinessProbe" 3 }}
          {{ $probe }}:
            exec:
              command: [redis-cli, {{ if $tls }}--tls, --insecure, {{ end }}-e, ping]
            periodSeconds: {{ $period }}
            timeoutSeconds: 3
          {{- end }}
          resources: {{ toJson .Values.redis.resources }}
          {{- include "moorage.confined" . | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $tls }}
            - {name: tls, mountPath: /etc/moorage/redis, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 16Mi}}
        {{- with $tls }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
---
apiVersion: v1
kind: Service
{{ include "moorage.metadata" $it }}
spec:
  selector: {{- include "moorage.selector" $it | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- end }}
