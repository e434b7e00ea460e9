#!/bin/sh
# Stands in for the program that it is named after while gpumod installs driver packages.
# gpumod updates the initramfs and starts the services itself, once the driver is in place.
# A new kernel still gets its first initramfs, and services still stop.
program=${0##*/}
case "$program: $* " in
update-initramfs:*" -u "* | *" start "* | *" restart "* | *" try-restart "*) exit 0 ;;
dracut:*) [ "${DPKG_MAINTSCRIPT_PACKAGE-}" = dracut ] && exit 0 ;;
esac
PATH=/usr/sbin:/usr/bin:/sbin:/bin exec "$program" "$@"
