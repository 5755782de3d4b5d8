"""Makes the chart's Secrets in the cluster and renews them, so that the rendered manifests hold none."""
