/* The library leaves the process that it lives in as it found it. */

#include "embedder.h"

#include <dirent.h>
#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define ECHO "{\"argv\":[\"echo\",\"hello\"]}"

/* The lines of /proc/self/status on blocked signals and the umask, and each disposition. */
static void describe_process(char *text, size_t size) {
    FILE *status = fopen("/proc/self/status", "re");
    size_t length = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strstr(line, "SigBlk") || strstr(line, "Umask"))
            length += (size_t)snprintf(text + length, size - length, "%s", line);
    fclose(status);
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0)
            length += (size_t)snprintf(text + length, size - length, "%p ", action.sa_handler);
    }
}

static int count_entries(const char *path) {
    DIR *directory = opendir(path);
    int count = 0;
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

static void it_changes_no_signal_and_leaves_nothing(void **state) {
    (void)state;
    char before[4096], during[4096];
    describe_process(before, sizeof before);
    int descriptors = count_entries("/proc/self/fd");
    cordon_host *other = cordon_open(&desc);
    record *closed = new_record(other);
    const char *json = quoted("{'argv':['sh','-c','exec <&-; echo shut; sleep 50'],'stdin':true}");
    cordon_job job = cordon_start(other, "run", json, on_done, closed);
    cordon_watch(other, job, on_event, closed);
    wait_for(closed, "shut");
    cordon_write(other, job, "a broken pipe", 13);
    assert_has(run_on(other, "run", ECHO), "hello");
    describe_process(during, sizeof during);
    assert_string_equal(before, during);
    cordon_close(other);
    assert_int_equal(descriptors, count_entries("/proc/self/fd"));
    assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

/* It runs before any host has been opened, so that it sees what libuv does only once. */
static void opening_the_first_host_changes_no_signal(void **state) {
    char before[4096], after[4096];
    describe_process(before, sizeof before);
    assert_int_equal(0, set_up(state));
    describe_process(after, sizeof after);
    assert_int_equal(0, tear_down(state));
    assert_string_equal(before, after);
}

static void it_reaps_no_child_of_the_embedders(void **state) {
    (void)state;
    pid_t child = fork();
    if (child == 0)
        _exit(9);
    siginfo_t ended;
    assert_int_equal(0, waitid(P_PID, (id_t)child, &ended, WEXITED | WNOWAIT));
    assert_has(run("run", ECHO), "hello");
    cordon_close(host);
    host = NULL;
    int status;
    assert_int_equal(child, waitpid(child, &status, WNOHANG));
    assert_int_equal(9, WEXITSTATUS(status));
}

static void it_works_where_sigchld_is_ignored(void **state) {
    (void)state;
    signal(SIGCHLD, SIG_IGN);
    record *job = run("run", quoted("{'argv':['sh','-c','/bin/false; exit $((6 + $?))']}"));
    cordon_close(host);
    host = NULL;
    assert_true(signal(SIGCHLD, SIG_DFL) == SIG_IGN);
    assert_int_equal(7, job->status);
}

static void *open_and_begin(void *user) {
    record *self = user;
    self->host = cordon_open(&desc);
    const char *json = "{\"argv\":[\"cat\"],\"stdin\":true}";
    cordon_job *job = malloc(sizeof *job);
    *job = cordon_start(self->host, "run", json, on_done, self);
    cordon_watch(self->host, *job, on_event, self);
    cordon_write(self->host, *job, "before", 6);
    wait_for(self, "before");
    return job;
}

static void hosts_run_side_by_side_and_outlive_their_threads(void **state) {
    (void)state;
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(0, pthread_create(&threads[i], NULL, open_and_begin, new_record(NULL)));
    void *jobs[3];
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], &jobs[i]);
    for (int i = 0; i < 3; i++) {
        cordon_job job = *(cordon_job *)jobs[i];
        free(jobs[i]);
        cordon_write(records[i].host, job, "after", 5);
        cordon_end_input(records[i].host, job);
        assert_has(finish(&records[i]), "\"stdout\":\"beforeafter\"");
        assert_has(run_on(records[i].host, "run", ECHO), "hello");
        cordon_close(records[i].host);
    }
}

static void a_recipe_can_neither_print_nor_exit(void **state) {
    (void)state;
    put_recipe("print('a', 1) io.write 'b' io.stdout:write 'c\\n' io.stderr:write 'd\\n' "
               "io.stdout:close() warn '@on' warn 'w' print(io.read()) "
               "assert(not pcall(os.execute, 'echo x')) os.exit(1)");
    fflush(NULL);
    int out = dup(1), err = dup(2), file = open("printed", O_CREAT | O_RDWR, 0600);
    dup2(file, 1), dup2(file, 2);
    record *job = run("own", NULL);
    fflush(NULL);
    dup2(out, 1), dup2(err, 2);
    assert_int_equal(0, lseek(file, 0, SEEK_END));
    close(out), close(err), close(file);
    assert_has(job, "os.exit is not available");
    assert_string_equal(text_of(&logged), "a\t1\nbc\nd\nnil\n");
}

static void it_works_with_the_standard_descriptors_closed(void **state) {
    (void)state;
    int saved[3] = {dup(0), dup(1), dup(2)};
    close(0), close(1), close(2);
    cordon_host *other = cordon_open(&desc);
    record *job = run_on(other, "run", ECHO);
    cordon_close(other);
    for (int fd = 0; fd < 3; fd++)
        dup2(saved[fd], fd), close(saved[fd]);
    assert_has(job, "\"stdout\":\"hello\\n\"");
}

