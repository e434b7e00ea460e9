#pragma once

#include "gpumod/base.h"

struct gm_signature {
	enum gm_tri present;
	const char *signer; /* the issuer's common name */
	const char *key_id; /* as modinfo's sig_key */
	enum gm_tri trusted;
};

struct gm_signing_key {
	const char *key, *certificate; /* paths; NULL if the machine has none */
	enum gm_tri enrolled;
	bool queued; /* for enrolment at the next boot */
};

struct gm_secure_boot {
	enum gm_tri enforced;	       /* the kernel refuses unsigned modules */
	const char *why;	       /* Secure Boot, lockdown or sig_enforce */
	struct gm_signing_key signing; /* the best one: enrolled, if any is */
};
