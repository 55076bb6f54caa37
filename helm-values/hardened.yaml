# Every notebook runs in a lab, under Pod Security baseline. Homes outside labs stay, but cannot be
# mounted. Make the manifests with: labspawner manifests --pod-security baseline
hub:
  config:
    Labs:
      no_lab: "off"
      pod_security: baseline
      allow_anyway: false

singleuser:
  # Baseline forbids this privileged init container. The network policy blocks the metadata
  # service in its place, so your network plugin must enforce policies.
  cloudMetadata:
    blockWithIptables: false
