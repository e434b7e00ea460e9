#include "gpumod/sys/digest.h"

#include <openssl/evp.h>
#include <unistd.h>

#include "gpumod/sys/lazy.h"

#define DIGEST_SYMBOLS(X)                                                         \
	X(EVP_MD_CTX_new)                                                         \
	X(EVP_MD_CTX_free) X(EVP_sha256) X(EVP_DigestInit_ex) X(EVP_DigestUpdate) \
		X(EVP_DigestFinal_ex)
GM_LAZY_LIBRARY(digest_api, "libcrypto.so.3", DIGEST_SYMBOLS)

/* Of `data`, followed by what `fd` holds unless that is negative. */
static int digest(struct gm_pool *pool, const void *data, size_t size, int fd, const char **hex,
		  struct gm_error *err)
{
	unsigned char sum[32], chunk[64 * GM_KIB];
	struct gm_buffer text = { 0 };
	struct digest_api api;
	ssize_t got = 0;

	GM_TRY(digest_api_load(&api, err));

	EVP_MD_CTX *context = api.EVP_MD_CTX_new();
	bool ok = context && api.EVP_DigestInit_ex(context, api.EVP_sha256(), NULL) &&
		  api.EVP_DigestUpdate(context, data, size);
	while (ok && fd >= 0 && (got = read(fd, chunk, sizeof(chunk))) > 0)
		ok = api.EVP_DigestUpdate(context, chunk, (size_t)got);

	int r = got < 0 ? gm_errno() : 0;
	ok = ok && api.EVP_DigestFinal_ex(context, sum, NULL);
	api.EVP_MD_CTX_free(context);
	if (r < 0 || !ok)
		return gm_fail(err, r < 0 ? r : -EIO, NULL, "%s",
			       r < 0 ? strerror(-r) : "libcrypto cannot compute SHA-256");
	for (size_t i = 0; i < sizeof(sum); i++)
		gm_append(pool, &text, "%02x", sum[i]);
	*hex = text.data;
	return 0;
}

int gm_digest_bytes(struct gm_pool *pool, const void *data, size_t size, const char **hex,
		    struct gm_error *err)
{
	return digest(pool, data, size, -1, hex, err);
}

int gm_digest_file(const struct gm_root *root, const char *path, const char **hex,
		   struct gm_error *err)
{
	gm_auto(gm_close) int fd = gm_open(root, path);
	struct gm_error cause;

	GM_TRY(gm_fail_path(err, fd, "read", path));

	int r = digest(root->pool, "", 0, fd, hex, &cause);
	return r < 0 ? gm_fail(err, r, cause.fix, "cannot hash %s: %s", path, cause.message) : 0;
}
