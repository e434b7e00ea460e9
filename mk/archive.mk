# The source as packages are built from it: no tests, and nothing of this checkout's build.
SOURCE_ARCHIVE := $(BUILD)/gpumod-$(VERSION).tar.gz
SOURCE_TOP := $(filter-out build $(BUILD) bench shared tests,$(wildcard *))

$(SOURCE_ARCHIVE): $(shell find $(SOURCE_TOP) -type f)
	@mkdir -p $(@D)
	tar --sort=name --owner=0 --group=0 --mode=go=u-w --transform='s|^|gpumod-$(VERSION)/|S' \
		-czf $@ $(SOURCE_TOP)
