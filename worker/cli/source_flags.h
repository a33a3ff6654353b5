// The flags for symbol servers.
#pragma once

#include "symbols/downloads.h"
