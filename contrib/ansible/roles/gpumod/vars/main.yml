---
gpumod_inbox: /var/cache/gpumod-ansible
gpumod_setup_command: "{{ ['gpumod', 'setup', '--json'] + gpumod_setup_arguments }}"
gpumod_bundle: "{{ gpumod_bundle_folder }}/{{ gpumod_build_key }}.bundle"
