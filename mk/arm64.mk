# `make test-full-arm64`: the unit and made-up-machine tests of a cross build, under qemu-user.
ARM64 := $(abspath $(BUILD))/arm64
SYSROOT := $(ARM64)/sysroot
ARM64_LIBRARIES := $(SYSROOT)/lib/aarch64-linux-gnu:$(SYSROOT)/usr/lib/aarch64-linux-gnu
# The programs name the sysroot's loader themselves: qemu's -L would redirect their own paths too.
ARM64_LDFLAGS := -Wl,--dynamic-linker=$(SYSROOT)/lib/ld-linux-aarch64.so.1 \
	-Wl,--disable-new-dtags,-rpath=$(ARM64_LIBRARIES),-rpath-link=$(ARM64_LIBRARIES)

# libsystemd is loaded when a journal is read, so no package for building brings it.
$(ARM64)/sysroot-made: mk/needs/build scripts/arm64-sysroot | $(BUILD)/needs/arm64
	@mkdir -p $(@D)
	scripts/arm64-sysroot $(SYSROOT) check libc-bin libsystemd0 $(filter %-dev,$(file < $<))
	@touch $@

.PHONY: arm64 test-full-arm64
arm64: $(ARM64)/sysroot-made | $(BUILD)/needs/build $(BUILD)/needs/test
	@$(MAKE) BUILD=$(ARM64) CC='aarch64-linux-gnu-gcc --sysroot=$(SYSROOT)' \
		CFLAGS='$(CFLAGS) -g0 -Werror' LDFLAGS='$(LDFLAGS) $(ARM64_LDFLAGS)' check-programs

test-full-arm64: arm64
	@$(AS_ROOT) scripts/test-arm64 $(ARM64) $(PYTHON) scripts/run-tests -m 'not native' \
		$(CHECKS:$(BUILD)/%=$(ARM64)/%) tests/cli
