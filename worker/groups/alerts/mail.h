// Sends an alert as e-mail, through libcurl.
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "base/str.h"

typedef struct {
    const char *server; // smtp:// or smtps://, perhaps with a user and a password.
    const char *from;
    cm_texts to;
} cm_mail_config;

/** Whether it is one address, with no name. */
bool cm_mail_is_address(const char *text);
/** The subject is the text's first line. Except on this machine, the server must offer TLS. */
bool cm_mail_send(const cm_mail_config *config, cm_str text, cm_str url, cm_error *err);
