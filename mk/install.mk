# `make install`, with DESTDIR and PREFIX. Files that other programs look for have fixed places.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),$(PREFIX)/lib/systemd/system,/etc/systemd/system)
UDEVDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),$(PREFIX)/lib/udev/rules.d,/etc/udev/rules.d)

# $(call place,MODE,FILE,PATH) installs FILE with the program's folder filled in.
place = sed 's|@BINDIR@|$(BINDIR)|g' $(2) | install -D -m $(1) /dev/stdin '$(DESTDIR)$(3)'

.PHONY: install install-program install-units install-hooks
install: install-program install-units install-hooks install-initramfs
ifeq ($(DESTDIR),)
	-[ ! -d /run/systemd/system ] || { systemctl daemon-reload && udevadm control --reload; }
endif

# The blacklist is installed as data only. `gpumod setup` puts it in force, once there is a module.
install-program: $(BUILD)/gpumod
	install -D -m 755 $< '$(DESTDIR)$(BINDIR)/gpumod'
	install -D -m 644 -t '$(DESTDIR)$(DATADIR)/gpumod/modprobe.d' modprobe.d/*.conf

install-units:
	$(call place,644,udev/71-gpumod.rules,$(UDEVDIR)/71-gpumod.rules)
	$(foreach unit,$(wildcard systemd/*),$(call place,644,$(unit),$(UNITDIR)/$(notdir $(unit))) &&) :
	install -d '$(DESTDIR)$(UNITDIR)/multi-user.target.wants'
	ln -sf ../gpumod-boot.service '$(DESTDIR)$(UNITDIR)/multi-user.target.wants/'

install-hooks:
	$(call place,755,hooks/kernel-postinst,/etc/kernel/postinst.d/dkms-gpumod)
	$(call place,755,hooks/kernel-postinst,/etc/kernel/header_postinst.d/dkms-gpumod)
	$(call place,755,hooks/kernel-postrm,/etc/kernel/postrm.d/gpumod)
	$(call place,755,hooks/kernel-install,/usr/lib/kernel/install.d/45-gpumod.install)
	$(call place,644,hooks/apt.conf,/etc/apt/apt.conf.d/80gpumod)
