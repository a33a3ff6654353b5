#include "symmap/packer.h"

#include <stdatomic.h>
#include <zstd.h>

#include "base/thread.h"

enum { COMPRESSION_LEVEL = 6 }; // Level 9 takes twice as long, to save a hundredth.

typedef struct {
    cm_buf bytes; // Plain at first.
    size_t part_count, part_sizes[CM_PACKER_MOST_PARTS];
} page;

struct cm_packer {
    void (*make)(cm_packer *packer, void *context);
    void *context;
    _Atomic bool has_maker;
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    CM_VEC(page *) pages;
    size_t taken_count;
    bool is_complete;
};

size_t cm_packer_add(cm_packer *packer, const cm_str *parts, size_t count) {
    page *added = cm_alloc(1, sizeof *added);
    for (; added->part_count < count; added->part_count++) {
        added->part_sizes[added->part_count] = parts[added->part_count].size;
        cm_buf_add_str(&added->bytes, parts[added->part_count]);
    }
    pthread_mutex_lock(&packer->lock);
    size_t number = packer->pages.count;
    CM_VEC_PUSH(&packer->pages, added);
    pthread_mutex_unlock(&packer->lock);
    pthread_cond_signal(&packer->has_changed);
    return number;
}

// Each part ends a zstd block, so that each gets entropy tables of its own.
static void compress(ZSTD_CCtx *zstd, page *each, cm_buf *scratch) {
    ZSTD_CCtx_setPledgedSrcSize(zstd, each->bytes.size);
    size_t room = ZSTD_compressBound(each->bytes.size) + 64 * each->part_count;
    ZSTD_outBuffer output = {cm_buf_room(scratch, room), room, 0};
    for (size_t i = 0, at = 0; i < each->part_count; at += each->part_sizes[i++]) {
        ZSTD_inBuffer input = {each->bytes.data + at, each->part_sizes[i], 0};
        ZSTD_EndDirective then = i + 1 == each->part_count ? ZSTD_e_end
                                 : input.size > 64         ? ZSTD_e_flush
                                                           : ZSTD_e_continue;
        if (ZSTD_isError(ZSTD_compressStream2(zstd, &output, &input, then)))
            abort(); // With enough room, only a lack of memory fails.
    }
    cm_buf_deinit(&each->bytes);
    cm_buf_add_bytes(&each->bytes, output.dst, output.pos);
}

// NULL once there will be no more.
static page *take(cm_packer *packer) {
    pthread_mutex_lock(&packer->lock);
    while (packer->taken_count == packer->pages.count && !packer->is_complete)
        pthread_cond_wait(&packer->has_changed, &packer->lock);
    page *taken = packer->taken_count < packer->pages.count
                      ? packer->pages.items[packer->taken_count++]
                      : NULL;
    pthread_mutex_unlock(&packer->lock);
    return taken;
}

static void *work(void *context) {
    cm_packer *packer = context;
    if (!atomic_exchange(&packer->has_maker, true)) {
        packer->make(packer, packer->context);
        pthread_mutex_lock(&packer->lock);
        packer->is_complete = true;
        pthread_mutex_unlock(&packer->lock);
        pthread_cond_broadcast(&packer->has_changed);
    }
    ZSTD_CCtx *zstd = cm_allocated(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    CM_SCOPED(cm_buf) scratch = {0};
    for (page *each; (each = take(packer));)
        compress(zstd, each, &scratch);
    ZSTD_freeCCtx(zstd);
    return NULL;
}

cm_packer *cm_packer_run(size_t threads, void (*make)(cm_packer *packer, void *context),
                         void *context) {
    cm_packer *packer = cm_alloc(1, sizeof *packer);
    packer->make = make;
    packer->context = context;
    pthread_mutex_init(&packer->lock, NULL);
    pthread_cond_init(&packer->has_changed, NULL);
    cm_run_in_parallel(threads, work, packer);
    return packer;
}

cm_str cm_packer_page(const cm_packer *packer, size_t number) {
    return cm_buf_str(&packer->pages.items[number]->bytes);
}

void cm_packer_destroy(cm_packer *packer) {
    if (!packer)
        return;
    for (size_t i = 0; i < packer->pages.count; i++) {
        cm_buf_deinit(&packer->pages.items[i]->bytes);
        free(packer->pages.items[i]);
    }
    free((void *)packer->pages.items);
    pthread_mutex_destroy(&packer->lock);
    pthread_cond_destroy(&packer->has_changed);
    free(packer);
}
