#define UTS_RELEASE "6.6.15-x64v3-xanmod1"
