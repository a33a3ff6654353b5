#include "symbols/sources.h"

#include "cli/settings.h"

const cm_flag cm_flag_source = {"source", "KIND=URL",
                                "a debuginfod, symsrv, breakpad or s3 server; may repeat",
                                .repeats = true};
const cm_flag cm_flag_source_timeout = {
    "source-timeout", "SECONDS",
    .help = "give up on a server that is silent this long (20; debuginfod 90)"};
const cm_flag cm_flag_source_max_size = {"source-max-size", "MIB",
                                         .help = "the largest download (4096)"};

bool cm_sources_init(cm_sources *sources, const cm_arguments *args, cm_error *err) {
    uint64_t seconds = 0, mib = 4096;
    sources->texts = cm_flag_texts(args, &cm_flag_source);
    sources->each = cm_alloc(sources->texts.count, sizeof *sources->each);
    bool ok = cm_limits_from_flags(args, &sources->conversion, err) &&
              cm_flag_number(args, &cm_flag_source_timeout, 1, 86400, &seconds, err) &&
              cm_flag_number(args, &cm_flag_source_max_size, 1, 1 << 20, &mib, err);
    sources->download = (cm_remote_limits){.stall_seconds = (int)seconds, .most_bytes = mib << 20};
    for (size_t i = 0; i < sources->texts.count && ok; i++)
        ok = cm_source_parse(sources->texts.items[i], &sources->each[i], err);
    cm_str store = cm_str_of(cm_flag_text(args, &cm_flag_store, ""));
    if (ok && sources->texts.count &&
        (cm_str_starts(store, "http://") || cm_str_starts(store, "https://")))
        return cm_fail(err, CM_USAGE,
                       "--source needs a store that can be written: a folder or s3://");
    return ok;
}

void cm_sources_deinit(cm_sources *sources) {
    free((void *)sources->texts.items);
    free(sources->each);
}
