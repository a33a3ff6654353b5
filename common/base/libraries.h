// The libraries for networks, databases and archives take longer to load than a dump takes to read.
// So the program starts without them. cmake/libraries.cmake lists them.
// Their functions may be called, but their addresses must not be taken.
#pragma once

/** Call it before the first use of one of them. Any thread may, and any number of times. It ends
 * the process if one is missing, as the system's loader would. */
void cm_libraries_load(void);
