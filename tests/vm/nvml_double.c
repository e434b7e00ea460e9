/*
 * Stands in for libnvidia-ml.so.1, which cannot succeed on a card that computes nothing.
 *
 * It lists the GPUs that the real driver has bound, and fails as the real library does when the
 * driver, a node or the right version is missing. Persistence mode is kept in
 * /run/nvml-double/ADDRESS as "MODE BINDING". BINDING is the inode of the card's driver link in
 * sysfs, so that the mode is forgotten when the driver lets go of the card.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define STATE_FOLDER "/run/nvml-double"
#define FILE_NAME_PREFIX "libnvidia-ml.so."

typedef enum {
	SUCCESS = 0,
	UNINITIALIZED = 1,
	INVALID_ARGUMENT = 2,
	NOT_SUPPORTED = 3,
	NO_PERMISSION = 4,
	NOT_FOUND = 6,
	INSUFFICIENT_SIZE = 7,
	DRIVER_NOT_LOADED = 9,
	VERSION_MISMATCH = 18,
	UNKNOWN = 999,
} Status;

enum {
	MAX_GPUS = 32,
	NVIDIA_MAJOR = 195
};

typedef struct {
	char address[32];
	unsigned minor;
} Gpu;

static Gpu gpus[MAX_GPUS];
static unsigned gpu_count;
static unsigned users;
static int control_node = -1;
static char driver_version[32];

static bool read_driver_version(void)
{
	FILE *file = fopen("/sys/module/nvidia/version", "re");
	if (!file)
		return false;
	bool found = fscanf(file, "%31s", driver_version) == 1;
	fclose(file);
	return found;
}

/* The double has the version that its file is named after, if any. */
static bool matches_driver(void)
{
	Dl_info self;
	char path[PATH_MAX];
	if (!dladdr(gpus, &self) || !realpath(self.dli_fname, path))
		return false;
	const char *version = basename(path) + strlen(FILE_NAME_PREFIX);
	return !strchr(version, '.') || strcmp(version, driver_version) == 0;
}

static void add_gpu(const char *information)
{
	FILE *file = fopen(information, "re");
	if (!file)
		return;
	Gpu *gpu = &gpus[gpu_count++];
	for (char line[256]; fgets(line, sizeof line, file);) {
		sscanf(line, "Bus Location: %31s", gpu->address);
		sscanf(line, "Device Minor: %u", &gpu->minor);
	}
	fclose(file);
}

static void list_gpus(void)
{
	glob_t found;
	gpu_count = 0;
	if (glob("/proc/driver/nvidia/gpus/*/information", 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc && gpu_count < MAX_GPUS; i++)
		add_gpu(found.gl_pathv[i]);
	globfree(&found);
}

static Status give_handle(Gpu *gpu, Gpu **handle)
{
	char path[32];
	struct stat node;
	snprintf(path, sizeof path, "/dev/nvidia%u", gpu->minor);
	if (stat(path, &node) != 0 || !S_ISCHR(node.st_mode) ||
	    node.st_rdev != makedev(NVIDIA_MAJOR, gpu->minor))
		return UNKNOWN;
	if (access(path, R_OK | W_OK) != 0)
		return NO_PERMISSION;
	*handle = gpu;
	return SUCCESS;
}

static Status give_text(const char *text, char *buffer, unsigned size)
{
	if (strlen(text) >= size)
		return INSUFFICIENT_SIZE;
	memcpy(buffer, text, strlen(text) + 1);
	return SUCCESS;
}

static Status check_call(bool arguments_valid)
{
	if (users == 0)
		return UNINITIALIZED;
	return arguments_valid ? SUCCESS : INVALID_ARGUMENT;
}

static unsigned long binding_of(const Gpu *gpu)
{
	char path[PATH_MAX];
	struct stat link;
	snprintf(path, sizeof path, "/sys/bus/pci/devices/%s/driver", gpu->address);
	return lstat(path, &link) == 0 ? link.st_ino : 0;
}

static FILE *open_state(const Gpu *gpu, const char *mode)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, STATE_FOLDER "/%s", gpu->address);
	return fopen(path, mode);
}

