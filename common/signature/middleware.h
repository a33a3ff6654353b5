// What call chains leave out between two threads. No signature depends on these.
#pragma once

/** The lists are written as those in defaults.h. */
extern const char *const cm_default_middleware[];
/** These hand a call to its handler, so all below them is the server's own loop. */
extern const char *const cm_default_dispatchers[];
