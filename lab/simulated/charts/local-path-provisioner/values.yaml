replicaCount: 1
image: {repository: docker.io/rancher/local-path-provisioner, tag: v0.0.37}
helperImage: {repository: docker.io/library/busybox, tag: latest}
nameOverride: ""
fullnameOverride: ""
storageClass:
  create: true
  defaultClass: false
  name: local-path
  reclaimPolicy: Delete
  volumeBindingMode: WaitForFirstConsumer
nodePathMap:
  - {node: DEFAULT_PATH_FOR_NON_LISTED_NODES, paths: [/opt/local-path-provisioner]}
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
priorityClassName: ""
configmap:
  name: local-path-config
  setup: "#!/bin/sh\nset -eu\nmkdir -m 0777 -p \"$VOL_DIR\""
  teardown: "#!/bin/sh\nset -eu\nrm -rf \"$VOL_DIR\""
  helperPod: {name: helper-pod, tolerations: [], priorityClassName: system-node-critical}
