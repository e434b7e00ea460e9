---
galaxy_info:
  role_name: gpumod
  namespace: gpumod
  author: gpumod maintainers
  description: Set up the NVIDIA driver with gpumod, building once for each distinct kernel
  license: MIT
  min_ansible_version: "2.14"
  platforms:
    - name: Debian
      versions: [all]
dependencies: []
