// A web site can point its own name at a private server, and so read it through a visitor's
// browser. The request's Host header gives that away.
#pragma once

#include "base/host.h"

/** Takes the host of an http or https URL, spelled as a browser sends it. */
bool cm_host_from_url(const char *url, cm_host *host);

/** Whether a Host header names `localhost`, an address or `own`, on any port. An empty one passes,
 *  since no browser sends it. */
bool cm_host_is_allowed(cm_str header, const cm_host *own);
