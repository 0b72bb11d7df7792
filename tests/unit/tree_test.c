/* Trees when memory runs out, and when a directory is moved under the cursor. */

#include "base/io.h"
#include "files/remove.h"
#include "tree/copy.h"
#include "tree/cursor.h"
#include "tree/digest.h"
#include "tree/store.h"
#include "tree/verify.h"

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

typedef struct fixture {
    char path[512], copy[520];
    int fd;
} fixture;

typedef struct budget {
    int until_refusal, live;
} budget;

static void *resize(void *user, void *block, size_t size) {
    budget *state = user;
    if (size == 0) {
        state->live--;
        free(block);
        return NULL;
    }
    if (state->until_refusal-- == 0)
        return NULL;
    state->live += !block;
    return realloc(block, size);
}

static void write_file(int directory, const char *name, const char *text, size_t length) {
    CD_AUTO_CLOSE int fd = openat(directory, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(cd_write_all(fd, text, length), 0);
}

static int set_up(void **state) {
    static fixture place;
    const char *temporary = getenv("TMPDIR");
    snprintf(place.path, sizeof place.path, "%s/tree-XXXXXX", temporary ? temporary : "/tmp");
    assert_non_null(mkdtemp(place.path));
    snprintf(place.copy, sizeof place.copy, "%s.copy", place.path);
    place.fd = open(place.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int depth = 1; depth <= 8; depth++) {
        char path[16];
        snprintf(path, sizeof path, "%.*s", 2 * depth - 1, "a/b/c/d/e/f/g/h");
        assert_int_equal(mkdirat(place.fd, path, 0700), 0);
    }
    write_file(place.fd, ".gitignore", "*.o\n", 4);
    write_file(place.fd, "a/ignored.o", "", 0);
    assert_int_equal(symlinkat("b", place.fd, "a/link"), 0);
    *state = &place;
    return 0;
}

static int tear_down(void **state) {
    fixture *place = *state;
    cd_error error;
    cd_close(&place->fd);
    return cd_file_remove(place->path, true, NULL, NULL, &error);
}

static bool do_everything(const fixture *place, int to, const cd_heap *heap, cd_error *error) {
    cd_crypto crypto = {.private_dir = ""};
    cd_site site = {place->fd, place->path, NULL, error};
    cd_scan_options options = {.flags = CD_TREE_GITIGNORE, .exclude = "x", .exclude_length = 2};
    cd_buffer bytes = {.heap = heap};
    cd_verification check = {.crypto = &crypto, .rehash = true, .changes.heap = heap};
    cd_tree *tree = cd_tree_scan(heap, &site, &options);
    cd_tree *copy = tree ? cd_tree_copy(tree, &site, to, place->copy, &(cd_copy_options){0}) : NULL;
    bool stored = copy && cd_tree_hash(tree, &site, &(cd_hashing){.crypto = &crypto}) == 0 &&
                  cd_tree_encode(tree, &bytes, error) == 0;
    cd_tree *loaded = stored ? cd_tree_decode(&bytes, "stored", &crypto, error) : NULL;
    bool done = loaded && cd_tree_verify(loaded, &site, &check) == 0;
    if (done) {
        assert_int_equal(loaded->count, 11);
        assert_int_equal(check.changes.length, 0);
    }
    cd_tree_release(tree);
    cd_tree_release(copy);
    cd_tree_release(loaded);
    cd_tree_release(check.current);
    cd_buffer_free(&bytes);
    cd_buffer_free(&check.changes);
    return done;
}

static void each_refused_allocation_is_reported_and_leaks_nothing(void **state) {
    const fixture *place = *state;
    for (int refused = 0;; refused++) {
        budget memory = {refused, 0};
        cd_error error = {0};
        cd_error removal;
        assert_int_equal(mkdir(place->copy, 0700), 0);
        CD_AUTO_CLOSE int to = open(place->copy, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        bool done = do_everything(place, to, &(cd_heap){resize, &memory}, &error);
        assert_int_equal(cd_file_remove(place->copy, true, NULL, NULL, &removal), 0);
        assert_int_equal(memory.live, 0);
        if (!done)
            assert_string_equal(error.code, "out_of_memory");
        if (memory.until_refusal >= 0) {
            assert_true(done && refused > 20);
            return;
        }
    }
}

static void a_cursor_does_not_climb_out_of_a_moved_directory(void **state) {
    const fixture *place = *state;
    cd_error error;
    cd_site site = {place->fd, place->path, NULL, &error};
    cd_tree *tree = cd_tree_scan(NULL, &site, &(cd_scan_options){0});
    assert_non_null(tree);
    uint32_t deep = cd_tree_find(tree, "a/b/c/d/e/f/g/h");
    uint32_t shallow = cd_tree_find(tree, "a/b");
    cd_cursor cursor = cd_cursor_at(tree, place->fd);
    assert_true(cd_cursor_seek(&cursor, deep) >= 0 && cd_cursor_seek(&cursor, shallow) >= 0);
    assert_true(cd_cursor_seek(&cursor, deep) >= 0);
    assert_int_equal(renameat(place->fd, "a/b/c", place->fd, "moved"), 0);
    assert_int_equal(cd_cursor_seek(&cursor, shallow), -1);
    assert_int_equal(errno, ESTALE);
    cd_cursor_close(&cursor);
    cd_tree_release(tree);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_refused_allocation_is_reported_and_leaks_nothing,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_cursor_does_not_climb_out_of_a_moved_directory, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
