# Half an L40S of stacks/Pulumi.vgpu.yaml. It needs the stack's vgpu.licence.
# Install NVIDIA's vGPU guest driver in the guest, from the same release as the vGPU Manager.
#   kubectl -n vms create secret generic ssh-key --from-file=key=$HOME/.ssh/id_ed25519.pub
#   kubectl -n vms apply -f examples/vms/vgpu.yaml
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: vgpu
spec:
  runStrategy: Always
  dataVolumeTemplates:
    - metadata:
        name: vgpu-root
      spec:
        source:
          registry: {url: "docker://quay.io/containerdisks/ubuntu:24.04"}
        storage:
          resources:
            requests: {storage: 60Gi}
  template:
    spec:
      domain:
        # With EFI and the host's own CPU model, the guest has room to map a large card's memory.
        cpu: {model: host-passthrough, cores: 8}
        firmware:
          bootloader:
            efi: {secureBoot: false}
        memory: {guest: 32Gi}
        devices:
          gpus:
            - {name: gpu0, deviceName: nvidia.com/NVIDIA_L40S-24Q}
          disks:
            - {name: root, disk: {bus: virtio}}
            - {name: cloud-init, disk: {bus: virtio}}
            - {name: licence, disk: {bus: virtio}}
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
          dataVolume: {name: vgpu-root}
        - name: licence
          secret: {secretName: vgpu-licence, volumeLabel: LICENCE}
        - name: cloud-init
          cloudInitNoCloud:
            userData: |
              #cloud-config
              hostname: vgpu
              # At every boot, so that a new token reaches the guest when the VM restarts.
              bootcmd:
                - mkdir -p /run/licence /etc/nvidia/ClientConfigToken
                - mount -o ro LABEL=LICENCE /run/licence
                - install -m 644 /run/licence/gridd.conf /etc/nvidia/
                - install -m 744 /run/licence/client_configuration_token.tok /etc/nvidia/ClientConfigToken/
                - umount /run/licence
