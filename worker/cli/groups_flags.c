#include "cli/groups_flags.h"

const cm_flag cm_flag_db = {"db", "FILE", "the SQLite database of groups", .is_required = true};
