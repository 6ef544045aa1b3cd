nodeconfig:
- name: shared-1
  operatingmode: hami-core
  devicesplitcount: 4
  devicememoryscaling: 1.5
  devicecorescaling: 1
- name: whole-1
  operatingmode: hami-core
  devicesplitcount: 1
  devicememoryscaling: 1
  devicecorescaling: 1
