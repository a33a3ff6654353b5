#include "mask/names.h"

#include "base/memory.h"

enum { LONGEST_WORD = 16 };

static const cm_str secrets[] = {
    CM_LITERAL("password"),   CM_LITERAL("passwd"),       CM_LITERAL("passphrase"),
    CM_LITERAL("pwd"),        CM_LITERAL("secret"),       CM_LITERAL("secretkey"),
    CM_LITERAL("token"),      CM_LITERAL("apikey"),       CM_LITERAL("accesskey"),
    CM_LITERAL("privatekey"), CM_LITERAL("credential"),   CM_LITERAL("sessionid"),
    CM_LITERAL("sessid"),     CM_LITERAL("amzsignature"), {0}};
static const cm_str headers[] = {CM_LITERAL("authorization"), CM_LITERAL("cookie"), {0}};
// `db_pass` is a password, and `render_pass` is not.
static const cm_str pass_owners[] = {CM_LITERAL("db"),
                                     CM_LITERAL("sql"),
                                     CM_LITERAL("pg"),
                                     CM_LITERAL("redis"),
                                     CM_LITERAL("user"),
                                     CM_LITERAL("admin"),
                                     CM_LITERAL("root"),
                                     CM_LITERAL("login"),
                                     CM_LITERAL("mail"),
                                     CM_LITERAL("smtp"),
                                     CM_LITERAL("ftp"),
                                     CM_LITERAL("ssh"),
                                     CM_LITERAL("ldap"),
                                     CM_LITERAL("proxy"),
                                     CM_LITERAL("key"),
                                     CM_LITERAL("store"),
                                     {0}};
// As a last word, these tell about a secret without giving it.
static const cm_str properties[] = {CM_LITERAL("count"),   CM_LITERAL("size"),
                                    CM_LITERAL("length"),  CM_LITERAL("len"),
                                    CM_LITERAL("limit"),   CM_LITERAL("index"),
                                    CM_LITERAL("offset"),  CM_LITERAL("line"),
                                    CM_LITERAL("type"),    CM_LITERAL("kind"),
                                    CM_LITERAL("file"),    CM_LITERAL("path"),
                                    CM_LITERAL("enabled"), {0}};
static const cm_str private_words[] = {CM_LITERAL("auth"),        CM_LITERAL("authentication"),
                                       CM_LITERAL("bearer"),      CM_LITERAL("jwt"),
                                       CM_LITERAL("twofactor"),   CM_LITERAL("sessionkey"),
                                       CM_LITERAL("email"),       CM_LITERAL("emailaddress"),
                                       CM_LITERAL("username"),    CM_LITERAL("userid"),
                                       CM_LITERAL("ipaddress"),   CM_LITERAL("ipaddr"),
                                       CM_LITERAL("userip"),      CM_LITERAL("clientip"),
                                       CM_LITERAL("remoteip"),    CM_LITERAL("remoteaddr"),
                                       CM_LITERAL("phonenumber"), CM_LITERAL("creditcard"),
                                       CM_LITERAL("cardnumber"),  {0}};
// These are also parts of harmless names, such as `user_agent`.
static const cm_str private_names[] = {CM_LITERAL("user"), CM_LITERAL("pass"), CM_LITERAL("phone"),
                                       CM_LITERAL("otp"),  CM_LITERAL("ssn"),  {0}};

// The letters that end the text, in lower case. `room` has LONGEST_WORD bytes.
static cm_str last_letters(cm_str text, char *room) {
    size_t first = LONGEST_WORD;
    for (cm_str rest = cm_str_skip(text, text.size - CM_MIN(text.size, (size_t)2 * LONGEST_WORD));
         rest.size && first; rest.size--)
        if (cm_is_letter(rest.data[rest.size - 1]))
            room[--first] = cm_lower(rest.data[rest.size - 1]);
    return (cm_str){room + first, LONGEST_WORD - first};
}

// Inlined and unrolled, this compares with constants. It runs for each word of each name.
CM_INLINE bool ends_in_any(cm_str letters, const cm_str *words, size_t count) {
    cm_str singular = cm_str_head(letters, letters.size - cm_str_ends(letters, "s"));
#pragma GCC unroll 32
    for (size_t i = 0; i < count; i++) {
        cm_str word = words[i], text = word.data[word.size - 1] == 's' ? letters : singular;
        if (text.size >= word.size &&
            !memcmp(text.data + text.size - word.size, word.data, word.size))
            return true;
    }
    return false;
}
#define ENDS_IN_ANY(letters, words) ends_in_any(letters, words, CM_COUNT(words) - 1)

CM_INLINE bool ends_word(cm_str name, size_t at) {
    char c = name.data[at], next = (char)(at + 1 < name.size ? name.data[at + 1] : ' ');
    return cm_is_letter(c) && (!cm_is_letter(next) || (c == cm_lower(c) && next != cm_lower(next)));
}

static bool is_any(cm_str word, const cm_str *words) {
    while (words->size && !cm_str_equal_nocase(word, *words))
        words++;
    return words->size != 0;
}

static bool ends_in_secret(cm_str letters) {
    if (cm_str_ends(letters, "pass"))
        return ENDS_IN_ANY(cm_str_head(letters, letters.size - strlen("pass")), pass_owners);
    return ENDS_IN_ANY(letters, secrets) || ENDS_IN_ANY(letters, headers);
}

bool cm_name_is_private(cm_str name) {
    for (size_t at = 0; at < name.size; at++) {
        if (!ends_word(name, at))
            continue;
        char room[LONGEST_WORD];
        cm_str letters = last_letters(cm_str_head(name, at + 1), room);
        if (ends_in_secret(letters) || ENDS_IN_ANY(letters, private_words))
            return true;
    }
    return is_any(name, private_names);
}

cm_name_kind cm_name_kind_of(cm_str name) {
    cm_name_kind kind = CM_NAME_HARMLESS;
    char room[CM_LONGEST_NAME];
    cm_str letters = {room, 0};
    name = cm_str_head(name, sizeof room);
    for (size_t start = 0, at = 0; at < name.size; at++) {
        if (!cm_is_letter(name.data[at]))
            continue;
        room[letters.size++] = cm_lower(name.data[at]);
        if (!ends_word(name, at))
            continue;
        cm_str word = cm_str_skip(letters, start);
        if (ends_in_secret(letters))
            kind = ENDS_IN_ANY(letters, headers) ? CM_NAME_SECRET_HEADER : CM_NAME_SECRET;
        else if (kind != CM_NAME_HARMLESS)
            kind = at + 1 == name.size && is_any(word, properties) ? CM_NAME_HARMLESS
                                                                   : CM_NAME_MAYBE_SECRET;
        start = letters.size;
    }
    return name.size == strlen("pass") && cm_str_is_nocase(name, "pass") ? CM_NAME_MAYBE_SECRET
                                                                         : kind;
}
