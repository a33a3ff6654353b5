#include "report/images.h"

#include "model/id.h"

enum { MOST_NESTED_IMAGES = 16, SEVERAL = INT32_MAX, KERNEL_BIT = 55, WIDEST_ADDRESS = 48 };

void cm_image_list_deinit(cm_image_list *images) {
    free(images->listed.items);
    free(images->used.items);
    free(images->by_address.items);
    cm_string_map_deinit(&images->by_path);
    cm_string_map_deinit(&images->by_name);
    cm_string_map_deinit(&images->by_folded_name);
    cm_string_map_deinit(&images->unlisted);
    cm_string_map_deinit(&images->by_id);
}

void cm_image_list_clear(cm_image_list *images) { images->listed.count = images->used.count = 0; }

// Merges two runs of one length from both ends at once: two chains of work that a CPU overlaps.
static void merge_alike(const cm_image_start *from, size_t run, cm_image_start *to) {
    size_t left = 0, right = run, last_left = run - 1, last_right = 2 * run - 1;
    for (size_t i = 0; i < run; i++) {
        bool takes_right = from[right].base < from[left].base;
        to[i] = from[takes_right ? right : left];
        right += takes_right;
        left += !takes_right;
        bool takes_left = from[last_right].base < from[last_left].base;
        to[2 * run - 1 - i] = from[takes_left ? last_left : last_right];
        last_left -= takes_left;
        last_right -= !takes_left;
    }
}

// A merge sort with the comparison in line: qsort took a tenth of the time spent reading an event.
static void sort_by_address(cm_image_list *images) {
    size_t count = images->by_address.count;
    CM_VEC_RESERVE(&images->by_address, 2 * count);
    cm_image_start *from = images->by_address.items, *to = from + count;
    for (size_t run = 1; run < count; run *= 2) {
        size_t out = 0;
        for (; out + 2 * run <= count; out += 2 * run)
            merge_alike(from + out, run, to + out);
        if (out < count) {
            size_t left = out, middle = CM_MIN(out + run, count), right = middle,
                   end = CM_MIN(middle + run, count);
            while (left < middle && right < end) {
                bool takes_right = from[right].base < from[left].base;
                to[out++] = from[takes_right ? right : left];
                right += takes_right;
                left += !takes_right;
            }
            while (out < end)
                to[out++] = from[left < middle ? left++ : right++];
        }
        cm_image_start *merged = to;
        to = from;
        from = merged;
    }
    memmove(images->by_address.items, from, count * sizeof *from);
}

static bool has_place(const cm_listed_image *image) { return image->has_base && image->size; }

// Runs of one program mostly load its images in the same order, though at other addresses.
static bool reuse_last_order(cm_image_list *images, size_t placed) {
    cm_image_start *starts = images->by_address.items;
    bool fits = placed == images->by_address.count;
    for (size_t i = 0; i < placed && fits; i++) {
        if (starts[i].index - images->first >= images->count)
            return false;
        const cm_listed_image *image = &images->listed.items[starts[i].index];
        starts[i].base = image->base;
        fits = has_place(image) && (!i || starts[i - 1].base < image->base);
    }
    return fits;
}

void cm_image_list_select(cm_image_list *images, size_t first, size_t count, cm_arch arch) {
    images->first = first;
    images->count = count;
    images->arch = arch;
    images->has_names = images->has_ids = false;
    size_t placed = 0;
    uint64_t highest = 0;
    for (size_t i = first; i < first + count; i++) {
        const cm_listed_image *image = &images->listed.items[i];
        placed += has_place(image);
        if (has_place(image) && !(image->base >> KERNEL_BIT))
            highest = CM_MAX(highest, image->base + image->size - 1);
    }
    images->highest_user_address = highest;
    if (reuse_last_order(images, placed))
        return;
    images->by_address.count = 0;
    bool sorted = true;
    for (size_t i = first; i < first + count; i++) {
        const cm_listed_image *image = &images->listed.items[i];
        if (!has_place(image))
            continue;
        sorted &= !images->by_address.count || CM_VEC_LAST(&images->by_address).base < image->base;
        CM_VEC_PUSH(&images->by_address, (cm_image_start){image->base, i});
    }
    if (!sorted)
        sort_by_address(images);
}

static cm_str if_valid(cm_str text) {
    return text.size && text.size <= CM_MAX_NAME_BYTES && cm_id_is_valid(text) ? cm_str_trim(text)
                                                                               : (cm_str){0};
}

