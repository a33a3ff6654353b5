#include "signature/fingerprint.h"

#include <openssl/sha.h>

#include "base/buf.h"

void cm_verdict_follow_fingerprint(cm_verdict *verdict, const cm_crash *crash) {
    CM_SCOPED(cm_buf) text = {0};
    cm_buf_printf(&text, "fingerprint of a %s", cm_kind_name(crash->kind));
    for (size_t i = 0; i < crash->fingerprint_count; i++) {
        cm_str part = cm_str_is(crash->fingerprint[i], CM_DEFAULT_FINGERPRINT)
                          ? cm_str_of(verdict->family_id)
                          : crash->fingerprint[i];
        cm_buf_printf(&text, "\n%zu:", part.size);
        cm_buf_add_str(&text, part);
    }
    unsigned char digest[SHA_DIGEST_LENGTH];
    cm_hex_encode(SHA1((const unsigned char *)text.data, text.size, digest),
                  CM_SIGNATURE_ID_DIGITS / 2, verdict->family_id);
}
