// The flags that the commands on a groups database share.
#pragma once

#include "groups/db/db.h"
