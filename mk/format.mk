C_FILES = $(shell find include src tests $(wildcard bench) -name '*.[ch]')

.PHONY: format
format: | $(BUILD)/needs/lint
	clang-format -i $(C_FILES)
