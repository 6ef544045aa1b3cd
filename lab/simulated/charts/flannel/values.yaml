podCidr: 10.244.0.0/16
flannel:
  image: {repository: ghcr.io/flannel-io/flannel, tag: v0.28.9}
  cniConfDir: /etc/cni/net.d
  skipCNIConfigInstallation: false
  args: [--ip-masq, --kube-subnet-mgr]
  backend: vxlan
  cniConf: |
    {"name": "cbr0", "cniVersion": "0.3.1", "plugins": [
      {"type": "flannel", "delegate": {"hairpinMode": true, "isDefaultGateway": true}},
      {"type": "portmap", "capabilities": {"portMappings": true}}]}
  tolerations:
    - {effect: NoExecute, operator: Exists}
    - {effect: NoSchedule, operator: Exists}
  nodeSelector: {}
