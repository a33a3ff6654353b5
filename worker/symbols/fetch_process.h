// For `lookup`, which has no stop token.
#pragma once

#include "symbols/converter.h"

#define cm_run_fetch_process(store, sources, source, image, err)                                   \
    cm_converter_fetch(sources, source, image, NULL, err)
