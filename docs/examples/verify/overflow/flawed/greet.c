/* Greets its argument. Flawed on purpose: a long name overruns the buffer. */
#include <stdio.h>

int main(int argc, char **argv) {
    char greeting[16];
    sprintf(greeting, "hello, %s", argc > 1 ? argv[1] : "you");
    puts(greeting);
    return 0;
}
