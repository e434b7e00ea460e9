---
- name: Install gpumod
  ansible.builtin.import_tasks: install.yml

# In check mode, a host that has no gpumod yet cannot be asked for its plan.
- name: Look for the program
  ansible.builtin.stat:
    path: /usr/bin/gpumod
    get_checksum: false
  register: gpumod_program

- name: Plan
  ansible.builtin.import_tasks: plan.yml
  when: gpumod_program.stat.exists

- name: Roll out
  ansible.builtin.import_tasks: rollout.yml
  when: not ansible_check_mode

- name: Feed node_exporter
  ansible.builtin.systemd:
    name: gpumod-metrics.timer
    enabled: true
    state: started
  when: gpumod_metrics | bool and gpumod_program.stat.exists
