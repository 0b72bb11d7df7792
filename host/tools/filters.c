/* Compiles the sandbox's system-call filters into C arrays, so that no start pays for it. */

#include "base/io.h"
#include "sandbox/program/filter.h"
#include "tools/filter_rules.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

static void print_instruction(FILE *out, struct sock_filter step) {
    fprintf(out, "    {0x%x, %u, %u, 0x%x},\n", step.code, step.jt, step.jf, step.k);
}

/* Returns the number of instructions. */
static unsigned print_filter(FILE *out, scmp_filter_ctx filter) {
    /* libseccomp has no ranges. Whatever the architecture, this only refuses; x32 is among it. */
    const struct sock_filter newer_calls[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, LAST_REVIEWED_CALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
    };
    FILE *compiled = tmpfile();
    check(compiled ? seccomp_export_bpf(filter, fileno(compiled)) : -1, "the export");
    rewind(compiled);
    unsigned count = 0;
    for (; count < CD_COUNT(newer_calls); count++)
        print_instruction(out, newer_calls[count]);
    for (struct sock_filter step; fread(&step, sizeof step, 1, compiled) == 1; count++)
        print_instruction(out, step);
    fclose(compiled);
    seccomp_release(filter);
    return count;
}

static bool is_used(unsigned variant) {
    if (variant >= FILTER_NO_SETUID)
        return true;
    if (!(variant & FILTER_MEDIATED))
        return (variant & ~FILTER_WATCHED) < FILTER_MEDIATED;
    return !(variant & FILTER_NAMESPACES) && (variant & FILTER_SIGNALS || !(variant & FILTER_UNIX));
}

int main(int argc, char **argv) {
    FILE *out = argc == 2 ? fopen(argv[1], "we") : NULL;
    if (!out)
        return 2;
    /* The filters are for the kernel that runs cordon, not for the one that builds it. */
    check(seccomp_api_set(5), "the API level");
    unsigned lengths[FILTER_COUNT] = {0};
    fputs("static const struct sock_filter instructions[] = {\n", out);
    for (unsigned variant = 0; variant < CD_COUNT(lengths); variant++)
        if (is_used(variant))
            lengths[variant] = print_filter(out, filter_rules(variant));
    fputs("};\nstatic const struct { unsigned short start, length; } filters[] = {\n", out);
    for (unsigned variant = 0, start = 0; variant < CD_COUNT(lengths); start += lengths[variant++])
        fprintf(out, "    {%u, %u},\n", start, lengths[variant]);
    fputs("};\n", out);
    return fclose(out) != 0;
}
