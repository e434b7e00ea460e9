#define UTS_RELEASE "6.11.10-amd64"
