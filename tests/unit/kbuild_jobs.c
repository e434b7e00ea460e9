#include "../../src/kbuild/internal.h"
#include "support/scratch.h"

/* 16 CPUs and 64 GiB, with the given cgroup memberships. */
static struct gm_root machine(const char *memberships)
{
	const struct gm_root root = scratch_root();

	put_file(&root, "/proc/self/status", "Cpus_allowed:\tffff\nCpus_allowed_list:\t0-127\n");
	put_file(&root, "/sys/devices/system/cpu/online", "0-15\n");
	put_file(&root, "/proc/meminfo", "MemTotal: 70000000 kB\nMemAvailable:   67108864 kB\n");
	put_file(&root, "/proc/self/cgroup", memberships);
	return root;
}

START_TEST(without_limits_every_online_cpu_works)
{
	const struct gm_root root = machine("0::/a\n");

	put_file(&root, "/sys/fs/cgroup/a/cpu.max", "max 100000\n");
	put_file(&root, "/sys/fs/cgroup/a/memory.max", "max\n");
	ck_assert_uint_eq(gm_job_count(&root), 16);
}
END_TEST

START_TEST(affinity_limits)
{
	const struct gm_root root = machine("");

	put_file(&root, "/proc/self/status", "Cpus_allowed_list:\t0-2,8,10-11\n");
	ck_assert_uint_eq(gm_job_count(&root), 6);
}
END_TEST

START_TEST(a_parent_groups_quota_limits_and_rounds_up)
{
	const struct gm_root root = machine("0::/system.slice/gpumod.service\n");

	put_file(&root, "/sys/fs/cgroup/system.slice/cpu.max", "250000 100000\n");
	put_file(&root, "/sys/fs/cgroup/system.slice/gpumod.service/cpu.max", "800000 100000\n");
	ck_assert_uint_eq(gm_job_count(&root), 3);
}
END_TEST

START_TEST(memory_limits_but_leaves_one_job)
{
	const struct gm_root root = machine("0::/\n");

	put_file(&root, "/proc/meminfo", "MemAvailable: 4194304 kB\n");
	ck_assert_uint_eq(gm_job_count(&root), 8);
	put_file(&root, "/sys/fs/cgroup/memory.max", "2147483648\n");
	ck_assert_uint_eq(gm_job_count(&root), 4);
	put_file(&root, "/sys/fs/cgroup/memory.high", "1000\n");
	ck_assert_uint_eq(gm_job_count(&root), 1);
}
END_TEST

START_TEST(version_1_limits_count_at_the_top_of_a_containers_mount)
{
	const struct gm_root root = machine("5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n");

	put_file(&root, "/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
	put_file(&root, "/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
	put_file(&root, "/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
	ck_assert_uint_eq(gm_job_count(&root), 16);
	put_file(&root, "/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "500000\n");
	ck_assert_uint_eq(gm_job_count(&root), 5);
	put_file(&root, "/sys/fs/cgroup/memory/memory.limit_in_bytes", "1073741824\n");
	ck_assert_uint_eq(gm_job_count(&root), 2);
}
END_TEST

START_TEST(nonsense_is_no_limit)
{
	const struct gm_root root = machine("garbage\n:\n0::/\n");

	put_file(&root, "/sys/fs/cgroup/cpu.max", "100 0\n");
	put_file(&root, "/sys/fs/cgroup/memory.max", "much\n");
	ck_assert_uint_eq(gm_job_count(&root), 16);
}
END_TEST

SUITE(without_limits_every_online_cpu_works, affinity_limits,
      a_parent_groups_quota_limits_and_rounds_up, memory_limits_but_leaves_one_job,
      version_1_limits_count_at_the_top_of_a_containers_mount, nonsense_is_no_limit)
