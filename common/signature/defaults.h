// The rules `default/2`. Signature and family ids depend on them, so a change needs a new version.
#pragma once

/** Each list is a run of texts that ends in NULL. A text holds patterns, parted by commas. */
extern const char *const cm_default_noise[];
extern const char *const cm_default_system_images[];
extern const char *const cm_default_entry_points[];
extern const char *const cm_default_starters[];
/** Starters whose names an application might use too. */
extern const char *const cm_default_plain_starters[];
/** Where a distribution keeps its libraries. One that has no symbols there is the system's. */
extern const char *const cm_default_distribution_folders[];
/** In those folders, these are the system's with symbols too. */
extern const char *const cm_default_common_libraries[];
/** Images that run an application's main loop, or its work. */
extern const char *const cm_default_event_loops[];
/** What runs a terminate handler or a panic hook. */
extern const char *const cm_default_handler_callers[];
/** What programs call their crash handlers. They count only under a frame of the C library. */
extern const char *const cm_default_handler_names[];
/** Standard libraries' functions, which are never blamed. */
extern const char *const cm_default_library_names[];
/** Functions that end the program for their caller. */
extern const char *const cm_default_fatal_names[];
