#cloud-config
# Sets up the driver at an instance's first boot, and reboots only if gpumod asks for that.
# One of the image's package sources must have gpumod.
package_update: true
packages: [gpumod]
runcmd:
  - gpumod setup --json > /run/gpumod-setup.json
power_state:
  mode: reboot
  condition: [grep, -Eq, '"waiting_for": *"reboot"', /run/gpumod-setup.json]
