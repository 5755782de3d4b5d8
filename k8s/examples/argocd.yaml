# An Argo CD Application for the chart. Put your fork or mirror of this repository into repoURL.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: moorage
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://example.com/moorage.git
    targetRevision: main
    path: k8s
    helm:
      valueFiles: [values-small.yaml]
      valuesObject:
        image:
          repository: example.com/moorage
          digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
        gates: {enabled: true}
        staticPod: {enabled: true}
        # Argo CD renders without a cluster, so the chart cannot look the nodes up.
        controlPlaneNodes: [control-plane-1]
  destination:
    server: https://kubernetes.default.svc
    namespace: moorage-system
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true, RespectIgnoreDifferences=true]
  # The controller adds an entry for each policy, and the chart's Job adds the caBundle.
  ignoreDifferences:
    - group: admissionregistration.k8s.io
      kind: MutatingWebhookConfiguration
      jqPathExpressions:
        - .webhooks[].clientConfig.caBundle
        - .webhooks[] | select(.name | test("^(template|overcommit)[.]") | not)
