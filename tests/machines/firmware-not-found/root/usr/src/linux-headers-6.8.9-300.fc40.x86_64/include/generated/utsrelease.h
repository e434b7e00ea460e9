#define UTS_RELEASE "6.8.9-300.fc40.x86_64"
