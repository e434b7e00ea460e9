---
- name: Run setup
  ansible.builtin.command:
    argv: "{{ gpumod_setup_command }}"
  register: gpumod_setup
  changed_when: (gpumod_setup.stdout | default('{}', true) | from_json).changed | default(false)
  failed_when: gpumod_setup.rc not in [0, 3]

- name: Read its outcome
  ansible.builtin.set_fact:
    gpumod_outcome: "{{ gpumod_setup.stdout | from_json }}"
