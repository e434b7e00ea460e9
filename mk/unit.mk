# Each tests/unit/NAME.c is one Check suite, built with sanitizers as build/unit/NAME.
SANITIZE := -Og -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZED := $(BUILD)/sanitized
PURE_SOURCES := $(filter src/base/% src/model/% src/check/% src/plan/%,$(SOURCES))
SUPPORT_SOURCES := $(wildcard tests/unit/support/*.c)
UNIT_SOURCES := $(wildcard tests/unit/*.c)
UNITS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)
PURE_UNITS := $(filter $(foreach stage,base model check plan,$(BUILD)/unit/$(stage)_%),$(UNITS))
sanitized = $(patsubst %.c,$(SANITIZED)/%.o,$(1))

$(SANITIZED)/%.o: %.c | $(BUILD)/needs/build $(BUILD)/needs/test
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(call sanitized,$(EMBEDDERS)): $(EMBEDDED)

$(SANITIZED)/pure.a: $(call sanitized,$(PURE_SOURCES))
$(SANITIZED)/whole.a: $(call sanitized,$(SOURCES))
$(SANITIZED)/support.a: $(call sanitized,$(SUPPORT_SOURCES))
$(SANITIZED)/%.a:
	@rm -f $@
	$(AR) rcsT $@ $^

# The pure stages link without src/sys, which is what keeps them pure.
$(PURE_UNITS): $(SANITIZED)/pure.a
$(filter-out $(PURE_UNITS),$(UNITS)): $(SANITIZED)/whole.a
$(UNITS): $(BUILD)/unit/%: $(SANITIZED)/tests/unit/%.o $(SANITIZED)/support.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(LDLIBS) $$($(PKG_CONFIG) --libs check)

$(SANITIZED)/gpumod: $(call sanitized,$(SOURCES))
	$(CC) $(SANITIZE) -o $@ $^ $(LDLIBS)

-include $(patsubst %.c,$(SANITIZED)/%.d,$(SOURCES) $(SUPPORT_SOURCES) $(UNIT_SOURCES))
