/* NVIDIA's functions on the PCI bus. */
#pragma once

#include "gpumod/sys/root.h"

#define GM_PCI_DEVICES "/sys/bus/pci/devices"
#define GM_PCI_NVIDIA 0x10de

struct gm_pci_function {
	const char *address;
	uint16_t device;
	uint16_t kind; /* class and subclass */
	bool silent;   /* its config space reads as all ones */
};
GM_VECTOR(gm_pci_functions, struct gm_pci_function);

enum gm_pci_method {
	GM_PCI_BY_LIBPCI, /* where it can be trusted: on the running machine */
	GM_PCI_BY_FILES,  /* the same files of sysfs, without the time that libpci takes to load */
};

/* Sorted by address. Fails if the bus cannot be listed. A GPU that sleeps is not woken. */
int gm_pci_scan(const struct gm_root *root, enum gm_pci_method method,
		struct gm_pci_functions *functions);
/* From pci.ids, which is slow to read. NULL if it has none. */
const char *gm_pci_name(const struct gm_root *root, uint16_t device);
