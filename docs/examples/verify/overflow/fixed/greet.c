/* Greets its argument. A long name is cut to fit the buffer. */
#include <stdio.h>

int main(int argc, char **argv) {
    char greeting[16];
    snprintf(greeting, sizeof greeting, "hello, %s", argc > 1 ? argv[1] : "you");
    puts(greeting);
    return 0;
}
