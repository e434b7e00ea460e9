#include "gpumod/sys/kmsg.h"

#include <fcntl.h>
#include <unistd.h>

#include "gpumod/facts/log.h"
#include "gpumod/sys/snapshot.h"

#define KMSG "/dev/kmsg"
#define KMSG_MAJOR 1
#define KMSG_MINOR 11
#define RECORD_SIZE 8192 /* the kernel's limit */

/* Each read gives one record. */
static void read_device(struct gm_pool *pool, struct gm_strings *messages)
{
	gm_auto(gm_close) int fd = open(KMSG, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char record[RECORD_SIZE + 1];

	for (size_t total = 0; fd >= 0 && total < GM_KMSG_LIMIT;) {
		const ssize_t got = read(fd, record, RECORD_SIZE);

		if (got < 0 && errno == EPIPE) { /* the record was overwritten meanwhile */
			total += RECORD_SIZE;
			continue;
		}
		if (got <= 0)
			return;
		record[got] = '\0';
		gm_log_add_messages(pool, record, messages);
		total += (size_t)got;
	}
}

static struct gm_strings read_messages(const struct gm_root *root)
{
	gm_auto(gm_pool_drop) struct gm_pool *scratch = gm_pool_new();
	const struct gm_root reader = gm_root_in(root, scratch);
	struct gm_strings messages = { 0 };
	struct gm_bytes records;
	struct gm_stat status;

	if (gm_root_is_live(root) && gm_stat(root, KMSG, &status) == 0 &&
	    status.type == GM_FILE_CHARACTER && status.major == KMSG_MAJOR &&
	    status.minor == KMSG_MINOR)
		read_device(root->pool, &messages);
	else if (gm_read(&reader, KMSG, GM_KMSG_LIMIT, &records) == 0)
		gm_log_add_messages(root->pool, records.data, &messages);
	return messages;
}

/* Others may merely mention the driver, as the kernel's command line and audit's records do. */
static bool is_from_driver(struct gm_pool *pool, const char *message)
{
	const struct gm_strings alone = { &message, 1, 1 };

	return gm_starts_with(message, "NVRM") || gm_starts_with(message, "nvidia") ||
	       gm_starts_with(message, "[drm") || gm_log_events(pool, &alone).count > 0;
}

struct gm_strings gm_driver_messages(const struct gm_root *root)
{
	const struct gm_root machine = gm_root_unrecorded(root);
	const struct gm_strings messages = read_messages(&machine);
	struct gm_buffer records = { 0 };

	if (!gm_root_records(root))
		return messages;
	gm_each(message, &messages)
		if (is_from_driver(root->pool, *message))
			gm_append(root->pool, &records, "4,0,0,-;%s\n", *message);
	gm_snapshot_put(root, KMSG, gm_buffer_text(&records));
	return messages;
}