Status nvmlInit_v2(void)
{
	if (users == 0) {
		if (!read_driver_version())
			return DRIVER_NOT_LOADED;
		if (!matches_driver())
			return VERSION_MISMATCH;
		control_node = open("/dev/nvidiactl", O_RDWR | O_CLOEXEC);
		if (control_node < 0)
			return access("/dev/nvidiactl", F_OK) == 0 ? NO_PERMISSION
								   : DRIVER_NOT_LOADED;
		list_gpus();
	}
	users++;
	return SUCCESS;
}

Status nvmlShutdown(void)
{
	if (users == 0)
		return UNINITIALIZED;
	if (--users == 0)
		close(control_node);
	return SUCCESS;
}

const char *nvmlErrorString(Status status)
{
	switch (status) {
	case SUCCESS:
		return "Success";
	case UNINITIALIZED:
		return "Uninitialized";
	case INVALID_ARGUMENT:
		return "Invalid Argument";
	case NOT_SUPPORTED:
		return "Not Supported";
	case NO_PERMISSION:
		return "Insufficient Permissions";
	case NOT_FOUND:
		return "Not Found";
	case INSUFFICIENT_SIZE:
		return "Insufficient Size";
	case DRIVER_NOT_LOADED:
		return "Driver Not Loaded";
	case VERSION_MISMATCH:
		return "Driver/library version mismatch";
	default:
		return "Unknown Error";
	}
}

Status nvmlSystemGetDriverVersion(char *version, unsigned size)
{
	Status status = check_call(version);
	return status ? status : give_text(driver_version, version, size);
}

Status nvmlDeviceGetCount_v2(unsigned *count)
{
	Status status = check_call(count);
	if (status == SUCCESS)
		*count = gpu_count;
	return status;
}

Status nvmlDeviceGetHandleByIndex_v2(unsigned index, Gpu **handle)
{
	Status status = check_call(handle && index < gpu_count);
	return status ? status : give_handle(&gpus[index], handle);
}

Status nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, Gpu **handle)
{
	unsigned domain, bus, device, function;
	bool parsed =
		bus_id && sscanf(bus_id, "%x:%x:%x.%x", &domain, &bus, &device, &function) == 4;
	Status status = check_call(handle && parsed);
	if (status)
		return status;
	char address[40];
	snprintf(address, sizeof address, "%04x:%02x:%02x.%x", domain, bus, device, function);
	for (unsigned i = 0; i < gpu_count; i++)
		if (strcmp(gpus[i].address, address) == 0)
			return give_handle(&gpus[i], handle);
	return NOT_FOUND;
}

Status nvmlDeviceGetName(Gpu *gpu, char *name, unsigned size)
{
	Status status = check_call(gpu && name);
	return status ? status : give_text("NVIDIA stand-in", name, size);
}

/* Like every card but the largest, the stand-in has no MIG. */
Status nvmlDeviceGetMigMode(Gpu *gpu, unsigned *current, unsigned *pending)
{
	Status status = check_call(gpu && current && pending);
	return status ? status : NOT_SUPPORTED;
}

Status nvmlDeviceGetPersistenceMode(Gpu *gpu, unsigned *mode)
{
	Status status = check_call(gpu && mode);
	if (status)
		return status;
	*mode = 0;
	FILE *state = open_state(gpu, "re");
	if (state) {
		unsigned saved;
		unsigned long binding;
		if (fscanf(state, "%u %lu", &saved, &binding) == 2 && binding == binding_of(gpu))
			*mode = saved;
		fclose(state);
	}
	return SUCCESS;
}

Status nvmlDeviceSetPersistenceMode(Gpu *gpu, unsigned mode)
{
	Status status = check_call(gpu && mode <= 1);
	if (status)
		return status;
	if (geteuid() != 0)
		return NO_PERMISSION;
	mkdir(STATE_FOLDER, 0755);
	FILE *state = open_state(gpu, "we");
	if (!state)
		return UNKNOWN;
	fprintf(state, "%u %lu\n", mode, binding_of(gpu));
	return fclose(state) == 0 ? SUCCESS : UNKNOWN;
}