static int32_t use(cm_image_list *images, cm_listed_image *listed) {
    if (!listed->used_as) {
        cm_str path = cm_str_trim(listed->path.size ? listed->path : listed->debug_file);
        cm_image image = {.path = path,
                          .name = cm_str_clip(cm_str_base_name(path), CM_MAX_NAME_BYTES),
                          .id = if_valid(listed->id),
                          .code_id = if_valid(listed->code_id),
                          .debug_file = listed->debug_file};
        image.id = image.id.size ? image.id : image.code_id;
        CM_VEC_PUSH(&images->used, image);
        listed->used_as = (int32_t)images->used.count;
    }
    return listed->used_as - 1;
}

static bool holds(const cm_listed_image *image, uint64_t address) {
    return address >= image->base && address - image->base < image->size;
}

CM_INLINE void tie(cm_image_list *images, cm_frame *frame, uint64_t address,
                   cm_listed_image *image) {
    frame->address = address - image->base;
    frame->image = image->used_as ? image->used_as - 1 : use(images, image);
}

static cm_listed_image *image_at(const cm_image_list *images, uint64_t address) {
    const cm_image_start *starts = images->by_address.items;
    if (!images->by_address.count)
        return NULL;
    size_t last = 0;
    for (size_t left = images->by_address.count; left > 1; left -= left / 2)
        last += starts[last + left / 2].base <= address ? left / 2 : 0;
    for (size_t back = 0; back <= last && back < MOST_NESTED_IMAGES; back++) {
        cm_listed_image *image = &images->listed.items[starts[last - back].index];
        if (holds(image, address))
            return image;
    }
    return NULL;
}

static bool try_address(cm_image_list *images, cm_frame *frame, uint64_t address) {
    // A call may be an image's last instruction.
    cm_listed_image *image = frame->exact || !address ? NULL : image_at(images, address - 1);
    if (!image && !(image = image_at(images, address)))
        return false;
    tie(images, frame, address, image);
    return true;
}

static uint64_t without_signature(uint64_t address, int width) {
    uint64_t high_bits = UINT64_MAX << width;
    return address >> KERNEL_BIT & 1 ? address | high_bits : address & ~high_bits;
}

static bool may_be_signed(const cm_image_list *images) {
    return images->arch == CM_ARCH_ARM64 || images->arch == CM_ARCH_UNKNOWN;
}

void cm_image_list_place(cm_image_list *images, cm_frame *frame) {
    frame->image = CM_NO_IMAGE;
    uint64_t address = frame->address;
    if (try_address(images, frame, address) || !may_be_signed(images))
        return;
    // The signature fills the bits that the system's addresses leave free, and systems differ.
    static const int widths[] = {WIDEST_ADDRESS, 47, 42, 39, 36};
    bool is_signed = without_signature(address, 47) != address;
    // One signature in 256 leaves the top bits clear. Images above 4 GiB rule out a chance hit.
    bool may_hide_signature = images->arch == CM_ARCH_ARM64 && images->highest_user_address >> 32;
    for (size_t i = 0; i < CM_COUNT(widths) && (is_signed || may_hide_signature); i++) {
        if (images->highest_user_address >> widths[i] || (!is_signed && widths[i] < 39))
            break;
        // Apple's systems may sign the kernel's bit too.
        if (try_address(images, frame, without_signature(address, widths[i])) ||
            try_address(images, frame, address & ~(UINT64_MAX << widths[i])))
            return;
    }
    if (images->arch == CM_ARCH_ARM64)
        frame->address = without_signature(address, WIDEST_ADDRESS);
}

// Each step of a search waits for the one before, so several searches go side by side.
void cm_image_list_place_all(cm_image_list *images, cm_frame *frames, size_t count) {
    enum { AT_ONCE = 5 };
    const cm_image_start *starts = images->by_address.items;
    for (size_t first = 0; first < count; first += AT_ONCE) {
        uint64_t wanted[AT_ONCE];
        size_t found[AT_ONCE] = {0};
        for (size_t i = 0; i < AT_ONCE; i++) {
            const cm_frame *frame = &frames[CM_MIN(first + i, count - 1)];
            wanted[i] = frame->address - (!frame->exact && frame->address);
        }
        for (size_t left = images->by_address.count; left > 1; left -= left / 2)
            for (size_t i = 0; i < AT_ONCE; i++)
                found[i] += -(size_t)(starts[found[i] + left / 2].base <= wanted[i]) & left / 2;
        for (size_t i = 0; i < AT_ONCE && first + i < count; i++) {
            cm_frame *frame = &frames[first + i];
            cm_listed_image *image =
                images->by_address.count ? &images->listed.items[starts[found[i]].index] : NULL;
            if (frame->has_address && image && holds(image, wanted[i]))
                tie(images, frame, frame->address, image);
            else if (frame->has_address)
                cm_image_list_place(images, frame);
        }
    }
}

