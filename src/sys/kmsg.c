#include "gpumod/sys/kmsg.h"

#include <fcntl.h>
#include <unistd.h>

#include "gpumod/facts/log.h"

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

struct gm_strings gm_driver_messages(const struct gm_root *root)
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
