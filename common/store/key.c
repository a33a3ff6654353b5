#include "store/key.h"

#include <stdio.h>

#include "base/clock.h"

cm_store_key cm_store_key_of(const char *folder, const char *hex) {
    cm_store_key key;
    snprintf(key.text, sizeof key.text, "%s/%.2s/%.200s", folder, hex, hex);
    return key;
}

cm_store_key cm_store_mark_of(int64_t seconds, cm_str name) {
    cm_store_key key;
    snprintf(key.text, sizeof key.text, "report-days/%.10s/%.*s", cm_clock_timestamp(seconds).text,
             CM_STR_ARG(name));
    return key;
}
