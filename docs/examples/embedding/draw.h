/* Boxes, sprites and a 3 by 5 font for the workbench. */

#include <SDL.h>

enum {
    INK = 0xd8dee9,
    DIM = 0x7b869c,
    PANEL = 0x232936,
    PAPER = 0x161a22,
    GREEN = 0x8fd18a,
    AMBER = 0xf0c060,
    RED = 0xe87070,
    BLUE = 0x5f8fd0
};

static void box(SDL_Surface *screen, int x, int y, int width, int height, int color) {
    SDL_Rect area = {x, y, width, height};
    SDL_FillRect(screen, &area, SDL_MapRGB(screen->format, color >> 16, color >> 8, color));
}

/* `pixels` is 8 rows of 8, with '#' for ink. */
static void sprite(SDL_Surface *screen, int x, int y, int scale, const char *pixels, int color) {
    for (int i = 0; i < 64 && pixels[i]; i++)
        if (pixels[i] == '#')
            box(screen, x + i % 8 * scale, y + i / 8 * scale, scale, scale, color);
}

static void text(SDL_Surface *screen, int x, int y, int color, const char *words) {
    static const char letters[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ.:-/";
    /* An octal digit for each row. */
    static const int shapes[] = {075557, 026227, 071747, 071317, 055711, 074717, 074757, 071122,
                                 075757, 075717, 025755, 065656, 034443, 065556, 074647, 074644,
                                 034553, 055755, 072227, 011152, 055655, 044447, 057755, 065555,
                                 025552, 065644, 025563, 065655, 034216, 072222, 055557, 055552,
                                 055775, 055255, 055222, 071247, 000002, 002020, 000700, 011244};
    for (; *words; words++, x += 8) {
        const char *letter = SDL_strchr(letters, SDL_toupper(*words));
        for (int bit = 0; letter && bit < 15; bit++)
            if (shapes[letter - letters] >> (14 - bit) & 1)
                box(screen, x + bit % 3 * 2, y + bit / 3 * 2, 2, 2, color);
    }
}
