# One H100 of stacks/Pulumi.mixed.yaml. Install NVIDIA's driver in the guest.
#   kubectl -n vms create secret generic ssh-key --from-file=key=$HOME/.ssh/id_ed25519.pub
#   kubectl -n vms apply -f examples/vms/one-gpu.yaml
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: one-gpu
spec:
  runStrategy: Always
  dataVolumeTemplates:
    - metadata:
        name: one-gpu-root
      spec:
        source:
          registry: {url: "docker://quay.io/containerdisks/ubuntu:24.04"}
        storage:
          resources:
            requests: {storage: 100Gi}
  template:
    spec:
      domain:
        # With EFI and the host's own CPU model, the guest has room to map a large card's memory.
        cpu: {model: host-passthrough, cores: 16}
        firmware:
          bootloader:
            efi: {secureBoot: false}
        memory: {guest: 128Gi}
        devices:
          gpus:
            - {name: gpu0, deviceName: nvidia.com/GH100_H100_SXM5_80GB}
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
          dataVolume: {name: one-gpu-root}
        - name: cloud-init
          cloudInitNoCloud:
            userData: |
              #cloud-config
              hostname: one-gpu
              write_files:
                # An HGX card waits for its NVSwitches, and this guest has none.
                - path: /etc/modprobe.d/nvidia-no-nvlink.conf
                  content: options nvidia NVreg_NvLinkDisable=1
