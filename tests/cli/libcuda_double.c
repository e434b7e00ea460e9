/*
 * Stands in for libcuda.so.1, with two GPUs that do on the CPU what the test kernel does.
 * CUDA_DOUBLE names a fault: stub, no-init, or, on the second GPU, wrong, busy, crash or hang.
 */
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	INVALID_VALUE = 1,
	OUT_OF_MEMORY = 2,
	STUB_LIBRARY = 34,
	CAPABILITY_MAJOR = 75,
	INVALID_PTX = 218,
	NOT_FOUND = 500,
	UNKNOWN = 999,
};

static int current_device;
static uint32_t device_memory[1024];

static bool asked(const char *fault)
{
	const char *chosen = getenv("CUDA_DOUBLE");

	return chosen && strcmp(chosen, fault) == 0;
}

static bool strikes(const char *fault)
{
	return current_device == 1 && asked(fault);
}

int cuInit(unsigned flags)
{
	if (asked("stub"))
		return STUB_LIBRARY;
	return flags || asked("no-init") ? UNKNOWN : 0;
}

int cuDriverGetVersion(int *version)
{
	*version = 12040;
	return 0;
}

int cuGetErrorName(int status, const char **name)
{
	*name = status == UNKNOWN ? "CUDA_ERROR_UNKNOWN" : NULL;
	return *name ? 0 : INVALID_VALUE;
}

int cuDeviceGetCount(int *count)
{
	*count = 2;
	return 0;
}

int cuDeviceGet(int *device, int index)
{
	*device = index;
	return 0;
}

int cuDeviceGetName(char *name, int size, int device)
{
	return snprintf(name, size, "Double %d", device) < 0;
}

int cuDeviceGetPCIBusId(char *address, int size, int device)
{
	return snprintf(address, size, "0000:%02X:00.0", 0xa0 + device) < 0;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device)
{
	*bytes = (size_t)(16 + device) << 30;
	return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
	*value = attribute == CAPABILITY_MAJOR ? 8 : 6 * device;
	return 0;
}

int cuCtxCreate_v2(void **context, unsigned flags, int device)
{
	*context = &current_device;
	current_device = device;
	return flags ? INVALID_VALUE : 0;
}

int cuCtxDestroy_v2(const void *context)
{
	return context == &current_device ? 0 : INVALID_VALUE;
}

int cuModuleLoadData(const void **module, const void *image)
{
	*module = image;
	return strstr(image, ".version") ? 0 : INVALID_PTX;
}

int cuModuleGetFunction(const void **function, const void *module, const char *name)
{
	char entry[64];

	snprintf(entry, sizeof(entry), ".entry %s(", name);
	*function = strstr(module, entry);
	return *function ? 0 : NOT_FOUND;
}

int cuMemAlloc_v2(uint32_t **memory, size_t size)
{
	*memory = device_memory;
	return size > sizeof(device_memory) || strikes("busy") ? OUT_OF_MEMORY : 0;
}

int cuLaunchKernel(const void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
		   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
		   const void *stream, void **parameters, void **extra)
{
	uint32_t *results = *(uint32_t **)parameters[0];
	const uint32_t seed = *(uint32_t *)parameters[1];

	if (!function || grid_x * grid_y * grid_z * block_y * block_z != 1 || shared_bytes ||
	    stream || extra)
		return INVALID_VALUE;
	for (uint32_t i = 0; i < block_x; i++)
		results[i] = i * i + seed;
	if (strikes("wrong"))
		results[block_x - 1] ^= 1;
	return 0;
}

int cuCtxSynchronize(void)
{
	if (strikes("crash"))
		raise(SIGKILL);
	while (strikes("hang"))
		pause();
	return 0;
}

int cuMemcpyDtoH_v2(void *to, const void *from, size_t size)
{
	memcpy(to, from, size);
	return 0;
}
