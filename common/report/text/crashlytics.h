// What Crashlytics' exports share, whether their rows are Android's or Apple's.
#pragma once

#include "report/text/listing.h"

#define CM_CRASHLYTICS_OPENING "# Platform: "

/** Reads the line if it is one of the header, such as "# Version: 3.1 (88)", or names the signal.
 */
void cm_crashlytics_read_field(cm_listing *in);
