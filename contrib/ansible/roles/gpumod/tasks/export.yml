---
- name: Share the build
  when: gpumod_outcome.steps | selectattr('id', '==', 'build') | selectattr('state', '==', 'done') | list
  block:
    - name: Export the modules
      ansible.builtin.command:
        argv: [gpumod, cache, export, "{{ gpumod_inbox }}/modules.bundle"]
      changed_when: true

    - name: Fetch the bundle
      ansible.builtin.fetch:
        src: "{{ gpumod_inbox }}/modules.bundle"
        dest: "{{ gpumod_bundle }}"
        flat: true
      # As root, fetch would pass the whole file through memory, in base64.
      become: false

  always:
    - name: Remove the exported bundle
      ansible.builtin.file:
        path: "{{ gpumod_inbox }}/modules.bundle"
        state: absent
