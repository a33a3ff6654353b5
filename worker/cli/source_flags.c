#include "cli/source_flags.h"

#include "cli/settings.h"

const cm_flag cm_flag_source = {"source", "KIND=URL",
                                "a debuginfod, symsrv, breakpad or s3 server; may repeat",
                                .repeats = true};
const cm_flag cm_flag_source_timeout = {
    "source-timeout", "SECONDS",
    .help = "give up on a server that is silent this long (20; debuginfod 90)"};
const cm_flag cm_flag_source_max_size = {"source-max-size", "MIB",
                                         .help = "the largest download (4096)"};
const cm_flag cm_flag_convert_memory = {"convert-memory", "MIB",
                                        .help = "the most memory for converting one file (8192)"};
const cm_flag cm_flag_convert_timeout = {"convert-timeout", "SECONDS",
                                         .help = "the longest time for converting one file (1800)"};
const cm_flag cm_flag_existing_store = {"existing-store",
                                        .help = "fail where there is no store, and make none"};

bool cm_converter_from_flags(const cm_arguments *args, cm_converter_config *config, cm_error *err) {
    *config = (cm_converter_config){
        cm_flag_text(args, &cm_flag_store, ""), .memory_mib = 8192, .seconds = 1800,
        .needs_existing_store = cm_flag_is_set(args, &cm_flag_existing_store)};
    return cm_flag_number(args, &cm_flag_convert_memory, 1, 1 << 24, &config->memory_mib, err) &&
           cm_flag_number(args, &cm_flag_convert_timeout, 1, INT32_MAX, &config->seconds, err);
}

bool cm_sources_init(cm_sources *sources, const cm_arguments *args, cm_error *err) {
    uint64_t seconds = 0, mib = 4096;
    sources->texts = cm_flag_texts(args, &cm_flag_source);
    if (!cm_converter_from_flags(args, &sources->converter, err) ||
        !cm_flag_number(args, &cm_flag_source_timeout, 1, 86400, &seconds, err) ||
        !cm_flag_number(args, &cm_flag_source_max_size, 1, 1 << 20, &mib, err))
        return false;
    sources->download = (cm_remote_limits){.stall_seconds = (int)seconds, .most_bytes = mib << 20};
    for (size_t i = 0; i < sources->texts.count; i++)
        if (!cm_source_parse(sources->texts.items[i], &(cm_source){0}, err))
            return false;
    cm_str store = cm_str_of(sources->converter.store);
    if (sources->texts.count &&
        (cm_str_starts(store, "http://") || cm_str_starts(store, "https://")))
        return cm_fail(err, CM_USAGE,
                       "--source needs a store that can be written: a folder or s3://");
    return true;
}

bool cm_downloads_from_flags(const cm_arguments *args, const cm_stop *stop,
                             cm_downloads **downloads, cm_error *err) {
    CM_SCOPED(cm_sources) sources = {0};
    if (!cm_sources_init(&sources, args, err))
        return false;
    if (!sources.texts.count)
        return true;
    *downloads = cm_downloads_create(&sources, stop, err);
    return *downloads != NULL;
}
