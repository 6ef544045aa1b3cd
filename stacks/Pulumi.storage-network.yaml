# yaml-language-server: $schema=../docs/stack.schema.json
# Shared volumes with hard quotas, ingress on a load balancer, and a second network between GPU nodes.
config:
  gpucluster:ssh:
    user: ubuntu
  gpucluster:pools:
    control:
      role: control-plane
      nodes:
        cp-1: 192.0.2.11
    inference:
      gpu: {device: l40s, count: 2}
      nodes:
        l40s-01: 192.0.2.31
        l40s-02: 192.0.2.32
    nas:
      role: storage
      zfs:
        layout: mirror
        disks: [/dev/disk/by-id/nvme-first, /dev/disk/by-id/nvme-second]
      nodes:
        nas-1: 192.0.2.41
  gpucluster:storage:
    defaultClass: nas
    nfs:
      datasets: {server: 192.0.2.50, path: /export/datasets, reclaimPolicy: Retain}
  gpucluster:network:
    ingress: {expose: load-balancer, nginx: true}
    loadBalancer:
      addresses: [192.0.2.200-192.0.2.220]
    secondary:
      overlay: {vxlan: 100, range: 198.51.100.0/24}
  gpucluster:namespaces:
    research: {}
