/*
 * Runs the host's commands in a guest, one at a time, over a virtio-serial port.
 *
 * Numbers are 32 bits, little-endian, and a block is its length and then its bytes.
 *   greeting  a zero
 *   request   time limit in seconds; block of NUL-terminated arguments; block of input
 *   reply     exit code, or -1 past the limit; block of output; block of error output
 */
#define _GNU_SOURCE
#include <argz.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	STREAMS = 3,
	TIMED_OUT = -1,
	CANNOT_RUN = 127,
	KILLED_BY = 128
};

static void read_all(int fd, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = read(fd, (char *)data + done, size - done);
		if (count <= 0)
			err(1, "read");
		done += count;
	}
}

static void write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(fd, (const char *)data + done, size - done);
		if (count <= 0)
			err(1, "write");
		done += count;
	}
}

static int32_t receive_number(int port)
{
	int32_t number;
	read_all(port, &number, sizeof number);
	return number;
}

static void send_number(int port, int32_t number)
{
	write_all(port, &number, sizeof number);
}

static void copy(int from, int to, size_t size)
{
	char chunk[1 << 16];
	while (size > 0) {
		size_t count = size < sizeof chunk ? size : sizeof chunk;
		read_all(from, chunk, count);
		write_all(to, chunk, count);
		size -= count;
	}
}

/* pread, because a daemon that the command left behind still shares the file offset. */
static void send_file(int port, int file)
{
	char chunk[1 << 16];
	size_t size = lseek(file, 0, SEEK_END);
	send_number(port, size);
	for (size_t done = 0; done < size;) {
		size_t wanted = size - done < sizeof chunk ? size - done : sizeof chunk;
		ssize_t count = pread(file, chunk, wanted, done);
		if (count <= 0)
			err(1, "pread");
		write_all(port, chunk, count);
		done += count;
	}
}

static int run(char **argv, const int streams[STREAMS], int seconds)
{
	pid_t child = fork();
	if (child < 0)
		err(1, "fork");
	if (child == 0) {
		setsid();
		for (int i = 0; i < STREAMS; i++)
			dup2(streams[i], i);
		execvp(argv[0], argv);
		err(CANNOT_RUN, "%s", argv[0]);
	}

	struct pollfd ended = { .fd = pidfd_open(child, 0), .events = POLLIN };
	int in_time = poll(&ended, 1, seconds * 1000) > 0;
	close(ended.fd);
	if (!in_time)
		kill(-child, SIGKILL);
	int status;
	waitpid(child, &status, 0);
	if (!in_time)
		return TIMED_OUT;
	return WIFEXITED(status) ? WEXITSTATUS(status) : KILLED_BY + WTERMSIG(status);
}

static void serve_request(int port)
{
	int seconds = receive_number(port);
	size_t size = receive_number(port);
	char *arguments = malloc(size);
	char **argv = calloc(size + 1, sizeof *argv);
	if (!arguments || !argv)
		err(1, "malloc");
	read_all(port, arguments, size);
	argz_extract(arguments, size, argv);

	int streams[STREAMS];
	for (int i = 0; i < STREAMS; i++) {
		streams[i] = memfd_create("stream", MFD_CLOEXEC);
		if (streams[i] < 0)
			err(1, "memfd_create");
		/* Else a write to /dev/stderr, which opens the file anew, would be overwritten. */
		fcntl(streams[i], F_SETFL, O_APPEND);
	}
	copy(port, streams[STDIN_FILENO], receive_number(port));
	lseek(streams[STDIN_FILENO], 0, SEEK_SET);

	send_number(port, run(argv, streams, seconds));
	send_file(port, streams[STDOUT_FILENO]);
	send_file(port, streams[STDERR_FILENO]);

	for (int i = 0; i < STREAMS; i++)
		close(streams[i]);
	free(argv);
	free(arguments);
}

int main(void)
{
	int port;
	while ((port = open("/dev/virtio-ports/agent", O_RDWR | O_CLOEXEC)) < 0)
		usleep(200 * 1000); /* until udev has made the link */
	send_number(port, 0);
	for (;;)
		serve_request(port);
}
