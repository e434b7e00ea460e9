# Speeds up conftest.sh, which still asks every question and still writes every answer.

NV_CONFTEST_CFLAGS := $(gpumod_probe_flags)

gpumod_probe_cc := "/bin/sh $(gpumod)/probe-cc.sh $(strip $(CC))"
NV_CONFTEST_CMD := $(subst "$(CC)",$(gpumod_probe_cc),$(NV_CONFTEST_CMD))
NV_CONFTEST_CMD := $(subst "$(strip $(CC))",$(gpumod_probe_cc),$(NV_CONFTEST_CMD))

gpumod_prepare = /bin/sh $(gpumod)/prepare-probes.sh '$(CC) $(NV_CONFTEST_CFLAGS)'

# The kernel headers that are precompiled for the probes, from few to many. A probe starts from
# the last of these bases that it would have included anyway.
gpumod_bases := spinlock sched+gfp mm mm+device
gpumod_base_targets := $(addprefix gpumod-base-,$(gpumod_bases))

.PHONY: gpumod-presence gpumod-reach gpumod-bases gpumod-answers $(gpumod_base_targets)
# Or make would walk its hundred prerequisites for each probe.
.PHONY: $(NV_CONFTEST_HEADER)

gpumod-presence:
	@$(gpumod_prepare) presence $(NV_HEADER_PRESENCE_TESTS)

gpumod-reach: $(NV_CONFTEST_HEADER)
	@$(gpumod_prepare) reach $(gpumod_bases)

$(gpumod_base_targets): gpumod-base-%: $(NV_CONFTEST_HEADER)
	@$(gpumod_prepare) base $*

$(call NV_HEADER_PRESENCE_PART,$(NV_HEADER_PRESENCE_TESTS)): | gpumod-presence

gpumod-bases: $(gpumod_base_targets) gpumod-reach
	@:

gpumod-answers: $(NV_CONFTEST_HEADERS)
	@:
