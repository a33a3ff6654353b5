// This Breakpad needs a constant, which SIGSTKSZ no longer is since glibc 2.34.
#include <signal.h>
#undef SIGSTKSZ
#define SIGSTKSZ 65536
