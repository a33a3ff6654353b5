#include "report/standard_tags.h"

#include "base/memory.h"

enum { ENVIRONMENT, DIST, OS_VERSION, DEVICE_MODEL, GPU_NAME, STANDARD_COUNT };

static const char *const names[STANDARD_COUNT] = {"environment", "dist", "os.version",
                                                  "device.model", "gpu.name"};

// What Sentry's SDKs, Chromium, Firefox and our readers of Apple's reports call them.
static const struct {
    const char *key;
    int standard;
} synonyms[] = {
    {"sentry[environment]", ENVIRONMENT},
    {"sentry[dist]", DIST},
    {"device", DEVICE_MODEL},
    {"Android_Model", DEVICE_MODEL},
    {"gpu-gl-renderer", GPU_NAME},
    {"AdapterDescription", GPU_NAME},
};

// "18.4" in "iPhone OS 18.4 (22E240)".
static cm_str version_in(cm_str os) {
    while (os.size) {
        cm_str word = cm_str_next_word(&os);
        if (word.size && cm_is_digit(word.data[0]))
            return word;
    }
    return os;
}

// Android's is "brand/product/device:version/build/…".
static void read_fingerprint(cm_str text, cm_str *values) {
    cm_str device = cm_str_base_name(cm_str_cut(&text, ":")), version = cm_str_cut(&text, "/");
    if (!text.size)
        return;
    values[DEVICE_MODEL] = cm_str_or(values[DEVICE_MODEL], device);
    values[OS_VERSION] = cm_str_or(values[OS_VERSION], version);
}

void cm_standard_tags_add(cm_crash *crash, cm_arena *arena) {
    cm_str values[STANDARD_COUNT] = {[OS_VERSION] = version_in(crash->os)};
    bool is_there[STANDARD_COUNT] = {0};
    for (size_t at = 0; at < crash->tag_count; at++) {
        const cm_tag *tag = &crash->tags[at];
        for (size_t i = 0; i < STANDARD_COUNT; i++)
            is_there[i] |= cm_str_is(tag->key, names[i]);
        for (size_t i = 0; i < CM_COUNT(synonyms); i++)
            if (cm_str_is(tag->key, synonyms[i].key))
                values[synonyms[i].standard] = tag->value;
        if (cm_str_is(tag->key, "fingerprint") && cm_str_is(crash->os, "Android"))
            read_fingerprint(tag->value, values);
    }
    const cm_tag *given = crash->tags;
    for (size_t i = 0; i < STANDARD_COUNT; i++) {
        if (is_there[i] || !values[i].size)
            continue;
        if (crash->tags == given) {
            crash->tags = CM_ARENA_NEW(arena, cm_tag, crash->tag_count + STANDARD_COUNT);
            for (size_t at = 0; at < crash->tag_count; at++)
                crash->tags[at] = given[at];
        }
        crash->tags[crash->tag_count++] = (cm_tag){cm_str_of(names[i]), values[i]};
    }
}
