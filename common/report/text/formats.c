#include "report/text/format.h"

// Each is defined by its reader's file.
// clang-format off
#define FORMATS(X) \
    X(sanitizer) X(gdb) X(valgrind) X(lldb) X(coredumpctl) X(llvm) X(glog) X(stackwalk) \
    X(glibc) X(android) X(apple) X(sentry_stack) X(kernel) X(freebsd) X(windbg) X(visual_studio) \
    X(go) X(rust) X(jvm) X(dart) X(unreal) X(unity) X(godot)
// clang-format on
#define DECLARE(name) extern const cm_text_format cm_text_##name;
#define LIST(name) &cm_text_##name,

FORMATS(DECLARE)
const cm_text_format *const cm_text_formats[] = {FORMATS(LIST) NULL};

_Static_assert(CM_COUNT(cm_text_formats) <= CM_MOST_TEXT_FORMATS, "a format is one bit of a mask");