static record *peek(const char *isolation, const char *secret, int fd) {
    return run("run", quoted("{'isolation':'%s','argv':['sh','-c','dd if=/proc/%d/mem bs=1 count=6 "
                             "skip=%zu; cat /proc/self/fd/%d']}",
                             isolation, getpid(), (size_t)secret, fd));
}

static void no_sandbox_reads_the_embedders_memory_or_descriptors(void **state) {
    (void)state;
    static char secret[] = "hidden";
    put("file", "inherited");
    int fd = open("file", O_RDONLY);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    /* The machine's default is native, wherever that can be had. */
    const char *usual = getenv("CORDON_ISOLATION");
    record *bare = peek("none", secret, fd), *native = peek(usual ? usual : "native", secret, fd);
    record *landlock = peek("landlock", secret, fd);
    prctl(PR_SET_PTRACER, 0);
    close(fd);
    assert_has(bare, "\"stdout\":\"hidden\"");
    assert_has(native, "\"stdout\":\"\"");
    assert_has(landlock, "\"stdout\":\"\"");
}

static void use_a_decimal_comma(void) {
    put("charmap", "<code_set_name> TINY\n<escape_char> /\nCHARMAP\n<U002C> /x2c\nEND CHARMAP\n");
    put("source", "LC_NUMERIC\ndecimal_point \"<U002C>\"\nthousands_sep \"\"\ngrouping -1\n"
                  "END LC_NUMERIC\n");
    char *argv[] = {"localedef", "--quiet", "-cf./charmap", "-i./source", "./comma", NULL};
    pid_t child;
    assert_int_equal(0, posix_spawnp(&child, argv[0], NULL, NULL, argv, environ));
    assert_int_equal(child, waitpid(child, NULL, 0));
    setenv("LOCPATH", scratch, 1);
    assert_non_null(setlocale(LC_NUMERIC, "comma"));
    unsetenv("LOCPATH");
}

static void note_half(void *user, const char *json, size_t length) {
    char half[8];
    note(user, half, (size_t)snprintf(half, sizeof half, "%.1f", 0.5));
    on_done(user, json, length);
}

static void its_locale_holds_in_its_callbacks_and_not_in_lua(void **state) {
    (void)state;
    use_a_decimal_comma();
    put_recipe("print 'out and back' return { half = ('%.1f'):format(0.5) }");
    record *job = new_record(host);
    cordon_start(host, "own", NULL, note_half, job);
    finish(job);
    char after[8];
    snprintf(after, sizeof after, "%.1f", 0.5);
    setlocale(LC_NUMERIC, "C");
    assert_string_equal(text_of(job), "0,5{\"half\":\"0.5\"}");
    assert_string_equal(after, "0,5");
}

static atomic_long live_blocks, allowance;

static void *counting(void *user, void *block, size_t size) {
    (void)user;
    if (size == 0) {
        live_blocks--;
        free(block);
        return NULL;
    }
    if (allowance-- <= 0)
        return NULL;
    live_blocks += !block;
    return realloc(block, size);
}

static void its_allocator_gets_all_back_even_after_refusing(void **state) {
    (void)state;
    desc.allocate = counting;
    int opened = 0, finished = 0;
    for (long limit = 0; finished == 0; limit += 1 + limit / 6) {
        allowance = limit;
        cordon_host *other = cordon_open(&desc);
        record job = {.host = other};
        opened += other != NULL;
        if (other && cordon_start(other, "run", ECHO, on_done, &job))
            finished += strstr(text_of(finish(&job)), "hello\\n") != NULL;
        cordon_close(other);
        cd_buffer_free(&job.text);
        assert_int_equal(0, live_blocks);
        assert_true(limit < 10000000);
    }
    assert_true(opened > 1);
}

/* In children, since only the first loop of a process is at risk. */
static void the_first_host_fails_cleanly_without_descriptors(void **state) {
    (void)state;
    int status = -1, tries = 0;
    for (rlim_t most = 3; status != 0; most++, tries++) {
        pid_t child = fork();
        if (child == 0) {
            signal(SIGABRT, SIG_DFL);
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
            _exit(cordon_open(NULL) ? 0 : errno);
        }
        assert_int_equal(child, waitpid(child, &status, 0));
        assert_true(WIFEXITED(status) && (status == 0 || WEXITSTATUS(status) == EMFILE));
        assert_true(most < 256);
    }
    assert_true(tries > 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_host_fails_cleanly_without_descriptors),
        cmocka_unit_test(opening_the_first_host_changes_no_signal),
        TEST(it_changes_no_signal_and_leaves_nothing),
        TEST(it_reaps_no_child_of_the_embedders),
        TEST(it_works_where_sigchld_is_ignored),
        TEST(hosts_run_side_by_side_and_outlive_their_threads),
        TEST(a_recipe_can_neither_print_nor_exit),
        TEST(it_works_with_the_standard_descriptors_closed),
        TEST(no_sandbox_reads_the_embedders_memory_or_descriptors),
        TEST(its_locale_holds_in_its_callbacks_and_not_in_lua),
        TEST(its_allocator_gets_all_back_even_after_refusing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
