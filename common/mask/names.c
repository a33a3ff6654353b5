#include "mask/names.h"

#include "base/memory.h"

enum { LONGEST_WORD = 16 };

static const cm_str secrets[] = {CM_LITERAL("password"),   CM_LITERAL("passwd"),
                                 CM_LITERAL("passphrase"), CM_LITERAL("pwd"),
                                 CM_LITERAL("secret"),     CM_LITERAL("secretkey"),
                                 CM_LITERAL("token"),      CM_LITERAL("apikey"),
                                 CM_LITERAL("accesskey"),  CM_LITERAL("privatekey"),
                                 CM_LITERAL("credential"), CM_LITERAL("authorization"),
                                 CM_LITERAL("cookie"),     {0}};
static const cm_str private_words[] = {
    CM_LITERAL("auth"),       CM_LITERAL("authentication"), CM_LITERAL("bearer"),
    CM_LITERAL("jwt"),        CM_LITERAL("twofactor"),      CM_LITERAL("sessionkey"),
    CM_LITERAL("email"),      CM_LITERAL("emailaddress"),   CM_LITERAL("username"),
    CM_LITERAL("userid"),     CM_LITERAL("ipaddress"),      CM_LITERAL("phonenumber"),
    CM_LITERAL("creditcard"), CM_LITERAL("cardnumber"),     {0}};
// These are also parts of harmless names, such as `user_agent`.
static const cm_str private_names[] = {
    CM_LITERAL("user"), CM_LITERAL("phone"), CM_LITERAL("otp"), CM_LITERAL("ssn"), {0}};

// The letters that end the text, in lower case. `room` has LONGEST_WORD bytes.
static cm_str last_letters(cm_str text, char *room) {
    size_t first = LONGEST_WORD;
    for (cm_str rest = cm_str_skip(text, text.size - CM_MIN(text.size, (size_t)2 * LONGEST_WORD));
         rest.size && first; rest.size--)
        if (cm_is_letter(rest.data[rest.size - 1]))
            room[--first] = cm_lower(rest.data[rest.size - 1]);
    return (cm_str){room + first, LONGEST_WORD - first};
}

static bool ends_in_any(cm_str letters, const cm_str *words) {
    bool is_plural = cm_str_ends(letters, "s");
    for (; words->size; words++) {
        size_t end = letters.size - (is_plural && words->data[words->size - 1] != 's');
        if (end >= words->size && letters.data[end - words->size] == words->data[0] &&
            memcmp(letters.data + end - words->size, words->data, words->size) == 0)
            return true;
    }
    return false;
}

static bool ends_word(cm_str name, size_t at) {
    char c = name.data[at], next = (char)(at + 1 < name.size ? name.data[at + 1] : ' ');
    return cm_is_letter(c) && (!cm_is_letter(next) || (c == cm_lower(c) && next != cm_lower(next)));
}

bool cm_name_is_private(cm_str name) {
    for (size_t at = 0; at < name.size; at++) {
        if (!ends_word(name, at))
            continue;
        char room[LONGEST_WORD];
        cm_str letters = last_letters(cm_str_head(name, at + 1), room);
        if (ends_in_any(letters, secrets) || ends_in_any(letters, private_words))
            return true;
    }
    for (const cm_str *each = private_names; each->size; each++)
        if (cm_str_equal_nocase(name, *each))
            return true;
    return false;
}

bool cm_name_ends_in_secret(cm_str name) {
    char room[LONGEST_WORD];
    return name.size && cm_is_letter(name.data[name.size - 1]) &&
           ends_in_any(last_letters(name, room), secrets);
}
