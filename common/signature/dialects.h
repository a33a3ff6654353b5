// What `default/1` adds for the stacks that tools and kernels print. Native events never see these.
#pragma once

/** The lists are written as those in defaults.h. */
extern const char *const cm_tool_noise[];
/** Names that are too common for noise, unless a Sentry SDK's own frames are on the stack. */
extern const char *const cm_tool_sdk_helpers[];
extern const char *const cm_tool_starters[];
/** A signature starts after these. */
extern const char *const cm_tool_handlers[];
extern const char *const cm_tool_entry_points[];
extern const char *const cm_tool_system_images[];
/** A debugger names a frame's source file in place of its library. These fit a file, or a
 *  function as it is spelled, in the same letter case. */
extern const char *const cm_tool_system_sources[];
/** Functions that belong to the system where they have no source file. */
extern const char *const cm_tool_system_functions[];

extern const char *const cm_kernel_noise[];
extern const char *const cm_kernel_starters[];
