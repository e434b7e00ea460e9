#define UTS_RELEASE "6.8.0-1031-aws"