static cm_str fold_name(cm_str path, char folded[CM_MAX_NAME_BYTES]) {
    cm_str name = cm_str_head(cm_str_base_name(path), CM_MAX_NAME_BYTES);
    for (size_t i = 0; i < name.size; i++)
        folded[i] = cm_lower(name.data[i]);
    return (cm_str){name.size ? folded : NULL, name.size};
}

static void index_name(const cm_image_list *images, cm_string_map *map, cm_str name, size_t index) {
    const cm_listed_image *image = &images->listed.items[index];
    uint32_t *found = cm_string_map_at(map, name);
    const cm_listed_image *other =
        *found && *found != SEVERAL ? &images->listed.items[*found - 1] : NULL;
    if (!*found)
        *found = (uint32_t)index + 1;
    else if (other && !(cm_str_equal_nocase(other->id, image->id) &&
                        cm_str_equal_nocase(other->code_id, image->code_id)))
        *found = SEVERAL;
}

static void index_names(cm_image_list *images) {
    cm_string_map_clear(&images->by_path);
    cm_string_map_clear(&images->by_name);
    cm_string_map_clear(&images->by_folded_name);
    cm_string_map_clear(&images->unlisted);
    for (size_t i = images->first; i < images->first + images->count; i++) {
        char folded[CM_MAX_NAME_BYTES];
        cm_str path = cm_str_trim(images->listed.items[i].path);
        index_name(images, &images->by_path, path, i);
        index_name(images, &images->by_name, cm_str_base_name(path), i);
        index_name(images, &images->by_folded_name, fold_name(path, folded), i);
    }
    images->has_names = true;
}

void cm_image_list_place_by_name(cm_image_list *images, cm_frame *frame, cm_str name) {
    if (!images->has_names)
        index_names(images);
    char folded[CM_MAX_NAME_BYTES];
    uint32_t found = cm_string_map_get(&images->by_path, name);
    if (!found)
        found = cm_string_map_get(&images->by_name, cm_str_base_name(name));
    if (!found)
        found = cm_string_map_get(&images->by_folded_name, fold_name(name, folded));
    if (!found || found == SEVERAL) {
        uint32_t *made_up = cm_string_map_at(&images->unlisted, name);
        if (!*made_up) {
            CM_VEC_PUSH(&images->listed, (cm_listed_image){.path = name});
            *made_up = (uint32_t)images->listed.count;
        }
        found = *made_up;
    }
    frame->image = use(images, &images->listed.items[found - 1]);
    if (may_be_signed(images))
        frame->address &= ~(UINT64_MAX << WIDEST_ADDRESS);
}

static uint32_t *slot_of_id(cm_image_list *images, cm_str text) {
    cm_id id;
    cm_id_parse(text, &id);
    return cm_string_map_at(&images->by_id, cm_str_of(id.hex));
}

static void index_ids(cm_image_list *images) {
    cm_string_map_clear(&images->by_id);
    for (size_t i = images->first; i < images->first + images->count; i++)
        *slot_of_id(images, images->listed.items[i].id) = (uint32_t)i + 1;
    images->has_ids = true;
}

void cm_image_list_place_by_id(cm_image_list *images, cm_frame *frame, cm_str name, cm_str id) {
    if (!if_valid(id).size) {
        cm_image_list_place_by_name(images, frame, name);
        return;
    }
    if (!images->has_ids)
        index_ids(images);
    uint32_t *found = slot_of_id(images, id);
    if (!*found) {
        CM_VEC_PUSH(&images->listed, (cm_listed_image){.path = name, .id = id});
        *found = (uint32_t)images->listed.count;
    }
    frame->image = use(images, &images->listed.items[*found - 1]);
}

void cm_image_list_finish(const cm_image_list *images, cm_crash *crash, cm_arena *arena) {
    crash->images = CM_ARENA_COPY_VEC(arena, &images->used);
    crash->image_count = images->used.count;
}
