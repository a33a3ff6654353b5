// The rules `default/1`. Signature ids depend on them: a change needs a new version beside this
// one.
#pragma once

/** Each list is a run of texts that ends in NULL. A text holds patterns, parted by commas. */
extern const char *const cm_default_noise[];
extern const char *const cm_default_system_images[];
extern const char *const cm_default_entry_points[];
extern const char *const cm_default_starters[];
/** Starters whose names an application might use too. */
extern const char *const cm_default_plain_starters[];
