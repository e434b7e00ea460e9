---
- name: Set up the NVIDIA driver, a batch at a time
  hosts: "{{ gpumod_hosts | default('gpu') }}"
  become: true
  gather_subset: [min]
  serial: "{{ gpumod_batches | default([1, '10%']) }}"
  # The first batch with an unhealthy host is the last.
  max_fail_percentage: 0
  roles:
    - gpumod
