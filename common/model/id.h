// The ids of an image, in their canonical spelling: lowercase hex with no dashes.
#pragma once

#include "base/str.h"

/** Any id: a GNU build id, a Mach-O UUID, a PE's time stamp and size. Empty for none. */
typedef struct {
    char hex[257];
} cm_id;

/** A GUID's 32 digits, then its age with no leading zeros. It is the store's key. Empty for none.
 */
typedef struct {
    char hex[41];
} cm_debug_id;

/** Accepts dashes, braces, "0x" and either letter case. Fails on other text and on all zeros. */
bool cm_id_parse(cm_str text, cm_id *id);
/** Whether cm_id_parse would take it. */
bool cm_id_is_valid(cm_str text);
cm_id cm_id_from_bytes(cm_str bytes);

/** Reads an id as a GUID with an optional age. Fails if its length does not allow that. */
bool cm_debug_id_from_id(const cm_id *id, cm_debug_id *debug_id);
/** The debug id of an ELF file with this build id. */
cm_debug_id cm_debug_id_from_build_id(const cm_id *build_id);
/** Whether `code_id` is the GNU build id that `debug_id` comes from. */
bool cm_debug_id_is_from_build_id(const cm_debug_id *debug_id, const cm_id *code_id);

/** The usual spelling, "dfb8e43a-f242-3d73-a453-aeb6a777ef75-a". An age of 0 is left out. */
cm_id cm_debug_id_dashed(const cm_debug_id *debug_id);

/** The id that users know an image by: its GNU build id, or else its dashed debug id. */
cm_id cm_id_for_display(const cm_debug_id *debug_id, const cm_id *code_id);
