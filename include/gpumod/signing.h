/* Signing modules for Secure Boot. */
#pragma once

#include "gpumod/facts.h"
#include "gpumod/paths.h"
#include "gpumod/sys/root.h"

#define GM_OWN_KEY GM_KEYS_DIR "/module.key"
#define GM_OWN_CERTIFICATE GM_KEYS_DIR "/module.der"

/* Writes `module` with a signature to `signed_path`, as the kernel's sign-file would. */
int gm_sign_module(const struct gm_root *root, const struct gm_signing_key *key,
		   const char *release, const char *module, const char *signed_path,
		   struct gm_error *err);
/* Makes gpumod's own key, which only root can read, unless it is there. */
int gm_make_signing_key(const struct gm_root *root, struct gm_signing_key *key,
			struct gm_error *err);
/*
 * Queues the key with mokutil. `instructions` says what to do at the console, on one line.
 * A second call changes nothing and says the same. Needs the running machine.
 */
int gm_queue_enrolment(const struct gm_root *root, const struct gm_signing_key *key,
		       const char **instructions, struct gm_error *err);
