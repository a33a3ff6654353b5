// The reader of each kind of dump. Each fills a draft that has its `bytes`, `arena` and `crash`.
#pragma once

#include "report/dump/draft.h"

bool cm_minidump_read(cm_dump_draft *draft, cm_error *err);
bool cm_microdump_read(cm_dump_draft *draft, cm_error *err);
bool cm_core_read(cm_dump_draft *draft, cm_error *err);

#define CM_MICRODUMP_BEGIN "-----BEGIN BREAKPAD MICRODUMP-----"
