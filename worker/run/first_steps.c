#include "run/first_steps.h"

#include "base/text.h"
#include "http/client.h"

#define TRIAL_CRASH                                                                                \
    "{\"project\":\"trial\",\"threads\":[{\"frames\":[{\"function\":\"hello\"},{\"function\":"     \
    "\"main\"}]}]}"

void cm_first_steps_write(const char *folder, const char *intake_url, const cm_secrets *secrets,
                          cm_buf *out) {
    CM_SCOPED(cm_buf) key = {0};
    CM_SCOPED(cm_buf) url = {0};
    cm_text_add_shell_word(&url, cm_str_of(intake_url));
    if (secrets) {
        cm_url_add_escaped(&key, cm_str_of(secrets->values[CM_CLIENT_KEY]), false);
    } else {
        cm_buf_add(&key, "$CRASHMILL_CLIENT_KEY");
        cm_buf_add(out, "Load the secrets into a shell:\n  set -a; . ");
        cm_text_add_shell_word(out, cm_str_of(folder));
        cm_buf_add(out, "/" CM_SECRETS_FILE "; set +a\n");
    }
    cm_str host = cm_str_of(intake_url), scheme = cm_str_cut(&host, "://");
    cm_buf_printf(
        out, "Give a Sentry SDK this DSN, whose last part names the project:\n  %.*s://%s@%s/1\n",
        CM_STR_ARG(scheme), cm_buf_cstr(&key), host.data);
    cm_buf_add(out, "In your build folder, upload the debug files, before or after a crash:\n  ");
    if (secrets) {
        cm_buf_add(out, "CRASHMILL_UPLOAD_TOKEN=");
        cm_text_add_shell_word(out, cm_str_of(secrets->values[CM_UPLOAD_TOKEN]));
        cm_buf_add_char(out, ' ');
    }
    cm_buf_printf(out, "crashmill symbols add --store %s .\n", cm_buf_cstr(&url));
    cm_buf_printf(out,
                  "Send a trial crash, or any report with --data-binary @FILE:\n"
                  "  curl \"%s/v1/crashes?key=%s\" --data-binary '" TRIAL_CRASH "'\n",
                  intake_url, key.data);
}
