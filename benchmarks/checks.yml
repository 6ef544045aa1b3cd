# What the agent checks on a node without GPUs. The wanted files come from files/<host>/.
- hosts: all
  become: true
  gather_subset: [min, network]
  tasks:
    - name: The system is supported, and has its address
      assert:
        that:
          - ansible_facts.distribution in ["Debian", "Ubuntu"]
          - ansible_facts.service_mgr == "systemd"
          - ansible_host in ansible_facts.all_ipv4_addresses
    - name: Clock, route, swap, sysctls, packages and versions
      command: "{{ item }}"
      changed_when: false
      loop:
        - timedatectl show --property=NTPSynchronized
        - ip route get {{ api }}
        - cat /proc/swaps
        - sysctl net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables net.bridge.bridge-nf-call-ip6tables
        - dpkg-query --show containerd kubeadm kubelet kubectl cri-tools kubernetes-cni
        - apt-mark showhold
        - containerd --version
    - name: Swap is out of fstab
      replace: {path: /etc/fstab, regexp: '^([^#]\S*\s+\S+\s+swap\s)', replace: '# \1'}
    - name: Swap is masked
      systemd_service: {name: swap.target, masked: true}
    - name: Files
      copy: {src: "files/{{ inventory_hostname }}{{ item }}", dest: "{{ item }}"}
      loop: "{{ files }}"
    - name: Services and timers
      systemd_service: {name: "{{ item }}", enabled: true, state: started}
      loop: "{{ units }}"
    - name: The API has its name
      lineinfile: {path: /etc/hosts, line: "{{ api }} api.gpucluster.internal"}
    - name: The host has joined
      stat: {path: /etc/kubernetes/kubelet.conf}
