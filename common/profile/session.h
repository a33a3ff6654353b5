// Bistouri's SessionPayload (schemas/capture.proto), as protobuf or in protobuf's JSON form.
#pragma once

#include "profile/profile.h"
#include "report/format.h"

/** Whether the bytes are a binary session, or start as one. */
bool cm_session_probe(cm_str bytes);
/** Reads a binary session into the crash and its `profile`. */
cm_report_read_function cm_session_read;
