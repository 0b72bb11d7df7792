/* The paths of files and streams that specs cannot reach: old kernels, signals and terminals. */

#include "base/io.h"
#include "files/open.h"
#include "files/remove.h"
#include "stream/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

static void stepwise_opening_follows_no_link(void **state) {
    (void)state;
    char path[PATH_MAX];
    const char *base = getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/files-XXXXXX", base && *base ? base : "/tmp");
    assert_non_null(mkdtemp(path));
    CD_AUTO_CLOSE int root = open(path, O_PATH | O_DIRECTORY);
    assert_int_equal(mkdirat(root, "sub", 0700), 0);
    CD_AUTO_CLOSE int made = cd_file_open_stepwise(root, "sub/file", O_CREAT | O_WRONLY, 0600);
    assert_true(made >= 0);
    assert_int_equal(symlinkat("sub", root, "door"), 0);
    assert_int_equal(symlinkat("file", root, "sub/link"), 0);

    static const struct {
        const char *path;
        int number;
    } cases[] = {
        {"./sub//file", 0},   {"sub/", 0},         {"door/file", ELOOP},
        {"door/", ELOOP},     {"sub/link", ELOOP}, {"sub/file/", ENOTDIR},
        {"sub/none", ENOENT}, {"", ENOENT},
    };
    cd_error error;
    for (size_t i = 0; i < CD_COUNT(cases); i++) {
        CD_AUTO_CLOSE int walked = cd_file_open_stepwise(root, cases[i].path, O_RDONLY, 0);
        assert_int_equal(walked < 0 ? errno : 0, cases[i].number);
        CD_AUTO_CLOSE int direct = cd_file_open(root, cases[i].path, O_RDONLY, 0, &error);
        assert_int_equal(direct < 0, walked < 0);
    }
    assert_int_equal(cd_file_remove(path, true, NULL, NULL, &error), 0);
}

static volatile sig_atomic_t pipe_signals;

static void count_signal(int number) {
    (void)number;
    pipe_signals++;
}

static void a_broken_pipe_raises_no_signal(void **state) {
    (void)state;
    signal(SIGPIPE, count_signal);
    for (int variant = 0; variant < 4; variant++) {
        int ends[2];
        assert_int_equal(variant & 1 ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        close(ends[0]);
        pipe_signals = 0;
        assert_int_equal(cd_transfer_write(ends[1], variant & 2, "x", 1), -1);
        assert_int_equal(errno, EPIPE);
        assert_int_equal(pipe_signals, 0);
        assert_int_equal(write(ends[1], "x", 1), -1);
        assert_int_equal(pipe_signals, 1);
        close(ends[1]);
    }
}

static void a_shared_descriptor_never_blocks(void **state) {
    (void)state;
    static char bytes[1 << 20];
    for (int is_pipe = 0; is_pipe < 2; is_pipe++) {
        int ends[2];
        assert_int_equal(is_pipe ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        assert_int_equal(cd_transfer_read(ends[0], true, bytes, sizeof bytes), -1);
        assert_int_equal(errno, EAGAIN);
        while (cd_transfer_write(ends[1], true, bytes, sizeof bytes) > 0)
            continue;
        assert_int_equal(errno, EAGAIN);
        assert_true(cd_transfer_read(ends[0], true, bytes, sizeof bytes) > 0);
        assert_false((fcntl(ends[0], F_GETFL) | fcntl(ends[1], F_GETFL)) & O_NONBLOCK);
        close(ends[0]);
        close(ends[1]);
    }
}

static void a_terminal_without_its_other_side_has_ended(void **state) {
    (void)state;
    CD_AUTO_CLOSE int master = posix_openpt(O_RDWR | O_NOCTTY);
    assert_int_equal(unlockpt(master), 0);
    int other = open(ptsname(master), O_RDWR | O_NOCTTY);
    assert_int_equal(write(other, "x", 1), 1);
    close(other);
    char byte;
    assert_int_equal(cd_transfer_read(master, false, &byte, 1), 1);
    assert_int_equal(cd_transfer_read(master, false, &byte, 1), 0);
}

int main(void) {
    alarm(60); /* a call that blocks fails the test */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stepwise_opening_follows_no_link),
        cmocka_unit_test(a_broken_pipe_raises_no_signal),
        cmocka_unit_test(a_shared_descriptor_never_blocks),
        cmocka_unit_test(a_terminal_without_its_other_side_has_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
