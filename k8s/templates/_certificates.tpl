{{/*
The data of a Secret with a new certificate, as JSON. Takes `(list $ authority "component")`.
The authority's key is kept nowhere, so nothing else can ever be signed with it.
*/}}
{{- define "moorage.certificate" -}}
{{- $authority := index . 1 -}}
{{- $host := include "moorage.hostOf" . -}}
{{- $made := genSignedCert (include "moorage.nameOf" .) nil (list $host) 3650 $authority -}}
{{- dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) | toJson -}}
{{- end }}

{{/* The same from an earlier release, or else under an authority of its own. Takes `(list $ "component")`. */}}
{{- define "moorage.keptCertificate" -}}
{{- $kept := include "moorage.secretData" (list (first .) (printf "%s-tls" (include "moorage.nameOf" .))) -}}
{{- if fromJson $kept -}}
{{ $kept }}
{{- else -}}
{{ include "moorage.certificate" (list (first .) (genCA "moorage" 3650) (last .)) }}
{{- end -}}
{{- end }}

{{/*
The gateway's and its client's certificates from an earlier release, or else new ones, as JSON with the keys
gateway and client. The result is stored in the values, so that every template sees the same authority.
*/}}
{{- define "moorage.gatewayCertificates" -}}
{{- if not (hasKey .Values "madeCertificates") -}}
  {{- $gateway := include "moorage.secretData" (list . (include "moorage.serverSecret" .)) -}}
  {{- $client := include "moorage.secretData" (list . (include "moorage.clientSecret" .)) -}}
  {{- if not (and (fromJson $gateway) (fromJson $client)) -}}
    {{- $authority := genCA "moorage" 3650 -}}
    {{- $gateway = include "moorage.certificate" (list . $authority "gateway") -}}
    {{- $client = include "moorage.certificate" (list . $authority "client") -}}
  {{- end -}}
  {{- $_ := set .Values "madeCertificates" (dict "gateway" $gateway "client" $client) -}}
{{- end -}}
{{ toJson .Values.madeCertificates }}
{{- end }}

{{/* Takes `(list $ data "component")`. */}}
{{- define "moorage.tlsSecret" }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
{{ include "moorage.metadata" (list (first .) (printf "%s-tls" (last .))) }}
data: {{ index . 1 }}
{{- end }}
