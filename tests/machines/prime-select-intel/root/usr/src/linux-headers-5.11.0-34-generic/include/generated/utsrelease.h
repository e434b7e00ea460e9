#define UTS_RELEASE "5.11.0-34-generic"
