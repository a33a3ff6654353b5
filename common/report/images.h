// The images that a report lists, while its frames are tied to them.
#pragma once

#include "base/arena.h"
#include "base/memory.h"
#include "base/string_map.h"
#include "model/crash.h"

typedef struct {
    cm_str path, id, code_id, debug_file; // As the report spells them.
    uint64_t base, size;
    bool has_base;
    int32_t used_as; // One more than its index in the crash, or 0.
} cm_listed_image;

typedef struct {
    uint64_t base;
    size_t index;
} cm_image_start;

/** It keeps its memory from one report to the next. All zero is empty. */
typedef struct {
    CM_VEC(cm_listed_image) listed;
    CM_VEC(cm_image) used;
    // The images of one process, which frames are now looked for in.
    size_t first, count;
    cm_arch arch;
    CM_VEC(cm_image_start) by_address;
    uint64_t highest_user_address;
    // One more than an index into `listed`. They are filled when a frame first needs them.
    cm_string_map by_path, by_name, by_folded_name, unlisted, by_id;
    bool has_names, has_ids;
} cm_image_list;

void cm_image_list_deinit(cm_image_list *images);
void cm_image_list_clear(cm_image_list *images);
/** Chooses a run of the listed images as those that frames lie in. */
void cm_image_list_select(cm_image_list *images, size_t first, size_t count, cm_arch arch);

/** Turns the frame's absolute address into an image and an offset, if an image holds it. */
void cm_image_list_place(cm_image_list *images, cm_frame *frame);
/** The same, and faster, for those of the frames that have an address. */
void cm_image_list_place_all(cm_image_list *images, cm_frame *frames, size_t count);
/** Ties a frame whose address is an offset to an image. A name that fits no listed image, or
 *  several, gives an image with no id. */
void cm_image_list_place_by_name(cm_image_list *images, cm_frame *frame, cm_str name);
/** The same for a frame that names its image's id too. */
void cm_image_list_place_by_id(cm_image_list *images, cm_frame *frame, cm_str name, cm_str id);
/** Gives the crash the images that frames use. */
void cm_image_list_finish(const cm_image_list *images, cm_crash *crash, cm_arena *arena);
