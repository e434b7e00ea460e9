# `make` builds build/gpumod. The other targets are in mk/.
VERSION := $(file < VERSION)
BUILD ?= build
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3
MAKEFLAGS += -j$(shell nproc) --no-builtin-rules --no-print-directory

CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wundef -Wwrite-strings
PROJECT_FLAGS = -std=gnu17 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DGM_VERSION='"$(VERSION)"' -Iinclude
# Every other library is loaded on first use: see include/gpumod/sys/lazy.h.
LDLIBS += -ljson-c -ldl -pthread

SOURCES := $(sort $(shell find src -name '*.c'))
EMBEDDED := $(shell sed -n 's/^GM_EMBED([a-z_]*, "\(.*\)");/\1/p' $(SOURCES))
EMBEDDERS := $(shell grep -l '^GM_EMBED' $(SOURCES))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)

.PHONY: all clean
all: $(BUILD)/gpumod

$(BUILD)/gpumod: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/obj/%.o: %.c | $(BUILD)/needs/build
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(EMBEDDERS:%.c=$(BUILD)/obj/%.o): $(EMBEDDED)

# Installs the Debian packages listed in mk/needs/NAME that this machine lacks.
.PRECIOUS: $(BUILD)/needs/%
$(BUILD)/needs/%: mk/needs/%
	@mkdir -p $(@D)
	@flock $(@D)/.lock scripts/install-packages $<
	@touch $@

clean:
	rm -rf $(filter-out $(BUILD)/rig,$(wildcard $(BUILD)/*))

include $(sort $(wildcard mk/*.mk))
-include $(OBJECTS:.o=.d)
