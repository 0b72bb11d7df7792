/* The locale in which cordon runs. Lua sorts strings, writes numbers and classifies letters by the
 * thread's locale, so an embedder's would change orders, digests and messages. */

#ifndef CD_RUNTIME_LOCALE_H
#define CD_RUNTIME_LOCALE_H

#include <locale.h>

/* For `uselocale`. The C library gives a static object for this one, so there is none to free. */
static inline locale_t cd_plain_locale(void) {
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

#endif
