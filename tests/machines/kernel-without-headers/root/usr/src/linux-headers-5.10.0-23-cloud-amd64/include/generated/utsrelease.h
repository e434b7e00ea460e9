#define UTS_RELEASE "5.10.0-23-cloud-amd64"
