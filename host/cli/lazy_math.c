/* Stands in for the parts of libm that Lua calls, and loads that library when one is first used.
 * Few runs use any, and linking it costs every start 0.1 ms. */

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(__GLIBC__) && !defined(CORDON_SANITIZE)
#include <gnu/lib-names.h>

static void *find(_Atomic(void *) *known, const char *name) {
    if (!*known) {
        void *library = dlopen(LIBM_SO, RTLD_LAZY);
        *known = library ? dlsym(library, name) : NULL;
    }
    if (!*known) {
        fprintf(stderr, "cordon: cannot load %s from %s\n", name, LIBM_SO);
        abort();
    }
    return *known;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are lists of parameters. */
#define STAND_IN(name, parameters, arguments)                                                      \
    double name parameters;                                                                        \
    double name parameters {                                                                       \
        static _Atomic(void *) known;                                                              \
        return ((double(*) parameters)find(&known, #name))arguments;                               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define OF_ONE(name) STAND_IN(name, (double x), (x))
#define OF_TWO(name) STAND_IN(name, (double x, double y), (x, y))

OF_ONE(acos)
OF_ONE(asin)
OF_TWO(atan2)
OF_ONE(cos)
OF_ONE(cosh)
OF_ONE(exp)
OF_TWO(fmod)
STAND_IN(frexp, (double x, int *exponent), (x, exponent))
STAND_IN(ldexp, (double x, int exponent), (x, exponent))
OF_ONE(log)
OF_ONE(log10)
OF_ONE(log2)
OF_TWO(pow)
OF_ONE(sin)
OF_ONE(sinh)
OF_ONE(sqrt)
OF_ONE(tan)
OF_ONE(tanh)

#endif
