// The flags that the commands on a groups database share.
#pragma once

#include "cli/arguments.h"

extern const cm_flag cm_flag_db;
