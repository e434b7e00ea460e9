---
- name: Look for a bundle on the controller
  ansible.builtin.stat:
    path: "{{ gpumod_bundle }}"
    checksum_algorithm: sha256
  delegate_to: localhost
  become: false
  register: gpumod_stored

- name: Take the bundle
  when: gpumod_stored.stat.exists
  block:
    - name: Copy the bundle
      ansible.builtin.copy:
        src: "{{ gpumod_bundle }}"
        dest: "{{ gpumod_inbox }}/modules.bundle"
        mode: "0644"
      changed_when: false

    - name: Import the bundle
      ansible.builtin.command:
        argv:
          - gpumod
          - cache
          - import
          - "{{ gpumod_inbox }}/modules.bundle"
          - --sha256={{ gpumod_stored.stat.checksum }}
          - --json
      register: gpumod_import
      changed_when: gpumod_import.rc == 0 and (gpumod_import.stdout | from_json).changed

    # A bundle for an earlier build of the kernel does not fit, and the next builder replaces it.
    - name: Plan again
      ansible.builtin.import_tasks: plan.yml

  always:
    - name: Remove the copied bundle
      ansible.builtin.file:
        path: "{{ gpumod_inbox }}/modules.bundle"
        state: absent
      changed_when: false
