#include "cli/one_off.h"

static bool init_without_symbols(cm_setup *setup, const cm_arguments *args, cm_error *err) {
    if (cm_flag_is_set(args, &(cm_flag){.name = "source"}))
        return cm_fail(err, CM_USAGE, "--source needs --store");
    if (!(setup->rules = cm_rules_from_flag(args, &cm_flag_rules, err)))
        return false;
    // A folder that is not there reads as an empty store, and by custom this one never is.
    setup->settings = (cm_settings){.store = cm_store_create("/nonexistent", err),
                                    .rules = setup->rules,
                                    .memory_bytes = (size_t)CM_DEFAULT_MEMORY_MIB << 20,
                                    .max_result_bytes = CM_DEFAULT_MAX_RESULT_BYTES};
    return setup->settings.store != NULL;
}

bool cm_setup_init_one_off(cm_setup *setup, const cm_arguments *args, cm_error *err) {
    bool ok = cm_flag_is_set(args, &cm_flag_store) ? cm_setup_init(setup, args, err)
                                                   : init_without_symbols(setup, args, err);
    setup->settings.without_memory_caches = true;
    return ok;
}
