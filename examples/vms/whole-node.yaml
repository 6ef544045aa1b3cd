# A whole HGX node of stacks/Pulumi.mixed.yaml, with NVLink and InfiniBand.
# Install NVIDIA's driver and Fabric Manager in the guest, at the same version.
#   kubectl -n vms create secret generic ssh-key --from-file=key=$HOME/.ssh/id_ed25519.pub
#   kubectl -n vms apply -f examples/vms/whole-node.yaml
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: whole-node
spec:
  runStrategy: Always
  dataVolumeTemplates:
    - metadata:
        name: whole-node-root
      spec:
        source:
          registry: {url: "docker://quay.io/containerdisks/ubuntu:24.04"}
        storage:
          resources:
            requests: {storage: 200Gi}
  template:
    spec:
      domain:
        # With EFI and the host's own CPU model, the guest has room to map a large card's memory.
        cpu: {model: host-passthrough, sockets: 2, cores: 48}
        firmware:
          bootloader:
            efi: {secureBoot: false}
        memory: {guest: 1536Gi}
        devices:
          gpus:
            - {name: gpu0, deviceName: nvidia.com/GH100_H100_SXM5_80GB}
            - {name: gpu1, deviceName: nvidia.com/GH100_H100_SXM5_80GB}
            - {name: gpu2, deviceName: nvidia.com/GH100_H100_SXM5_80GB}
            - {name: gpu3, deviceName: nvidia.com/GH100_H100_SXM5_80GB}
            - {name: gpu4, deviceName: nvidia.com/GH100_H100_SXM5_80GB}
            - {name: gpu5, deviceName: nvidia.com/GH100_H100_SXM5_80GB}
            - {name: gpu6, deviceName: nvidia.com/GH100_H100_SXM5_80GB}
            - {name: gpu7, deviceName: nvidia.com/GH100_H100_SXM5_80GB}
          hostDevices:
            - {name: nvswitch0, deviceName: nvidia.com/GH100_H100_NVSWITCH}
            - {name: nvswitch1, deviceName: nvidia.com/GH100_H100_NVSWITCH}
            - {name: nvswitch2, deviceName: nvidia.com/GH100_H100_NVSWITCH}
            - {name: nvswitch3, deviceName: nvidia.com/GH100_H100_NVSWITCH}
            - {name: ib0, deviceName: mellanox.com/cx7_ib_pf}
            - {name: ib1, deviceName: mellanox.com/cx7_ib_pf}
            - {name: ib2, deviceName: mellanox.com/cx7_ib_pf}
            - {name: ib3, deviceName: mellanox.com/cx7_ib_pf}
            - {name: ib4, deviceName: mellanox.com/cx7_ib_pf}
            - {name: ib5, deviceName: mellanox.com/cx7_ib_pf}
            - {name: ib6, deviceName: mellanox.com/cx7_ib_pf}
            - {name: ib7, deviceName: mellanox.com/cx7_ib_pf}
          disks:
            - {name: root, disk: {bus: virtio}}
            - {name: cloud-init, disk: {bus: virtio}}
          interfaces:
            - {name: default, masquerade: {}}
      networks:
        - {name: default, pod: {}}
      accessCredentials:
        - sshPublicKey:
            source:
              secret: {secretName: ssh-key}
            propagationMethod: {noCloud: {}}
      volumes:
        - name: root
          dataVolume: {name: whole-node-root}
        - name: cloud-init
          cloudInitNoCloud:
            userData: |
              #cloud-config
              hostname: whole-node
