#include "gpumod/finding.h"

#define ROW(name, id, severity) { id, severity },
static const struct {
	const char *name;
	enum gm_severity severity;
} kinds[] = { GM_FINDINGS(ROW) };

const char *gm_finding_name(enum gm_finding_id id)
{
	return kinds[id].name;
}

enum gm_severity gm_finding_severity(enum gm_finding_id id)
{
	return kinds[id].severity;
}

const char *gm_severity_name(enum gm_severity severity)
{
	static const char *const names[] = {
		[GM_ERROR] = "error", [GM_WARNING] = "warning", [GM_INFO] = "info"
	};

	return names[severity];
}

const char *gm_when_name(enum gm_when when)
{
	return when == GM_NOW ? "now" : "next-boot";
}

const struct gm_finding *gm_find(const struct gm_findings *findings, enum gm_finding_id id)
{
	gm_each(finding, findings)
		if (finding->id == id)
			return finding;
	return NULL;
}
